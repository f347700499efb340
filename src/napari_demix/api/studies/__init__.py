"""Group ICA of studies: from what users hand in to what they take away."""
