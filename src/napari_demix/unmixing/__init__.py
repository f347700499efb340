"""Non-negative least-correlated component analysis (nLCA) on arrays."""
