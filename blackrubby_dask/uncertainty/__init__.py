"""Uncertainty that needs a learner to run again: cross-fitting and the bootstrap."""
