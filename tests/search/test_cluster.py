import socket
import subprocess
import sys
from pathlib import Path

import pytest
import reference
from distributed import Client
from scipy import sparse

import kurves
from kurves import progress
from kurves.search import cluster

GRID = {"k": [5, 15], "scaling": "standard,learned"}


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="module")
def running():
    """A real scheduler and two worker processes on loopback."""
    port = free_port()
    address, common = f"tcp://127.0.0.1:{port}", ["--host", "127.0.0.1", "--no-dashboard"]
    commands = [["scheduler", "--port", str(port), "--dashboard-address", "127.0.0.1:0"]]
    commands += [["worker", address, "--nthreads", "1", "--no-nanny"]] * 2
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *words, *common], stderr=subprocess.DEVNULL)
        for words in commands
    ]
    try:
        with Client(address, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            yield client, processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_the_command_writes_the_local_bytes(running, customers, command):
    customers.to_csv("table.csv", index=False)
    words = ("knn", "table.csv", "--target", "churn", "--json", "--scaling", "rank")
    assert (
        command(*words, "--scheduler", running[0].scheduler.address).stdout
        == command(*words).stdout
    )


@pytest.mark.parametrize("is_sparse", [False, True])
def test_vectors_of_many_classes_give_the_local_result(running, is_sparse):
    X, y = reference.embeddings(rows=400, columns=80, classes=40)
    rows = sparse.csr_array(X * (X > 2)) if is_sparse else X
    local, remote = (
        kurves.baseline(rows, y, holdout=0.3, client=one) for one in (None, running[0])
    )
    assert local.to_dict() == remote.to_dict()


def test_a_saved_model_scores_the_local_bytes(running, customers, command):
    customers.to_csv("table.csv", index=False)
    command("knn", "table.csv", "--target", "churn", "--save", "m.kurves")
    scored = []
    for words in ([], ["--scheduler", running[0].scheduler.address]):
        assert command("predict", "m.kurves", "table.csv", *words).exit_code == 0
        scored.append(Path("kurves-scored/scored.csv").read_bytes())
    assert scored[0] == scored[1]


def test_another_version_is_refused(running, textbook, monkeypatch):
    monkeypatch.setattr(kurves, "__version__", "9.9")
    with pytest.raises(kurves.InputError, match=r"has kurves version .*9\.9"):
        kurves.baseline(*textbook, client=running[0])


def test_a_worker_killed_mid_run_changes_nothing(running, textbook, monkeypatch):
    client, (_, *workers) = running
    monkeypatch.setattr(cluster, "SHARD_BYTES", 100_000)
    monkeypatch.setattr(cluster, "WORTH_A_COPY", 100)

    class Killer(progress.Listener):
        done = 0

        def advance(self, steps):
            self.done += steps
            if self.done > 5000:
                workers[0].kill()

    with progress.listening(Killer()):
        remote = kurves.baseline(*textbook, client=client, **GRID)
    assert workers[0].wait(10) != 0
    assert remote.to_dict() == kurves.baseline(*textbook, **GRID).to_dict()


@pytest.mark.filterwarnings("ignore")
def test_no_scheduler_and_no_dask(textbook, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.5)
    address = f"tcp://127.0.0.1:{free_port()}"
    with pytest.raises(kurves.InputError, match="No Dask scheduler answers"):
        kurves.baseline(*textbook, scheduler=address)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(kurves.InputError, match=r"kurves\[dask\]"):
        kurves.baseline(*textbook, scheduler=address)


@pytest.mark.filterwarnings("ignore")
def test_a_scheduler_killed_mid_run(running, textbook, monkeypatch):
    """This ends the shared cluster, so it comes last."""
    client, (scheduler, *_) = running
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 2)

    class Killer(progress.Listener):
        is_tuning = False

        def stage(self, name, total):
            self.is_tuning = name == "tuning"

        def advance(self, steps):
            if self.is_tuning:
                scheduler.kill()

    with progress.listening(Killer()), pytest.raises(kurves.InputError, match="scheduler was lost"):
        kurves.baseline(*textbook, scheduler=client.scheduler.address, **GRID)
