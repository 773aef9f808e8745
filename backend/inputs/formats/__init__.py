"""Readers of posed sets. Each says where the images are and what their cameras are, and decodes nothing."""
