"""Workers that die, interrupts, many partitions, and input past the limits."""

import json
import os
import pickle
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import threadpoolctl
from distributed import Client, WorkerPlugin
from helpers import QUICK, quick_fused, wavy

from blackrubby_dask import BlackRubbyRegressor, bootstrap, native
from blackrubby_dask.data import table
from blackrubby_dask.execution import run_each
from blackrubby_dask.learners.patches import gathering


@pytest.fixture
def separate_cluster(tmp_path):
    """A scheduler and two workers, started by Dask's own commands. A nanny replaces a worker that dies."""
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--scheduler-file", str(tmp_path / "scheduler.json")]
    commands = [
        ["scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0"],
        *[["worker", "--nthreads", "1"]] * 2,
    ]
    with ExitStack() as stack:
        for command in commands:
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *command, *shared],
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                cwd=tmp_path,
            )
            stack.callback(process.wait)
            stack.callback(os.killpg, process.pid, signal.SIGKILL)
        with Client(scheduler_file=shared[-1], timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            assert "127.0.0.1" in json.loads((tmp_path / "scheduler.json").read_text())["address"]
            yield client


@pytest.mark.xdist_group("killing")
@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_killing_a_worker_in_every_phase_changes_no_bit(request, tmp_path, monkeypatch):
    monkeypatch.setattr(gathering, "_CELL_ROWS", 12_000)
    monkeypatch.setattr(table, "_GATHERED_BYTES", 0)
    X, y = wavy(30_000)
    y += np.floor(3 * X[:, 1]) % 2
    dd.from_pandas(pd.DataFrame(X, columns=list("abc")).assign(y=y), npartitions=6).to_parquet(
        tmp_path / "data"
    )
    markers = tmp_path / "killed"
    markers.mkdir()

    def work():
        frame = dd.read_parquet(tmp_path / "data")
        data = frame[list("abc")], frame["y"]
        models = quick_fused(bandwidth=0), QUICK["stagewise"]()
        spreads = [bootstrap(model, *data, 300, 0).predict(X[:9])["std"] for model in models]
        return [
            *spreads,
            QUICK["huber"]().fit(*data).predict(X[:9]),
            QUICK["rubby"]().fit(*data).predict(X[:9]),
        ]

    phases = {
        "count",
        "survey",
        "search",
        "gram",
        "gram-merge",
        "scores",
        "library",
        "resample",
        "refit",
        "rank",
        "patches-fit",
    }

    class Killer(WorkerPlugin):
        def transition(self, key, start, finish, **details):
            phase = str(key[0]).rpartition("-")[0]
            if finish == "executing" and phase in phases and not (markers / phase).exists():
                (markers / phase).touch()
                os.kill(os.getpid(), signal.SIGKILL)

    expected = work()
    request.getfixturevalue("separate_cluster").register_plugin(Killer())
    np.testing.assert_array_equal(work(), expected)
    assert {marker.name for marker in markers.iterdir()} == phases


def test_an_interrupt_abandons_the_pass_and_the_next_fit_works():
    reads = []

    def read(block):
        reads.append(1)
        if len(reads) == 103:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return block

    X = (
        da.random.default_rng(0)
        .random((2_000_000, 2), chunks=(20_000, 2))
        .map_blocks(read, meta=np.empty((0, 0)))
    )
    model = BlackRubbyRegressor(512, 1.0, 1.0, use_symbolic=False)
    with pytest.raises(KeyboardInterrupt):
        model.fit(X, X[:, 0])
    assert not model.is_fitted_ and len(reads) < 150
    assert model.fit(*wavy(500)).score(*wavy(500, seed=1)) > 0.9


def test_other_threads_run_during_a_native_call(rng):
    """A worker's heartbeats depend on this."""
    x, gram, seen = rng.random((100_000, 2)), np.zeros((600, 600)), set()
    call = threading.Thread(
        target=native.accumulate,
        args=(gram, np.zeros((300, 2)), x, x[:, :0], None),
        kwargs={"rounded": False},
    )
    call.start()
    while call.is_alive():
        seen.add(gram[0, 0])
    assert any(0 < value < 99_000 for value in seen)


def test_blas_has_one_thread_inside_tasks_and_its_own_number_afterwards():
    def threads():
        return {pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"}

    for users_own_limit in (None, 2, 1):
        with threadpoolctl.threadpool_limits(users_own_limit):
            before = threads()
            assert run_each("look", [threads] * 8) == [{1}] * 8
            QUICK["stagewise"]().fit(*wavy(50)).predict(da.ones((99, 3), chunks=3)).compute()
            assert threads() == before
    assert before == {1}


def test_ten_thousand_partitions_share_one_model_and_few_gram_matrices(monkeypatch):
    X, y = wavy(50_000)
    lazy, calls, accumulate = da.from_array(X, (5, 3)), [], native.accumulate
    monkeypatch.setattr(native, "accumulate", lambda *a, **k: calls.append(1) or accumulate(*a, **k))
    model = quick_fused(expansion_dim=256, use_symbolic=False).fit(lazy, y)
    assert len(calls) < 30 and model.score(X, y) > 0.95
    graph = dict(model.predict(lazy).__dask_graph__())
    assert len(graph) < 4 * 10_000
    assert pickle.dumps(list(graph.values())).count(model._fit.model.ridge.weights.tobytes()) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs RLIMIT_AS")
def test_input_past_the_limits_is_refused_within_a_cap_on_memory_and_time(tmp_path):
    script = """
import resource, numpy as np, dask.array as da, pytest
import blackrubby_dask as b
from blackrubby_dask.formula import parse
resource.setrlimit(resource.RLIMIT_AS, (6 << 30, 6 << 30))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
tall = lambda columns: (da.zeros((10**10, columns), chunks=(10**8, -1)), da.zeros(10**10, chunks=10**8))
with open("huge.json", "wb") as file:
    file.truncate(2**31 + 1)
for refused in (
    lambda: b.RubbyRegressor().fit(*tall(10**6)),
    lambda: b.BlackRubbyRegressor(100_000).fit(*tall(3)),
    lambda: b.BlackRubbyRegressor().fit(*tall(19_000)),
    lambda: b.BlackRubbyRegressor(9990).fit(*tall(3)),
    lambda: b.fit_symbolic(*tall(5000)),
    lambda: b.fit_symbolic(*tall(50), strategy="exhaustive"),
    lambda: b.bootstrap(b.SymbolicRegressor(), *tall(3), 10**9),
    lambda: parse("a+" * 10**7 + "a", "a"),
    lambda: parse("sin(" * 199 + "-" * 5 + "a" + ")" * 199, "a"),
    lambda: b.load("huge.json"),
):
    with pytest.raises(ValueError, match="limit|<= |deep"):
        refused()
X = np.random.default_rng(0).random((800, 3))
assert b.BlackRubbyRegressor(9990, bandwidth=2.0, use_symbolic=False).fit(X, X[:, 0]).score(X, X[:, 0]) > 0.99
"""
    subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        check=True,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )
