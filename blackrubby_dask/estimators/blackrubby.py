"""The fused estimator: formulas from the search, as columns in a ridge over Fourier features."""

import math

from .. import parameters
from ..formula import Formula
from ..learners import search
from ..learners.fusion import AUTOMATIC_ROWS, Finder, FusedModel, FusionLearner
from ..learners.ridge import RidgeSettings, check_size
from ..native import Array, limits
from .regressor import Regressor
from .summary import shares

# A fixed number, so that the result does not depend on the machine.
_ISLANDS = 2
# A champion that explains less of the variance would only mislead.
_LEAST_SHOWN_SCORE = 0.05


class BlackRubbyRegressor(Regressor[FusedModel]):
    """One ridge regression over Fourier features, the inputs, and formulas found by a search.

    Parameters
    ----------
    expansion_dim : int, default=1024
        The number of cosine and sine pairs.
    alpha : float, default=0.0
        The α of `sum(weight * error²) + α ‖w‖²`; 0 chooses it by leave-one-out.
    bandwidth : float, default=0.0
        That of a plain Gaussian kernel on standardised inputs; 0 learns the kernel instead.
    random_state : int or None, default=42
        The seed, or None for a fresh one.
    use_symbolic : bool, default=True
        Whether to search for formulas.
    sym_population : int, default=128
        The size of each of the search's two islands.
    sym_generations : int, default=100
        The length of the search. It ends early once half of them has brought no gain.
    sym_rows : int, default=1024
        The size of the sample that the search runs on.
    sym_top_k : int, default=6
        The most formulas in the model.
    sym_time_limit : float, default=0.0
        Seconds for the search in place of `sym_generations`; 0 keeps it reproducible.
    select_rows : int, default=2048
        The rows on which plain kernels are screened.
    select_dim : int, default=128
        The pairs with which they are screened.
    batch_size : int, default=2048
        The least number of rows that a task turns into features at a time.
    solve_rows : int, default=0
        The most rows to fit on; 0 means all, and -1 means 50,000 or 20 for each column.
    max_frequency : float, default=54.598
        For one input, the highest frequency at a bandwidth of 1, in radians.
    sym_turns : int, default=26
        The most moves in a walk through a cube, which bounds the length of a formula's terms.
    nan_policy : {"learn", "raise", "omit"}, default="learn"
        "learn" models missing inputs, leaves out rows without a target, and refuses an infinity. "omit"
        leaves out rows with non-finite values, and predicts NaN for them.
    patch_megabytes : float, default=100.0
        Bounds the saved size of the patches, and so of the model. 0 fits none.
    """

    def __init__(
        self,
        expansion_dim: int = 1024,
        alpha: float = 0.0,
        bandwidth: float = 0.0,
        random_state: int | None = 42,
        use_symbolic: bool = True,
        sym_population: int = 128,
        sym_generations: int = 100,
        sym_rows: int = 1024,
        sym_top_k: int = 6,
        sym_time_limit: float = 0.0,
        select_rows: int = 2048,
        select_dim: int = 128,
        batch_size: int = 2048,
        solve_rows: int = 0,
        max_frequency: float = 54.598,
        sym_turns: int = 26,
        nan_policy: str = "learn",
        patch_megabytes: float = 100.0,
    ) -> None:
        self.expansion_dim = expansion_dim
        self.alpha = alpha
        self.bandwidth = bandwidth
        self.random_state = random_state
        self.use_symbolic = use_symbolic
        self.sym_population = sym_population
        self.sym_generations = sym_generations
        self.sym_rows = sym_rows
        self.sym_top_k = sym_top_k
        self.sym_time_limit = sym_time_limit
        self.select_rows = select_rows
        self.select_dim = select_dim
        self.batch_size = batch_size
        self.solve_rows = solve_rows
        self.max_frequency = max_frequency
        self.sym_turns = sym_turns
        self.nan_policy = nan_policy
        self.patch_megabytes = patch_megabytes

    def _learner(self) -> FusionLearner:
        ridge_settings = RidgeSettings(
            pairs=parameters.whole("expansion_dim", self.expansion_dim, 1),
            alpha=parameters.real("alpha", self.alpha) or None,
            bandwidth=parameters.real("bandwidth", self.bandwidth) or None,
            most_formulas=parameters.whole("sym_top_k", self.sym_top_k, 0, 1000),
            select_rows=parameters.whole("select_rows", self.select_rows, 1, 2**17),
            select_pairs=parameters.whole("select_dim", self.select_dim, 1),
            batch_size=parameters.whole("batch_size", self.batch_size, 1),
            max_frequency=parameters.real("max_frequency", self.max_frequency, positive=True),
            seed=parameters.seed(self.random_state),
        )
        check_size(ridge_settings.pairs, 1)
        search_settings = search.SearchSettings(
            population=parameters.whole("sym_population", self.sym_population, 2, search.MAX_POPULATION),
            generations=parameters.whole("sym_generations", self.sym_generations, 1),
            islands=_ISLANDS,
            turns=parameters.whole("sym_turns", self.sym_turns, 1, limits.MAX_TURNS),
        )
        finder = Finder(
            search_settings,
            parameters.whole("sym_rows", self.sym_rows, 1, search.MAX_ROWS),
            parameters.real("sym_time_limit", self.sym_time_limit),
            ridge_settings.most_formulas,
            ridge_settings.seed,
        )
        return FusionLearner(
            ridge_settings,
            finder if parameters.flag("use_symbolic", self.use_symbolic) else None,
            parameters.whole("solve_rows", self.solve_rows, AUTOMATIC_ROWS),
            1e6 * parameters.real("patch_megabytes", self.patch_megabytes),
        )

    @property
    def chosen_alpha_(self) -> float:
        """The α in use, in the unit of the parameter `alpha`."""
        return self._fit.model.alpha

    @property
    def chosen_bandwidth_(self) -> float:
        """The plain kernel's bandwidth. If a learned kernel won, that of the best plain one."""
        return self._fit.model.bandwidth

    @property
    def symbolic_formulas_(self) -> tuple[Formula, ...]:
        """The formulas that are columns of the model."""
        return tuple(map(self._exported, self._fit.model.ridge.design.formulas.formulas))

    @property
    def symbolic_columns_(self) -> int:
        """The number of `symbolic_formulas_`."""
        return len(self.symbolic_formulas_)

    @property
    def uses_symbolic_(self) -> bool:
        """Whether any formula is a column of the model."""
        return self.symbolic_columns_ > 0

    @property
    def champion_(self) -> Formula | None:
        """The search's best formula. It is at most a part of the model: see `symbolic_share_`."""
        champion = self._fit.model.champion
        return champion and self._exported(champion)

    @property
    def champion_formula_(self) -> str:
        """`champion_` as text; empty without a search."""
        return "" if self.champion_ is None else str(self.champion_)

    @property
    def symbolic_seconds_(self) -> float:
        """How long the search took."""
        return self._fit.model.symbolic_seconds

    @property
    def symbolic_share_(self) -> float:
        """The variance of the formulas' part of the prediction, over that plus the kernel's."""
        return self._fit.model.symbolic_share

    @property
    def feature_importances_(self) -> Array:
        """How much each column's local effects move the prediction, as shares of shape (n_features,)."""
        return self._fit.model.importances

    def _input_texts(self) -> list[str]:
        return shares(dict(zip(self._schema.names, self.feature_importances_.tolist(), strict=True)))

    def _own_lines(self) -> list[str]:
        model = self._fit.model
        kernel = "learned" if model.ridge.design.fourier.is_learned else "plain"
        parts = [
            f"a {kernel} kernel" + " on a log-like scale" * bool(model.link) + f", alpha {model.alpha:.3g}"
        ]
        if self.uses_symbolic_:
            parts.append(f"formulas, with a symbolic share of {self.symbolic_share_:.0%}")
        if model.patches:
            parts.append(f"patches of {model.patches.centres:,} centres")
        if model.forest:
            parts.append(f"trees, with a say of {model.forest.share:.0%}")
        lines = [f"model: {'; '.join(parts)}"]
        if self.champion_ and self.champion_.variables and not model.champion_score < _LEAST_SHOWN_SCORE:
            score = "" if math.isnan(model.champion_score) else f", R² {model.champion_score:.3f} alone"
            lines.append(f"champion (only a part of the model{score}): {self.champion_.to_text(digits=5)}")
        return lines
