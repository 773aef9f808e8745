"""A UV atlas for the mesh, and its texture from the photos."""
