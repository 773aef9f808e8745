"""Differentiable splat rendering: one interface in `render`, over gsplat on CUDA and our own kernels on CPUs."""
