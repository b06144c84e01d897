"""How kernels are compiled and cached.

Kernels never allocate: callers pass every buffer. That lets Numba's reference counting be
switched off, whose atomic operations on shared arrays would make threads wait for each other.

Nor do kernels check bounds, so each one documents its arrays as `name : type (shape)`. Arrays
are C-contiguous. "Output" marks what a kernel fills, and "Scratch" what it only works in.

Three habits are there for speed. An index wrapped in `np.uint64` spares Numba's test for negative
indices. Adding a comparison to a counter avoids a branch that the processor cannot predict. And
`a if a < b else b` stands for `min`, which Numba would compile as a function of its own.
"""

import contextlib
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar, cast

import numba
from numba.core import event

from kurves import progress
from kurves.kernels.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., object])

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_SOURCE_FILES = sorted(Path(__file__).parent.glob("*.py"))
_SOURCE_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCE_FILES))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    # Numba's cache misses edits to helpers in other files, so the name carries their checksum.
    function.__qualname__ += f"_{_SOURCE_CHECKSUM:08x}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with contextlib.suppress(RuntimeError):  # No folder is writable: compile in each process.
        compiled._cache = KernelCache(function)
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only kernels call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


class _Announcer(event.Listener):
    def on_start(self, _: event.Event) -> None:
        progress.current().compiling()

    def on_end(self, _: event.Event) -> None:
        """Only the start is news."""


event.register("numba:compile", _Announcer())
