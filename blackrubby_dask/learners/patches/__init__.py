"""Patches: small local ridges on what the global model misses."""

from .model import Patches
from .stage import Patched, patch

__all__ = ["Patched", "Patches", "patch"]
