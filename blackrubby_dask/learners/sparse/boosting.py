"""The boosting loop, for any loss: add a term, record the stage, and keep the best."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from ...execution import raise_if_cancelled
from .model import AdditiveModel, Term


class Stage(NamedTuple):
    """The whole model after a stage."""

    terms: Sequence[Term]
    intercept: float
    coefficients: list[float]
    train_loss: float = float("nan")
    validation_loss: float | None = None


class Booster(Protocol):
    def stage(self) -> Stage: ...

    def add_term(self) -> bool:
        """False if no term improves the criterion."""


def boost(booster: Booster, most_terms: int) -> Iterator[Stage]:
    """The constant model, then the model after each term."""
    yield booster.stage()
    for _ in range(most_terms):
        raise_if_cancelled()
        if not booster.add_term():
            return
        yield booster.stage()


@dataclass(frozen=True)
class Schedule:
    stages: int
    learning_rate: float
    refits: bool
    patience: int = 1
    min_delta: float = 0.0

    def best_of(self, stages: Iterable[Stage], names: tuple[str, ...]) -> AdditiveModel:
        """The last stage or, with validation losses, the best before patience runs out."""
        remaining = iter(stages)
        best = next(remaining)
        history: list[dict[str, Any]] = []
        for stage in remaining:
            history.append(
                {
                    "n_terms": len(stage.terms),
                    "train_loss": stage.train_loss,
                    "val_loss": stage.validation_loss,
                    "intercept": stage.intercept,
                    "coefficients": stage.coefficients,
                }
            )
            to_beat = (best.validation_loss or 0) * (1 - self.min_delta)
            if stage.validation_loss is None or stage.validation_loss < to_beat:
                best = stage
            elif len(stage.terms) - len(best.terms) >= self.patience:
                break
        rates = [self.learning_rate] * len(best.terms)
        return AdditiveModel(names, best.intercept, best.terms, best.coefficients, rates, history)
