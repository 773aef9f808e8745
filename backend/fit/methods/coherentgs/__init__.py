"""CoherentGS (arXiv 2403.19495): one splat for each pixel, moved along its ray by a smooth decoder."""
