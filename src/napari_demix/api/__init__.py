"""The public functions and their results: where files meet the numerical packages."""
