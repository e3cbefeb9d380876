"""Where and how work runs: task graphs, BLAS threads and progress. It knows nothing of tables or models."""

from . import progress
from .blas import one_blas_thread
from .memory import can_allocate
from .pairs import in_pairs
from .plan import Graph, Plan, Sources, run_each
from .quiet import ignoring
from .schedulers import concurrency, is_on_cluster, limit_jobs
from .shuffle import shuffled
from .state import guarded, raise_if_cancelled

__all__ = [
    "Graph",
    "Plan",
    "Sources",
    "can_allocate",
    "concurrency",
    "guarded",
    "ignoring",
    "in_pairs",
    "is_on_cluster",
    "limit_jobs",
    "one_blas_thread",
    "progress",
    "raise_if_cancelled",
    "run_each",
    "shuffled",
]
