"""The CPU rasteriser: `project`, then `tiles`, then `blend`, joined for autograd in `composite`."""
