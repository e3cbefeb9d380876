"""The algorithms: each turns a table into a fitted model, and knows nothing of estimators or files."""
