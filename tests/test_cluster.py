"""Every estimator on a real cluster of two worker processes."""

import dask
import dask.array as da
import numpy as np
import pytest
from helpers import QUICK, quick_fused, wavy

from blackrubby_dask.execution import plan

pytestmark = pytest.mark.xdist_group("cluster")

X, y = wavy(30_000)
ESTIMATORS = QUICK | {"learned": lambda: quick_fused(bandwidth=0, sym_population=2, sym_generations=1)}


def lazy(rows):
    return da.from_array(X, (rows, -1)), da.from_array(y, rows)


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_scheduler_changes_no_bit_and_the_chunks_almost_none(client, name):
    make = ESTIMATORS[name]
    on_cluster = make().fit(*lazy(4000)).predict(lazy(4000)[0]).compute()
    with dask.config.set(scheduler="threads", num_workers=3):
        np.testing.assert_array_equal(make().fit(*lazy(4000)).predict(X), on_cluster)
    with dask.config.set(scheduler="sync"):
        np.testing.assert_allclose(make().fit(*lazy(777)).predict(X), on_cluster, atol=1e-6 * y.std(), rtol=0)


def test_the_cluster_does_the_work_for_arrays_in_memory(client):
    from distributed import get_task_stream

    with get_task_stream() as stream:
        quick_fused().fit(X, y)
    assert {"search", "gram"} <= {task["key"][0].rsplit("-", 1)[0] for task in stream.data}


def test_fit_inside_every_workers_task_does_not_deadlock(client):
    def fit(rows):
        from blackrubby_dask import BlackRubbyRegressor

        inputs = da.random.default_rng(0).random((20_000, 2), chunks=rows)
        return (
            BlackRubbyRegressor(16, 0, 1.0, sym_generations=2)
            .fit(inputs, inputs[:, 0])
            .score(inputs, inputs[:, 0])
        )

    assert min(client.gather(client.map(fit, [4000, 5000, 6000]))) > 0.99


def test_a_worker_of_another_version_is_named(client, monkeypatch):
    monkeypatch.setattr(plan, "__version__", "9.9")
    with pytest.raises(RuntimeError, match="client has 9.9"):
        quick_fused().fit(*lazy(4000))
