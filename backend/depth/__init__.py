"""Multi-view stereo that needs no weights. `stage` is the way in."""
