"""The library among terminals, forks, threads and the caller's Dask settings."""

import asyncio
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
import warnings
from concurrent.futures import CancelledError, ThreadPoolExecutor
from types import SimpleNamespace

import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from distributed import Client, get_worker
from helpers import QUICK, quick_fused, quick_rubby, wavy

from blackrubby_dask import RubbyRegressor, SymbolicRegressor, bootstrap
from blackrubby_dask.execution import blas, raise_if_cancelled, run_each
from blackrubby_dask.learners.search import islands

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork, signals or a pseudo-terminal")


@posix
def test_a_fit_inside_a_workers_task_runs_under_a_terminal():
    script = """
import dask.array as da, blackrubby_dask as b
from distributed import Client
def fit():
    X = da.random.default_rng(0).random((2000, 2), chunks=500)
    return b.SymbolicRegressor().fit(X, X[:, 0]).score(X, X[:, 0])
with Client(processes=False, n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
    print(round(client.submit(fit).result()))
"""
    reading, terminal = os.openpty()
    try:
        assert subprocess.check_output([sys.executable, "-c", script], stderr=terminal, timeout=120) == b"1\n"
    finally:
        os.close(terminal)
        os.close(reading)


def fit_and_predict():
    X, y = wavy(60_000)
    grid = xr.Dataset({f"x{j}": ("row", X[:, j]) for j in range(3)})
    model = quick_fused().fit(da.from_array(X, 20_000), y)
    np.testing.assert_array_equal(model.predict(X), model.predict(grid))


@posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_runs_after_its_parent():
    fit_and_predict()
    child = multiprocessing.get_context("fork").Process(target=fit_and_predict, daemon=True)
    child.start()
    child.join(120)
    assert child.exitcode == 0


@pytest.mark.xdist_group("cluster")
def test_threads_leave_warnings_and_settings_alone(client):
    X, y = wavy(600)
    grid = xr.Dataset({f"x{j}": ("row", X[:, j]) for j in range(3)}).chunk(row=200)

    def work(_):
        SymbolicRegressor(strategy="lasso_path").fit(da.from_array(X, 300), y).predict(grid)

    work(0)
    before = list(warnings.filters), dask.config.get("array.chunk-size")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(12)))
    assert (warnings.filters, dask.config.get("array.chunk-size")) == before


def test_a_limit_for_each_thread_is_set_in_each_task_and_restored(monkeypatch):
    """As OpenBLAS has on OpenMP, and MKL."""

    class Library(threading.local):
        internal_api, threading_layer, num_threads = "openblas", "openmp", 8

        def set_num_threads(self, count):
            self.num_threads = count

    library = Library()
    found = SimpleNamespace(select=lambda **_: SimpleNamespace(lib_controllers=[library]))
    monkeypatch.setattr(blas, "ThreadpoolController", lambda: found)
    monkeypatch.setattr(blas, "_libraries", blas._libraries.__wrapped__)
    library.num_threads = 3
    assert run_each("look", [lambda: library.num_threads] * 8) == [1] * 8
    assert library.num_threads == 3


@pytest.mark.xdist_group("cluster")
def test_annotations_on_the_input_are_honoured(client):
    chosen = min(client.nthreads())

    def read(block):
        assert get_worker().address == chosen
        return block

    X, y = wavy(4000)
    with dask.annotate(workers=[chosen]):
        lazy = da.from_array(X, (200, -1)).map_blocks(read, meta=X[:0])
    assert SymbolicRegressor().fit(2 * lazy, y).n_samples_ == 4000


def test_n_jobs_caps_the_threaded_scheduler(monkeypatch):
    threads, run = set(), islands.run_epoch
    monkeypatch.setattr(islands, "run_epoch", lambda *a: threads.add(threading.get_ident()) or run(*a))
    with dask.config.set(scheduler="threads", num_workers=6):
        quick_rubby(n_islands=6, n_jobs=2).fit(*wavy(600))
    assert len(threads) <= 2


def test_an_asynchronous_client_does_not_get_in_the_way():
    X, y = wavy(60_000)

    async def work():
        async with Client(asynchronous=True, processes=False, dashboard_address="127.0.0.1:0"):
            return QUICK["stagewise"]().fit(X, y).predict(X)

    np.testing.assert_array_equal(asyncio.run(work()), QUICK["stagewise"]().fit(X, y).predict(X))


@posix
def test_an_interrupt_stops_nested_work(monkeypatch):
    started, stopped = threading.Semaphore(), threading.Event()

    def endless(*arguments):
        if started.acquire(blocking=False):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        try:
            for _ in range(6000):
                raise_if_cancelled()
                time.sleep(0.01)
        except CancelledError:
            stopped.set()
            raise

    monkeypatch.setattr(islands, "run_epoch", endless)
    with pytest.raises(KeyboardInterrupt):
        bootstrap(RubbyRegressor(8.0), *wavy(600), 4)
    assert stopped.wait(30)


def test_the_search_gets_time_however_slow_the_reading_is():
    X, _ = wavy(1000)
    slow = da.from_array(X, -1).map_blocks(lambda block: time.sleep(0.3) or block, meta=X[:0])
    assert str(RubbyRegressor(0.2).fit(slow, 3 * X[:, 0] * X[:, 1]).formula_) == "3*x0*x1"
