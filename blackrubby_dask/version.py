"""The release. Workers and saved files are checked against it."""

__version__ = "0.1.0"
