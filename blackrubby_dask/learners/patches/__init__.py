"""Patches: small local ridges on what the global model misses."""

from .model import Patches
from .stage import Global, Patched, patch

__all__ = ["Global", "Patched", "Patches", "patch"]
