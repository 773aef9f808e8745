"""Writes a result to disk. The formats are described in docs/files.md."""
