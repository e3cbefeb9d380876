"""Chooses how labels, dates and gaps become numbers."""

from .choice import plain_encoder, with_encoding

__all__ = ["plain_encoder", "with_encoding"]
