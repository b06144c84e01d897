"""The one exception that bad input raises, and the parts of its messages."""

import functools
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib import resources

_in_a_command = ContextVar("in_a_command", default=False)
_language = ContextVar("language", default="en")


class InputError(ValueError):
    """Bad input. The message names the cause and a remedy; the command exits with 2.

    Examples
    --------
    >>> import kurves
    >>> try:
    ...     kurves.evaluate([0, 1, 1], [0.2, 0.6, 0.9], max_fpr=10)
    ... except kurves.InputError as error:
    ...     print(error)
    max_fpr=10 is not a share from 0 to 1. Give one such as 0.1.
    """


class DriftWarning(UserWarning):
    """The rows that are being scored differ from those that the model learned.

    Examples
    --------
    >>> import warnings
    >>> import kurves
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("error", kurves.DriftWarning)  # Inside, drift stops the job.
    """


@contextmanager
def in_a_command() -> Iterator[None]:
    """Inside this block, messages name the command's options and not Python's keywords."""
    token = _in_a_command.set(True)
    try:
        yield
    finally:
        _in_a_command.reset(token)


@contextmanager
def in_language(lang: str) -> Iterator[None]:
    """Inside this block, messages are in this language."""
    token = _language.set(lang)
    try:
        yield
    finally:
        _language.reset(token)


@functools.cache
def chinese() -> dict[str, str]:
    """The translation of each English template."""
    source = resources.files("kurves").joinpath("messages", "errors.zh.toml")
    return tomllib.loads(source.read_text(encoding="utf-8"))


def worded(template: str, /, **values: object) -> str:
    """A message, or a part of one, from its English template. Its braces take the values."""
    return (chinese()[template] if _language.get() == "zh" else template).format(**values)


def option(keyword: str, value: object = None) -> str:
    """An option as the user writes it: `--max-fpr 0.1` in a command, `max_fpr=0.1` in Python."""
    if not _in_a_command.get():
        return f"{keyword}=" if value is None else f"{keyword}={value!r}"
    flag = "--" + keyword.replace("_", "-")
    return flag if value is None or value is True else f"{flag} {value}"


def listing(values: Iterable[object], most: int = 12) -> str:
    """Quote values for a message, cutting a long list short."""
    quoted = [repr(str(value)[:60]) for value in values]
    rest = worded(" and {count:,} more", count=len(quoted) - most) if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
