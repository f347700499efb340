"""Unmixing of images: from what users hand in to what they take away."""
