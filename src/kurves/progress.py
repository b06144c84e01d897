"""Progress events. The library only emits them; the command listens."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path


class Listener:
    """Ignores every event. Methods may be called from any thread."""

    def stage(self, name: str, total: int) -> None:
        """A stage of `total` steps begins."""

    def advance(self, steps: int) -> None:
        """Some steps of the current stage are done."""

    def set_aside(self, names: list[str]) -> None:
        """An earlier run's files were moved out of the way."""

    def saved(self, model: Path | None) -> None:
        """A model's file was written or, for None, was held back by a gate."""

    def compiling(self) -> None:
        """A kernel is not in the disk cache and is being compiled."""


_SILENT = Listener()
_listener = ContextVar("listener", default=_SILENT)


def current() -> Listener:
    return _listener.get()


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
