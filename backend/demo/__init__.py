"""A small example of our own making, with known geometry."""
