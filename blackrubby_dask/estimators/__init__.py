"""Thin scikit-learn classes: parameters in, a learner called, attributes out."""
