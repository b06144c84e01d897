"""Numba's disk cache, with checksums: a damaged file is a miss, and the next save replaces it.

Catching errors while loading would not do, because damaged machine code loads and then crashes.
"""

import contextlib
import io
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path

from numba.core import caching

_CHECKSUM_BYTES = 4


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(_CHECKSUM_BYTES)


def _is_intact(path: str) -> bool:
    try:
        stored = Path(path).read_bytes()
    except OSError:
        return False
    content, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
    return len(content) > 0 and checksum == _checksum(content)


class _CheckedFiles(caching.IndexDataCacheFile):
    """A kernel's index (.nbi) and code (.nbc). Each ends in a checksum, which pickle ignores."""

    def save(self, key: object, code: object) -> None:
        # A rebuilt index reuses file names, so each file says which signature it was built for.
        super().save(key, (key, code))

    def load(self, key: object) -> object:
        entry = super().load(key)
        if entry is None:
            return None
        stored_key, code = entry
        return code if stored_key == key else None

    def _load_index(self) -> dict[object, str]:
        return super()._load_index() if _is_intact(self._index_path) else {}

    def _load_data(self, name: str) -> object:
        return super()._load_data(name) if _is_intact(self._data_path(name)) else None

    @contextlib.contextmanager
    def _open_for_write(self, path: str) -> Iterator[io.BytesIO]:
        buffer = io.BytesIO()
        yield buffer
        content = buffer.getvalue()
        with super()._open_for_write(path) as file:
            file.write(content + _checksum(content))


class KernelCache(caching.FunctionCache):
    """The cache of one kernel. Creating it raises RuntimeError if no folder is writable."""

    def __init__(self, function: Callable[..., object]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(
            cache_path=self.cache_path,
            filename_base=self._impl.filename_base,
            source_stamp=self._impl.locator.get_source_stamp(),
        )

    def load_overload(self, signature: object, context: object) -> object:
        """Numba would first load its whole compiler, which takes a fifth of a small job.

        Kernels do not use its runtime, so they need none of that, and a miss loads it anyway.
        """
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)
        return None

    def save_overload(self, signature: object, compiled: object) -> None:
        with contextlib.suppress(OSError):  # A full disk should cost a compilation, not the run.
            super().save_overload(signature, compiled)
