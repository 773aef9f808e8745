"""Image files and pixels, whatever they show: opening, decoding, tags, sharpness and features."""
