"""Scores results against held-out views and reference surfaces. See docs/evaluation.md."""
