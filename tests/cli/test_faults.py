"""Whatever goes wrong, earlier output stays whole and the process ends cleanly."""

import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import kurves

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals, limits or fork")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")
ULIMIT = "import resource; resource.setrlimit(resource.RLIMIT_AS, (2_000_000 * 1024,) * 2); "
MAIN = "from kurves.cli import main; main()"


def start(code, *words, **environment):
    return subprocess.Popen(
        [sys.executable, "-c", code, *map(str, words)],
        env=os.environ | environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
    )


def finish(process):
    errors = process.communicate(timeout=300)[1]
    assert "Traceback" not in errors
    return process.returncode, errors


@pytest.fixture
def earlier(tmp_path):
    """An output folder, and a check that it is still as it was."""
    out = tmp_path / "out"
    kurves.evaluate([0, 1, 0, 1], [1, 2, 3, 4], out=out)
    files = {path: path.read_bytes() for path in out.iterdir()}
    yield out
    assert {path: path.read_bytes() for path in out.iterdir() if path.is_file()} == files


@posix_only
def test_ctrl_c_during_the_search(earlier, tmp_path):
    X = np.random.default_rng(0).normal(size=(150_000, 30))
    pd.DataFrame(X).rename(columns=str).assign(y=X[:, 0] > X[:, 1]).to_parquet(
        tmp_path / "big.parquet"
    )
    announce = "from kurves.cli import running; running._QUIET_SECONDS = 0.5; "
    process = start(
        announce + MAIN, "knn", tmp_path / "big.parquet", "--target", "y", "--out", earlier
    )
    assert any("Tuning" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert finish(process)[0] == 130


@posix_only
def test_a_kill_while_writing(earlier):
    die = "import os; os.fsync = lambda _: os.kill(os.getpid(), 9); "
    assert finish(start(die + MAIN, "demo", "--out", earlier))[0] == -9


@posix_only
def test_a_full_disk(earlier):
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000)); "
    status, errors = finish(
        start(full + MAIN, "demo", "--out", earlier, NUMBA_CACHE_DIR=str(earlier.parent / "cache"))
    )
    assert status == 2 and "Cannot write" in errors


@linux_only
def test_a_small_table_in_little_address_space(customers, tmp_path):
    customers[:100].to_csv(tmp_path / "small.csv", index=False)
    words = ("knn", tmp_path / "small.csv", "--target", "churn", "--out", tmp_path / "out")
    assert finish(start(ULIMIT + MAIN, *words, "--jobs", 32))[0] == 0


@linux_only
def test_running_out_of_memory(earlier):
    greedy = (
        "import numpy; from kurves.search.index import Index; "
        "Index.votes = lambda *_: numpy.empty(2**30); "
    )
    status, errors = finish(start(ULIMIT + greedy + MAIN, "demo", "--out", earlier))
    assert status == 2
    assert errors.count("Error:") == 1
    assert "ran out of memory: `ulimit -v` allows 2.0 GB" in errors


def test_two_first_runs_at_once(tmp_path):
    cache = str(tmp_path / "cache")
    for status, errors in map(
        finish,
        [start(MAIN, "demo", "--out", tmp_path / name, NUMBA_CACHE_DIR=cache) for name in "ab"],
    ):
        assert status == 0 and errors.count("Compiling") == 1
    assert finish(start(MAIN, "demo", "--out", tmp_path / "c", NUMBA_CACHE_DIR=cache)) == (0, "")
    assert len({(tmp_path / name / "result.json").read_bytes() for name in "abc"}) == 1


def test_nowhere_to_keep_compiled_code(tmp_path):
    # Permissions do not stop root, so the refusal is put where Numba tries each folder.
    read_only = (
        "from numba.core import caching\n"
        "def refuse(_): raise PermissionError\n"
        "caching._CacheLocator.ensure_cache_path = refuse\n"
    )
    (tmp_path / "home").touch()
    status, errors = finish(
        start(read_only + MAIN, "demo", "--out", tmp_path / "out", HOME=str(tmp_path / "home"))
    )
    assert status == 0 and "Compiling" in errors


def test_calls_from_several_threads(customers):
    def run(_):
        result = kurves.baseline(customers, target="churn")
        return result.to_dict(), result.to_html()

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(run, range(3))) == [run(0)] * 3


@posix_only
def test_calls_after_a_fork(customers, tmp_path):
    customers.to_csv(tmp_path / "t.csv", index=False)
    code = (
        "import multiprocessing, sys, kurves\n"
        "def run(_): return kurves.baseline(sys.argv[1], target='churn', against='boosting').to_dict()\n"
        "first = run(0)\n"
        "with multiprocessing.get_context('fork').Pool(2) as pool:\n"
        "    assert pool.map_async(run, [0, 1]).get(90) == [first] * 2\n"
    )
    assert finish(start(code, tmp_path / "t.csv"))[0] == 0
