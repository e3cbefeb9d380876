"""The file format. Changing a name or a field here needs a new version, and a step in `migrations.py`."""

from typing import Any, NamedTuple

from ..data import Schema, Targets
from ..data.encoder import Effects, Encoder, Feature, Labels
from ..formula import Form, Formula
from ..learners.forms import Errors, FormEnsemble, FormModel, Layout, PerLabel
from ..learners.forms.equations import Inverse
from ..learners.fusion import FusedEnsemble, FusedModel
from ..learners.fusion.forest import Forest
from ..learners.learner import Fit, Fits
from ..learners.patches.model import Cell, Layer, Patches
from ..learners.patches.space import Space
from ..learners.ridge import Link, RidgeModel
from ..learners.ridge.features import Design, FormulaBlock, FourierBlock, LinearBlock, Scaler
from ..learners.ridge.influence import RidgeEnsemble
from ..learners.search import Front
from ..learners.sparse.basis import Basis
from ..learners.sparse.model import AdditiveModel, Term
from ..native.patches import Centres
from ..native.trees import Trees
from ..statistics.bands import FormulaEnsemble
from ..statistics.calibration import Calibration, HeldOut
from ..statistics.noise import Noise
from ..statistics.noise_size import NoiseSize
from ..statistics.spread import Spread
from .kinds import (
    BYTES,
    COUNTS,
    FLAG,
    INTEGER,
    INTEGERS,
    NAME,
    PLAIN,
    PROGRAM,
    REAL,
    REALS,
    SINGLES,
    SMALL_INTEGERS,
    TEXT,
    by_name,
    each,
    one_of,
    optional,
    record,
)

FORMAT_VERSION = 2


class SavedEstimator(NamedTuple):
    estimator: str
    """The public name of its class."""
    parameters: dict[str, Any]
    fits: Fits[Any]


SCHEMA = record("schema", Schema, names=each(TEXT), labelled=FLAG, dimension=optional(TEXT), kinds=each(TEXT))
FEATURE = record("feature", Feature, column=INTEGER, kind=TEXT, number=REAL, text=optional(TEXT))
EFFECTS = record("effects", Effects, column=INTEGER, codes=REALS, values=SINGLES)
LABELS = record("labels", Labels, column=INTEGER, codes=REALS)
ENCODER = record(
    "encoder",
    Encoder,
    schema=SCHEMA,
    features=each(FEATURE),
    typical=optional(REALS),
    effects=each(EFFECTS),
    known_labels=each(LABELS),
)
TARGETS = record("targets", Targets, names=each(TEXT), attributes=each(by_name(PLAIN)), is_table=FLAG)
FORMULA = record("formula", Formula, program=PROGRAM, names=each(NAME))
NOISE_SIZE = record("noise_size", NoiseSize, columns=INTEGERS, knots=REALS, levels=REALS)
NOISE = record(
    "noise", Noise, scale=REAL, offset=REAL, power=REAL, tails=TEXT, outlier_share=REAL, cutoff=REAL
)
HELD_OUT = record("held_out", HeldOut, rows=INTEGER, error=REAL, spread=REAL)
CALIBRATION = record(
    "calibration",
    Calibration,
    size=NOISE_SIZE,
    probabilities=REALS,
    scores=REALS,
    widening=REAL,
    ranges=optional(REALS),
    drift=REAL,
    held_out=optional(HELD_OUT),
    noise=optional(NOISE),
    limits=each(REAL),
)

