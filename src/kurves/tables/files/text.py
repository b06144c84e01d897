"""From bytes to text."""

import re

import chardet

from kurves.errors import InputError, option, worded
from kurves.tables.files.request import Request, unknown_format

# A table has too few words to tell all the world's encodings apart.
_ENCODINGS = (
    "ascii",
    "utf-8",
    "utf-8-sig",
    "utf-16",
    "utf-16-le",
    "utf-16-be",
    "gb18030",
    "cp1252",
)
_BYTE_ORDER_MARK = "\ufeff"
_DOS_END_OF_FILE = "\x1a"
_SAMPLED_BYTES = 1 << 18  # The encoding is guessed from one block of this size.


def _distinct_cells(data: bytes) -> bytes:
    """chardet expects prose, and takes a column of the same two Chinese words for noise."""
    starts = range(0, len(data), _SAMPLED_BYTES)
    blocks = (data[start : start + _SAMPLED_BYTES] for start in starts)
    block = next((block for block in blocks if not block.isascii()), data[:_SAMPLED_BYTES])
    return b",".join(dict.fromkeys(re.split(rb"[,;\t\n]", block)))


def encoding_of(request: Request, data: bytes) -> str:
    encoding = (
        request.encoding
        or chardet.detect(
            _distinct_cells(data),
            max_bytes=_SAMPLED_BYTES,
            include_encodings=_ENCODINGS,
            compat_names=False,
        )["encoding"]
    )
    if encoding is None:
        raise unknown_format(request.path)
    try:
        "".encode(encoding)
    except LookupError as error:
        raise undecodable(request, encoding, error) from error
    # ASCII is also UTF-8, which the summary does not remark on.
    return "utf-8" if encoding == "ascii" and not request.encoding else encoding


def undecodable(request: Request, encoding: str, error: Exception) -> InputError:
    return InputError(
        worded(
            "{path} cannot be read as {encoding} text ({error}). "
            "Check that it is whole, and name its encoding with {option}.",
            path=request.path,
            encoding=encoding,
            error=error,
            option=option("encoding"),
        )
    )


def checked_text(request: Request, text: str) -> str:
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise unknown_format(request.path, worded(": line {line} holds a NUL character", line=line))
    return text.lstrip(_BYTE_ORDER_MARK).rstrip(_DOS_END_OF_FILE)


def decode(request: Request, data: bytes) -> tuple[str, str]:
    """The text, and the name of its encoding."""
    encoding = encoding_of(request, data)
    try:
        return checked_text(request, data.decode(encoding)), encoding
    except UnicodeError as error:
        raise undecodable(request, encoding, error) from error
