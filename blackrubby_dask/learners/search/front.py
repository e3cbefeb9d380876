"""The fitted result of a search."""

from dataclasses import dataclass

from ...formula import Formula, shape_of, terms_of
from ...native import Array
from ...statistics.calibration import Calibration
from ...statistics.noise import Noise


@dataclass(frozen=True)
class Front:
    """The best formula of each size, smallest first, and the one that predicts."""

    formulas: tuple[Formula, ...]
    losses: Array
    calibrations: tuple[Calibration, ...]
    chosen: int
    candidates: int
    noise: Noise | None
    """Files of the first format have none."""

    @property
    def formula(self) -> Formula:
        return self.formulas[self.chosen]

    def predict(self, x: Array) -> Array:
        return self.formula.evaluate(x)

    def named_coefficients(self) -> dict[str, float]:
        """The top-level terms, named by their shape: a fitted number inside one is written `c`."""
        totals: dict[str, float] = {}
        for program, coefficient in terms_of(self.formula.program):
            name = shape_of(program, self.formula.names)
            totals[name] = totals.get(name, 0.0) + coefficient
        return totals

    def term_names(self) -> list[str]:
        return list(self.named_coefficients())
