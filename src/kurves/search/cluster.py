"""The same searches on a Dask cluster. The caller owns the client, unless it gave an address."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import copy
import functools
import importlib
import math
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

import kurves
from kurves import progress, threads
from kurves.arrays import Ints, Matrix
from kurves.errors import InputError, option, worded
from kurves.matrices import filled_cells, stacked
from kurves.search.answers import Searchable
from kurves.search.local import Search, index_of, search_here

if TYPE_CHECKING:
    from distributed import Client, Future

SHARD_BYTES = 8_000_000  # Below the 10 MB at which Dask warns of a large graph.
WORTH_A_COPY = 24_000  # Queries whose search takes ten times as long as moving the rows.
_MOST_STEPS = 4e11  # Rows x queries x columns in one task: a few seconds.

_CONNECT_SECONDS = 5  # A mistyped address should fail soon.
_POLL_SECONDS = 0.5  # After this long without a result, ask whether the cluster is still there.
_REPLY_SECONDS = 60  # A scheduler that is silent for this long counts as lost.
_NO_WORKER_SECONDS = 60  # Time for a worker to start, or to restart.
_ADAPTIVE_NO_WORKER_SECONDS = 900  # An adaptive cluster may have to queue for its machines.


def _build_index(labels: Ints, p: float, cosine: bool, k: int, *shards: Matrix) -> Searchable:
    with threads.limit(1):  # Dask already runs one task for each of a worker's threads.
        return index_of(stacked(shards), labels, p, cosine, k)


def _vote(
    index: Searchable, queries: Matrix, ks: Sequence[int], weights: Sequence[str], classes: int
) -> Matrix:
    with threads.limit(1):
        return index.shares(queries, ks, weights, classes)


def _version_check() -> Callable[[], None]:
    """A function that raises ImportError on a worker whose kurves differs from this one."""
    expected = kurves.__version__
    # Worded here, as a worker does not know the run's language. It fills in its own version.
    fault = worded(
        "it has kurves version {found}, but this is {expected}", found="{found}", expected=expected
    )

    def check() -> None:  # Nested, so that it travels by value to workers that lack kurves.
        found = importlib.import_module("kurves").__version__
        if found != expected:
            raise ImportError(fault.format(found=found))

    return check


def _version_checked(task: Callable[..., object]) -> Callable[..., object]:
    """Make a task of this module check its worker first, as workers can join at any time."""
    check, module, name = _version_check(), task.__module__, task.__name__

    def checked_task(*arguments: object) -> object:
        check()
        return getattr(importlib.import_module(module), name)(*arguments)

    return checked_task


def _scheduler_lost() -> InputError:
    return InputError(
        worded(
            "The connection to the Dask scheduler was lost, or the work was cancelled there. "
            "Check that `dask scheduler` still runs, connect again and repeat the run."
        )
    )


@contextlib.contextmanager
def _failures_explained(client: Client) -> Iterator[None]:
    from distributed import KilledWorker

    try:
        yield
    except ImportError as error:
        raise InputError(
            worded(
                "A Dask worker cannot run the search: {error}. "
                "Install kurves {version} on every worker.",
                error=error,
                version=kurves.__version__,
            )
        ) from error
    except KilledWorker as error:
        raise InputError(
            worded(
                "Dask workers died again and again during the search, perhaps for want of memory. "
                "Read their logs, and raise their --memory-limit."
            )
        ) from error
    except Exception as error:  # What a closed client raises depends on Dask's version.
        is_cut_off = isinstance(error, OSError | concurrent.futures.CancelledError)
        if is_cut_off or client.status != "running":
            raise _scheduler_lost() from error
        raise


def _has_workers(client: Client) -> bool:
    if client.status != "running" or client.scheduler is None:
        raise _scheduler_lost()
    return bool(client.sync(client.scheduler.ncores, callback_timeout=_REPLY_SECONDS))


def _as_they_finish(
    client: Client, tasks: dict[Future[object], slice]
) -> Iterator[tuple[slice, Matrix]]:
    """Each task's queries and votes. Dask itself would wait for ever for a worker to come."""
    is_adaptive = getattr(client.cluster, "_adaptive", None) is not None
    patience = _ADAPTIVE_NO_WORKER_SECONDS if is_adaptive else _NO_WORKER_SECONDS
    event_loop = client.loop.asyncio_loop  # type: ignore[union-attr]
    # Fetched in the background, because a result can be lost with its worker even on its way here.
    fetches = {
        asyncio.run_coroutine_threadsafe(client.gather(task, asynchronous=True), event_loop): part
        for task, part in tasks.items()
    }
    worker_last_seen = time.monotonic()
    while fetches:
        finished, _ = concurrent.futures.wait(
            fetches, _POLL_SECONDS, return_when=concurrent.futures.FIRST_COMPLETED
        )
        for fetch in finished:
            yield fetches.pop(fetch), fetch.result()
        if finished or _has_workers(client):
            worker_last_seen = time.monotonic()
        elif time.monotonic() - worker_last_seen > patience:
            raise InputError(
                worded(
                    "The Dask cluster has had no workers for {seconds:g} seconds. Start some with "
                    "`dask worker ADDRESS`. If they were running, their logs say why they stopped.",
                    seconds=patience,
                )
            )


