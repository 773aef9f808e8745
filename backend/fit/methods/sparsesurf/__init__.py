"""SparseSurf (arXiv 2511.14633): flat splats, held to a surface by stereo and by features."""
