"""Benchmark problems with a known truth, one module each, and their simulators."""
