"""Where and how work runs: task graphs, BLAS threads and progress. It knows nothing of tables or models."""

from . import progress
from .blas import one_blas_thread
from .scheduling import Graph, Plan, concurrency, guarded, limit_jobs, raise_if_cancelled, run_each

__all__ = [
    "Graph",
    "Plan",
    "concurrency",
    "guarded",
    "limit_jobs",
    "one_blas_thread",
    "progress",
    "raise_if_cancelled",
    "run_each",
]
