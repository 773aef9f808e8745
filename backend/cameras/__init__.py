"""Checks on the given cameras, their geometry in pairs, and the normalised frame that later stages work in."""
