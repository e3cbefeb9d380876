"""What a bootstrap finds, as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..data import Encoder, Schema
from ..native import Array
from .bands import Ensemble


@dataclass(frozen=True, repr=False)
class Spread:
    encoder: Encoder
    nan_policy: str
    ensemble: Ensemble
    inclusion_probabilities: dict[str, float]
    column_inclusion_probabilities: dict[str, float]
    coefficients: dict[str, Array]
    failures: Sequence[str]
    units: int | None
    """How many buckets of rows were drawn from, if that is known."""

    @property
    def schema(self) -> Schema:
        return self.encoder.schema
