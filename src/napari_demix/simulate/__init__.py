"""Seeded data with known truth, shared by the samples, the tests and the benchmarks."""