SCALER = record("scaler", Scaler, centres=REALS, spreads=REALS)
FOURIER_BLOCK = record(
    "fourier_block",
    FourierBlock,
    frequencies=REALS,
    amplitudes=REALS,
    knots=optional(REALS),
    levels=optional(REALS),
    rounded=FLAG,
    columns_used=optional(INTEGERS),
)
LINEAR_BLOCK = record("linear_block", LinearBlock, slopes=REALS)
FORMULA_BLOCK = record(
    "formula_block", FormulaBlock, formulas=each(FORMULA), scaler=SCALER, bounds=REALS, is_penalised=FLAG
)
DESIGN = record(
    "design",
    Design,
    inputs=SCALER,
    target=SCALER,
    fourier=FOURIER_BLOCK,
    linear=LINEAR_BLOCK,
    formulas=FORMULA_BLOCK,
    ranges=optional(REALS),
    trends=optional(REALS),
    times=each(INTEGER),
)
RIDGE = record("ridge", RidgeModel, design=DESIGN, weights=REALS)
LINK = record("link", Link, origin=REAL, unit=REAL, top=REAL)
SPACE = record("space", Space, numbers=INTEGERS, knots=REALS, levels=REALS, labels=INTEGERS)
CENTRES = record("centres", Centres, ends=COUNTS, boxes=SINGLES, levels=BYTES, weights=SINGLES)
LAYER = record("layer", Layer, metric=REALS, tree=REALS, centres=CENTRES)
CELL = record("cell", Cell, columns=INTEGERS, layers=each(LAYER))
PATCHES = record("patches", Patches, space=SPACE, tree=REALS, cells=each(CELL), unit=REAL)
TREES = record("trees", Trees, columns=COUNTS, cuts=REALS, values=SINGLES)
FOREST = record("forest", Forest, trees=TREES, centre=REAL, unit=REAL, share=REAL, ranges=REALS)
FUSED = record(
    "fused",
    FusedModel,
    ridge=RIDGE,
    link=optional(LINK),
    forest=optional(FOREST),
    alpha=REAL,
    bandwidth=REAL,
    champion=optional(FORMULA),
    champion_score=REAL,
    symbolic_seconds=REAL,
    symbolic_share=REAL,
    importances=REALS,
    patches=optional(PATCHES),
    limits=each(REAL),
)

FORM = record("form", Form, program=PROGRAM, columns=each(NAME), constants=each(TEXT))
PER_LABEL = record(
    "per_label", PerLabel, column=INTEGER, constants=each(INTEGER), codes=REALS, texts=each(TEXT)
)
LAYOUT = record("layout", Layout, form=FORM, per=each(PER_LABEL))
COVARIANCE = record("covariance", Inverse, local=INTEGERS, blocks=REALS, factor=REALS)
ERRORS = record("errors", Errors, covariance=COVARIANCE, freedom=REALS)
FITTED_FORM = record(
    "fitted_form", FormModel, layout=LAYOUT, values=REALS, bounds=REALS, errors=ERRORS, noise=NOISE
)
FRONT = record(
    "front",
    Front,
    formulas=each(FORMULA),
    losses=REALS,
    calibrations=each(CALIBRATION),
    chosen=INTEGER,
    candidates=INTEGER,
    noise=optional(NOISE),
    constants=each(FITTED_FORM),
    given=each(FLAG),
    units=each(each(TEXT)),
)

BASIS = record("basis", Basis, name=TEXT, program=PROGRAM, complexity=INTEGER)
TERM = record(
    "term", Term, bases=each(BASIS), coefficients=REALS, squared_error=REAL, variance=REAL, rows=REAL
)
ADDITIVE = record(
    "additive",
    AdditiveModel,
    names=each(NAME),
    intercept=REAL,
    terms=each(TERM),
    coefficients=each(REAL),
    learning_rates=each(REAL),
    history=each(by_name(PLAIN)),
    library_size=INTEGER,
)

FIT = record(
    "fit",
    Fit,
    encoder=ENCODER,
    model=one_of(FUSED, FRONT, FITTED_FORM, ADDITIVE),
    calibration=optional(CALIBRATION),
    rows=INTEGER,
    omitted_rows=INTEGER,
    seconds=REAL,
    parts=by_name(REAL),
)
FITS = record("fits", Fits, each=each(FIT), targets=TARGETS)
ESTIMATOR = record("estimator", SavedEstimator, estimator=TEXT, parameters=by_name(PLAIN), fits=FITS)

FORMULA_ENSEMBLE = record("formula_ensemble", FormulaEnsemble, formulas=each(FORMULA))
RIDGE_ENSEMBLE = record(
    "ridge_ensemble", RidgeEnsemble, design=DESIGN, weights=REALS, mixtures=optional(SMALL_INTEGERS)
)
FUSED_ENSEMBLE = record("fused_ensemble", FusedEnsemble, members=RIDGE_ENSEMBLE, model=FUSED, offsets=REALS)
FORM_ENSEMBLE = record("form_ensemble", FormEnsemble, layout=LAYOUT, values=REALS)
BOOTSTRAP = record(
    "bootstrap",
    Spread,
    encoder=ENCODER,
    nan_policy=TEXT,
    ensemble=one_of(FORMULA_ENSEMBLE, FORM_ENSEMBLE, RIDGE_ENSEMBLE, FUSED_ENSEMBLE),
    inclusion_probabilities=by_name(REAL),
    column_inclusion_probabilities=by_name(REAL),
    coefficients=by_name(REALS),
    failures=each(TEXT),
    units=optional(INTEGER),
)

CONTENT = one_of(ESTIMATOR, BOOTSTRAP)
