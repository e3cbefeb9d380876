"""Statistics that any model can use: noise and intervals, resamples, bands and scores."""
