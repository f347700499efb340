"""Hierarchical ICA on arrays: preparation, reduction, start, EM, design and inference."""
