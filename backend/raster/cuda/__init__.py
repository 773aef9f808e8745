"""The rasteriser for NVIDIA GPUs: one thread for each pixel."""
