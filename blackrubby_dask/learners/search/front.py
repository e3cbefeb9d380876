"""The fitted result of a search."""

from dataclasses import dataclass

from ...formula import Formula, shape_of, terms_of
from ...native import Array
from ...statistics.calibration import Calibration
from ...statistics.noise import Noise
from ..forms import FormModel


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
    constants: tuple[FormModel, ...]
    """For each formula, its numbers by name and with errors. Those files have none either."""
    given: tuple[bool, ...]
    """Whether each is one of the user's."""
    units: tuple[tuple[str, ...], ...]
    """Of each formula's constants, if the columns have any."""

    @property
    def formula(self) -> Formula:
        return self.formulas[self.chosen]

    def predict(self, x: Array) -> Array:
        return self.formula.evaluate(x)

    def named_coefficients(self) -> dict[str, float]:
        return named_constants(self.formula, like=self.formula)

    def term_names(self) -> list[str]:
        return [shape_of(program, self.formula.names) for program, _ in terms_of(self.formula.program)]


def named_constants(formula: Formula, like: Formula) -> dict[str, float]:
    """Each top-level term's coefficient, and the numbers inside it.

    Terms are named by their shape in `like`.
    """
    constants: dict[str, float] = {}
    for (term, coefficient), (model, _) in zip(
        terms_of(formula.program), terms_of(like.program), strict=False
    ):
        name = shape_of(model, like.names)
        name += "'" * sum(other.rstrip("'") == name for other in constants)
        constants[name] = coefficient
        numbers = [token.value for token in term if token.is_tunable]
        constants |= {f"c{k + 1} in {name}": value for k, value in enumerate(numbers)}
    top = formula.program[-1]
    return constants | ({"1": top.value} if top.op in ("shift", "constant") else {})
