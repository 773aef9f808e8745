"""The command line. Commands import the pipeline only when they run, so that help and clients start at once."""
