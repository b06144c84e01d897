"""A long file as a series of tables, so that it never has to fit in memory."""

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, TextIO

import pyarrow as pa

from kurves.tables.files import (
    SIGNATURE_BYTES,
    archives,
    columnar,
    delimited,
    is_binary,
    read_file,
    text_format,
)
from kurves.tables.files.request import Request, failures_explained
from kurves.tables.files.text import checked_text, encoding_of, undecodable
from kurves.tables.table import Table

PART_BYTES = 1 << 24
_MOST_LINES_OF_A_CELL = 10_000
_USUAL_COMPRESSION = 4


class Parts(NamedTuple):
    rows: int  # In all. For text it is an estimate, which only a progress bar needs.
    tables: Iterator[Table]


def _unpacked(request: Request) -> pa.NativeFile:
    file = pa.OSFile(str(request.path))
    codec = archives.codec_of(file.read(SIGNATURE_BYTES))
    file.seek(0)
    return pa.CompressedInputStream(file, codec) if codec else file


def _encoding(request: Request) -> str:
    """That of the first block that is more than ASCII."""
    with _unpacked(request) as file:
        first = block = file.read(PART_BYTES)
        while block and block.isascii():
            block = file.read(PART_BYTES)
    return encoding_of(request, block or first)


def _whole_rows(request: Request, stream: TextIO) -> Iterator[str]:
    """Pieces of text that end where a line does, and not inside quotes."""
    try:
        while text := stream.read(PART_BYTES):
            lines = [text, stream.readline()]
            quotes = text.count('"') + lines[-1].count('"')
            while quotes % 2 and lines[-1] and len(lines) < _MOST_LINES_OF_A_CELL:
                lines.append(stream.readline())
                quotes += lines[-1].count('"')
            yield checked_text(request, "".join(lines))
    except UnicodeError as error:
        raise undecodable(request, stream.encoding, error) from error


def _text_tables(request: Request, encoding: str) -> Iterator[Table]:
    with io.TextIOWrapper(_unpacked(request), encoding, newline="") as stream:
        pieces = _whole_rows(request, stream)
        first = next(pieces)
        if text_format(first) != "delimited":
            yield read_file(request)
            return
        yield from delimited.read_parts(request, first, pieces, encoding)


def _numbered(request: Request, tables: Iterator[Table]) -> Iterator[Table]:
    rows_before = 0
    with failures_explained(request.path):
        for table in tables:
            yield replace(table, rows_before=rows_before)
            rows_before += table.rows


def read_parts(request: Request) -> Parts:
    """Parquet and delimited text come in parts; other formats, and short files, whole."""
    with failures_explained(request.path), _unpacked(request) as file:
        start, is_packed = file.read(PART_BYTES), not file.seekable()
        if re.match(columnar.PARQUET, start) and not is_packed:
            rows, tables = columnar.read_parquet_parts(request, pa.OSFile(str(request.path)))
            return Parts(rows, _numbered(request, tables))
        if len(start) < PART_BYTES or is_binary(start):
            table = read_file(request)
            return Parts(table.rows, iter([table]))
        size = request.path.stat().st_size * (_USUAL_COMPRESSION if is_packed else 1)
        rows = start.count(b"\n") * size // len(start)
        return Parts(rows, _numbered(request, _text_tables(request, _encoding(request))))
