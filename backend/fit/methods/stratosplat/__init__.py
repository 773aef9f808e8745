"""StratoSplat: a start from layered depth, and neural splats on parallel planes, for aerial views."""
