"""The splats as the fit holds them, and where they start."""
