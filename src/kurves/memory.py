"""Refuse a job that cannot fit in memory, and explain one that runs out of it."""

import ctypes
import errno
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from kurves.errors import InputError, option, worded

_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUP_ROOT = Path("/sys/fs/cgroup")
# How Python, Arrow and the dynamic loader word a refusal that is not a MemoryError.
_NO_THREAD = ("can't start new thread", "Failed to launch worker thread")
_NO_ROOM_FOR_LIBRARY = "failed to map segment from shared object"
_M_ARENA_MAX = -8  # From glibc's malloc.h.
_MALLOC_ARENAS = 2  # Each reserves 64 MB, and by default there may be eight for each core.


class _Limit(NamedTuple):
    size: int
    source: str

    def __str__(self) -> str:
        return f"{self.source} {_amount(self.size)}"


def _amount(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


def _cgroup_limit_files() -> Iterator[Path]:
    """The files that may limit this process: those of its control group and every group above."""
    try:
        memberships = _CGROUP_MEMBERSHIP.read_text(errors="replace").splitlines()
    except OSError:  # Not Linux.
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers:  # Version 2 has one tree for all controllers.
            root, name = _CGROUP_ROOT, "memory.max"
        elif "memory" in controllers.split(","):
            root, name = _CGROUP_ROOT / "memory", "memory.limit_in_bytes"
        else:
            continue
        group = PurePosixPath(path.lstrip("/"))
        for folder in (group, *group.parents):
            yield root / folder / name


def _address_space_limit() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    size, _ = resource.getrlimit(resource.RLIMIT_AS)
    return None if size == resource.RLIM_INFINITY else size


def _limits() -> Iterator[_Limit]:
    import psutil  # Not at the top, as even `kurves --help` loads this module.

    yield _Limit(size=psutil.virtual_memory().total, source=worded("this machine has"))
    for file in _cgroup_limit_files():
        with suppress(OSError, ValueError):  # The file is absent, or says "max".
            yield _Limit(size=int(file.read_text()), source=worded("this container allows"))
    address_space = _address_space_limit()
    if address_space is not None:
        yield _Limit(size=address_space, source=worded("`ulimit -v` allows"))


def _tightest_limit() -> _Limit:
    return min(_limits(), key=lambda limit: limit.size)


def spare_address_space() -> None:
    """Under `ulimit -v`, keep libraries from reserving address space that they never fill.

    This changes the whole process, so it is for the command alone, before NumPy and Arrow load.
    """
    if _address_space_limit() is None:
        return
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # Its default reserves 1 GB.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # About 80 MB for each further core.
    if platform.libc_ver()[0] == "glibc" and "MALLOC_ARENA_MAX" not in os.environ:
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, _MALLOC_ARENAS)


def require(needed_bytes: float, job: str) -> None:
    """Raise InputError if `job`, the already worded subject of the message, cannot fit."""
    limit = _tightest_limit()
    if needed_bytes > limit.size:
        raise InputError(
            worded(
                "{job} would need about {amount} of memory, and {limit}. "
                "Use fewer rows, columns or classes.",
                job=job,
                amount=_amount(needed_bytes),
                limit=limit,
            )
        )


def _is_out_of_memory(error: Exception) -> bool:
    if isinstance(error, MemoryError):  # NumPy's and Arrow's errors are of this class too.
        return True
    if isinstance(error, OSError) and error.errno == errno.ENOMEM:
        return True
    return isinstance(error, ImportError | OSError) and _NO_ROOM_FOR_LIBRARY in str(error)


@contextmanager
def explained() -> Iterator[None]:
    """Turn a refusal of memory, or of a new thread, into an InputError. Also a decorator."""
    limit = _tightest_limit()  # Read now, while there is memory to read it with.
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if _is_out_of_memory(error):
            raise InputError(
                worded(
                    "The job ran out of memory: {limit}. "
                    "Use fewer rows, columns or classes, or give it more memory.",
                    limit=limit,
                )
            ) from error
        if any(wording in str(error) for wording in _NO_THREAD):
            raise InputError(
                worded(
                    "The system refused to start a thread, for want of memory ({limit}) or "
                    "through a limit on processes. Raise that limit, or use {option}.",
                    limit=limit,
                    option=option("jobs", 1),
                )
            ) from error
        raise
