"""Run tasks that release the GIL on several threads.

Threads last for one call, so there is no pool to break in a fork or to share between callers.
"""

import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

from kurves.errors import InputError, option, worded

Item = TypeVar("Item")
Output = TypeVar("Output")

_jobs: ContextVar[int | None] = ContextVar("jobs", default=None)
_failures: ContextVar[list[BaseException] | None] = ContextVar("failures", default=None)


def count() -> int:
    """The number of threads that a call made here may use."""
    if _failures.get() is not None:  # Inside a task of `run`, whose threads fill the cores.
        return 1
    return _jobs.get() or _cores()


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):  # Asked each time, as a forked child may be pinned.
        return min(len(os.sched_getaffinity(0)), _cores_within_quota())
    return _cores_within_quota()


@functools.cache
def _cores_within_quota() -> int:
    """The cores that a container's CPU quota pays for, or else all of them."""
    # Imported here: it is slow to load, and a small job never asks.
    import joblib  # type: ignore[import-untyped, unused-ignore]

    return int(joblib.cpu_count())


@contextmanager
def limit(jobs: int | None) -> Iterator[None]:
    """Use `jobs` threads inside the block: -1 is all cores, -2 all but one, None no change."""
    if jobs == 0:
        raise InputError(
            worded(
                "{option} leaves no thread to work. Give a positive number, or -1 for all cores.",
                option=option("jobs", 0),
            )
        )
    if jobs is not None and jobs < 0:
        jobs = max(1, _cores() + 1 + jobs)
    token = _jobs.set(jobs or _jobs.get())
    try:
        yield
    finally:
        _jobs.reset(token)


def spans(total: int, size: int) -> list[slice]:
    """Cut range(total) into slices of `size`. The last may be shorter."""
    return [slice(start, min(start + size, total)) for start in range(0, total, size)]


def run(task: Callable[[Item], Output], items: Sequence[Item]) -> list[Output]:
    """Map `task` over `items`. A failure or Ctrl-C stops nested calls too, at their next item."""
    if len(items) <= 1 or count() == 1:
        return [_unless_cancelled(task, item) for item in items]

    workers = min(count(), len(items))
    outputs: dict[int, Output] = {}
    failures: list[BaseException] = []
    queue = iter(list(enumerate(items)))

    def work() -> None:
        _failures.set(failures)
        try:
            for position, item in queue:
                outputs[position] = _unless_cancelled(task, item)
        except Exception as failure:
            failures.append(failure)

    helpers = [
        threading.Thread(target=copy_context().run, args=[work], daemon=True)
        for _ in range(workers - 1)
    ]
    try:
        for helper in helpers:
            helper.start()
        copy_context().run(work)
        for helper in helpers:
            helper.join()
    except BaseException as interrupt:
        failures.append(interrupt)
        raise
    if failures:
        raise failures[0]
    return [outputs[position] for position in range(len(items))]


def _unless_cancelled(task: Callable[[Item], Output], item: Item) -> Output:
    if _failures.get():
        raise CancelledError
    return task(item)


class _OneForBlas:
    """BLAS orders its sums by its number of threads, a setting that all callers share."""

    def __init__(self) -> None:
        self._lock, self._users, self._limit = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        import scipy.linalg  # noqa: F401 - It has a BLAS of its own, which must be loaded first.
        from threadpoolctl import threadpool_limits

        with self._lock:
            if not self._users:
                self._limit.enter_context(threadpool_limits(1, "blas"))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._limit.close()


one_for_blas = _OneForBlas()
