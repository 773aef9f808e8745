"""Gives every view a camera, in the normalised frame that later stages work in. `stage` is the way in."""
