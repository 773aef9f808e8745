"""Finds cameras from photos, checks given ones, and defines the normalised frame that later stages work in."""
