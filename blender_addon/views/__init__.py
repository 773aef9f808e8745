"""The list of views, and how each becomes a photo for the backend."""
