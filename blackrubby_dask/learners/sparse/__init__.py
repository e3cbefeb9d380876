"""Sparse and additive models over a library of basis functions."""
