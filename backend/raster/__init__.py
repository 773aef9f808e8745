"""Differentiable splat rendering: one interface in `render`, over our own kernels for CPUs and for CUDA."""
