"""Multi-view stereo that needs no weights. `stereo.estimate_depths` is the way in."""
