"""Clusters that start empty, grow, or fall apart. Each one lives in this process, on loopback."""

import pickle
import threading
import tracemalloc
from concurrent.futures import Future

import dask
import numpy as np
import pytest
from dask.sizeof import sizeof
from distributed import Client, LocalCluster

import kurves
from kurves.search import cluster
from kurves.search.index import Index
from kurves.search.local import search_here

ROWS = np.random.default_rng(0).normal(size=(200, 3))
JOB = (ROWS, np.arange(200) % 2, ROWS[:20] + 0.1, 2, [5], ["uniform"], 2)

# Dask leaves sockets and coroutines behind when a cluster falls apart.
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture
def empty(monkeypatch):
    monkeypatch.setattr(cluster, "_POLL_SECONDS", 0.05)
    # Closing a cluster whose scheduler is gone waits for this long.
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "2s"})
    with (
        impatient,
        LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
        ) as local,
    ):
        yield local


@pytest.fixture
def client(empty):
    with Client(empty.scheduler_address, timeout=2, set_as_default=False) as client:
        yield client


@pytest.fixture
def voting(monkeypatch):
    """An event that is set once a worker votes. The vote then stalls until the test ends."""
    started, released = threading.Event(), threading.Event()

    def stall(*_):
        started.set()
        released.wait(60)

    monkeypatch.setattr(Index, "votes", stall)
    yield started
    released.set()


def start_search(client):
    """Search in a thread, so that a hang fails the test."""
    outcome = Future()

    def run():
        try:
            with cluster.searching(None, client) as search:
                outcome.set_result(search(*JOB))
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def test_an_adaptive_cluster_without_a_worker_is_used(empty, monkeypatch):
    monkeypatch.setattr(cluster, "_NO_WORKER_SECONDS", 0)
    empty.adapt(minimum=0, maximum=1, interval="200ms")
    with Client(empty, set_as_default=False) as client:
        assert not client.nthreads()
        np.testing.assert_array_equal(start_search(client).result(60), search_here(*JOB))


def test_a_worker_that_joins_later_has_its_version_checked(empty, client, monkeypatch):
    submit = client.submit

    def submit_then_add_another_version(*arguments, key):
        task = submit(*arguments, key=key)
        if "votes" in str(key):
            monkeypatch.setattr(kurves, "__version__", "9.9")
            empty.scale(1)
        return task

    monkeypatch.setattr(client, "submit", submit_then_add_another_version)
    with pytest.raises(kurves.InputError, match=r"has kurves version 9\.9"):
        start_search(client).result(60)


def test_losing_the_last_worker(empty, client, voting, monkeypatch):
    monkeypatch.setattr(cluster, "_NO_WORKER_SECONDS", 0.3)
    empty.scale(1)
    client.wait_for_workers(1, timeout=60)
    outcome = start_search(client)
    assert voting.wait(60)
    (worker,) = empty.workers.values()
    empty.sync(worker.close, executor_wait=False)
    with pytest.raises(kurves.InputError, match="no workers"):
        outcome.result(60)


def test_losing_the_scheduler(empty, client, voting):
    empty.scale(1)
    outcome = start_search(client)
    assert voting.wait(60)
    (worker,) = empty.workers.values()
    empty.sync(worker.close, executor_wait=False)
    empty.sync(empty.scheduler.close)
    with pytest.raises(kurves.InputError, match="scheduler was lost"):
        outcome.result(60)
    with pytest.raises(kurves.InputError, match="scheduler was lost"):
        start_search(client).result(60)


@pytest.mark.parametrize("columns", [2, 30])
def test_dask_knows_the_size_of_an_index(columns):
    rows = np.random.default_rng(0).normal(size=(20_000, columns))
    stored = pickle.dumps(Index(rows, np.arange(20_000) % 2, 2))
    tracemalloc.start()
    index = pickle.loads(stored)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert sizeof(index) == pytest.approx(held, rel=0.05)