def _rows_in_a_shard(rows: Matrix) -> int:
    bytes_for_a_cell = 8 if isinstance(rows, np.ndarray) else 12  # A sparse one has its place too.
    return max(1, SHARD_BYTES * rows.shape[0] // (bytes_for_a_cell * filled_cells(rows)))


def _queries_per_task(rows: Matrix, queries: Matrix) -> int:
    tasks = max(1, queries.shape[0] // WORTH_A_COPY)
    even_share = math.ceil(queries.shape[0] / tasks)
    quick_to_search = int(_MOST_STEPS // filled_cells(rows))
    return max(1, min(even_share, quick_to_search, _rows_in_a_shard(queries)))


def _search(
    client: Client,
    rows: Matrix,
    labels: Ints,
    queries: Matrix,
    p: float,
    ks: Sequence[int],
    weights: Sequence[str],
    classes: int,
    cosine: bool = False,
) -> Matrix:
    name = uuid.uuid4().hex
    build_index, vote = _version_checked(_build_index), _version_checked(_vote)
    count, votes = queries.shape[0], {}
    with _failures_explained(client):
        # Shards are tasks, not scattered data, so the scheduler can replay them if a worker dies.
        shards = [
            client.submit(copy.copy, rows[part], key=(f"kurves-rows-{name}", part.start))
            for part in threads.spans(rows.shape[0], _rows_in_a_shard(rows))
        ]
        index = client.submit(
            build_index, labels, p, cosine, ks[-1], *shards, key=f"kurves-index-{name}"
        )
        tasks = {}
        for part in threads.spans(count, _queries_per_task(rows, queries)):
            key = (f"kurves-votes-{name}", part.start)
            tasks[client.submit(vote, index, queries[part], ks, weights, classes, key=key)] = part
        try:
            for part, part_votes in _as_they_finish(client, tasks):
                votes[part.start] = part_votes
                progress.current().advance(part_votes.shape[0])
        finally:
            if client.status == "running":
                client.cancel([*tasks, index, *shards])
    return stacked([votes[start] for start in sorted(votes)])


def _check_present_workers(client: Client) -> None:
    """Refuse another version before the long work starts."""
    with _failures_explained(client):
        if not _has_workers(client):
            return
        for worker, outcome in client.run(_version_check(), on_error="return").items():
            if isinstance(outcome, ImportError):  # A worker that has just died is no obstacle.
                raise ImportError(worded("{error} (at {worker})", error=outcome, worker=worker))


@contextlib.contextmanager
def _connected(scheduler: str | None) -> Iterator[Client]:
    try:
        import distributed
    except ImportError:
        raise InputError(
            worded("A cluster needs Dask. Install kurves with its extra: kurves[dask].")
        ) from None
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            worded(
                "No Dask scheduler answers at {scheduler} ({error}). "
                "Check the address in {option}, and that `dask scheduler` runs there.",
                scheduler=scheduler,
                error=error,
                option=option("scheduler"),
            )
        ) from error
    try:
        yield client
    finally:
        with contextlib.suppress(OSError):  # A lost scheduler cannot confirm the close.
            client.close()


@contextlib.contextmanager
def searching(scheduler: str | None, client: Client | None) -> Iterator[Search]:
    """A search through `client`, or else at the address `scheduler`, or else on this machine."""
    if scheduler is None and client is None:
        yield search_here
        return
    with contextlib.ExitStack() as stack:
        if client is None:
            client = stack.enter_context(_connected(scheduler))
        _check_present_workers(client)
        yield functools.partial(_search, client)
