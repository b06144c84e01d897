"""Cores and memory stay within a container's limits."""

import subprocess
import sys
import threading

import joblib
import numpy as np
import pyarrow as pa
import pytest

from kurves import InputError, memory, threads

linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on address space")


def output_of(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True)


def test_threads_respect_a_cpu_quota(monkeypatch, request):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: range(64), raising=False)
    threads._cores_within_quota.cache_clear()
    request.addfinalizer(threads._cores_within_quota.cache_clear)
    assert threads.count() == 3
    with threads.limit(-2):
        assert threads.count() == 2
    with threads.limit(8):
        assert threads.count() == 8


def test_judging_a_few_scores_does_not_load_joblib():
    code = "import sys, kurves; kurves.evaluate([0, 1, 0, 1], [1, 2, 3, 4]); print(*sys.modules)"
    assert "joblib" not in output_of(code).split()


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": "300000000"}),
        ("0::/pod/job", {"pod/job/memory.max": "max", "pod/memory.max": "300000000"}),
        ("4:memory:/job\n1:cpu:/", {"memory/job/memory.limit_in_bytes": "300000000"}),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": "300000000"}),
    ],
)
def test_a_control_group_limits_memory(tmp_path, monkeypatch, membership, files):
    for name, content in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content + "\n")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "_CGROUP_MEMBERSHIP", tmp_path / "membership")
    memory.require(2e8, "The job")
    with pytest.raises(InputError, match=r"0\.4 GB of memory, and this container allows 0\.3 GB"):
        memory.require(4e8, "The job")


@linux_only
@pytest.mark.parametrize(
    ("action", "message"),
    [
        ("memory.require(1e9, 'The job')", "1.0 GB of memory, and `ulimit -v` allows 0.5 GB"),
        ("bytearray(10**9)", "ran out of memory: `ulimit -v` allows 0.5 GB"),
        ("threading.stack_size(2**30); threading.Thread().start()", "refused to start a thread"),
    ],
)
def test_under_a_limit_on_address_space(action, message):
    code = f"""
import resource, threading
from kurves import InputError, memory
resource.setrlimit(resource.RLIMIT_AS, (500_000_000, 500_000_000))
try:
    with memory.explained():
        {action}
except InputError as error:
    print(error)
"""
    assert message in output_of(code)


@pytest.mark.parametrize("allocate", [lambda size: np.empty(size, np.uint8), pa.allocate_buffer])
def test_a_refused_allocation_in_any_thread_is_explained(allocate):
    with pytest.raises(InputError, match="ran out of memory"), memory.explained(), threads.limit(2):
        threads.run(allocate, [1, 2**60])


def test_other_errors_pass_unchanged():
    with pytest.raises(RuntimeError, match="unlocked"), memory.explained():
        threading.Lock().release()
