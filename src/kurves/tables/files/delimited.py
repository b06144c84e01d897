"""Delimited text."""

import csv
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from kurves.errors import InputError, worded
from kurves.tables.files.header import filled, is_quantity
from kurves.tables.files.layout import (
    SAMPLED_ROWS,
    Layout,
    find_layout,
    to_table,
    used_columns,
    usual_width,
    without_empty_rows,
)
from kurves.tables.files.request import Request
from kurves.tables.table import Reading, Table, check_width

_SEPARATORS = "\t;|,，"  # In order of preference: a comma can also be a decimal mark.
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
# A quoted cell is taken for swallowed rows if this share of its lines look like rows. Without
# numbers to go by, it must also have more lines than an address does.
_ROW_LIKE_SHARE = 0.8
_FEWEST_LINES_OF_WORDS = 6
_SAMPLED_CHARACTERS = 1 << 22  # The sampled rows are sought in this much of the text.
_PEEKED_CHARACTERS = 1 << 16  # A separator that this much of the text lacks is not tried.
_CLEAR_AGREEMENT = 0.5  # If this share of the rows split alike, spaces are not considered.
_BLOCK_BYTES = 1 << 24  # Arrow parses in blocks, and refuses a row that is longer than one.

Record = tuple[int, list[str]]


def _records(
    path: Path, text: str, separator: str, strict: bool = True, first_line: int = 1
) -> Iterator[Record]:
    """Each row that is not empty, with the number of the line on which it starts."""
    lines = (match.group() for match in _LINE.finditer(text))
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = first_line
    try:
        for row in reader:
            if any(map(str.strip, row)):
                yield line, row
            line = reader.line_num + first_line
    except csv.Error as error:
        if strict:
            raise InputError(
                worded(
                    "{path}, line {line}: a quote is not closed properly ({error}). "
                    "The file may be truncated; close or remove the quote.",
                    path=path,
                    line=line,
                    error=error,
                )
            ) from error


def _sample(path: Path, text: str, separator: str) -> list[Record]:
    records = _records(path, text[:_SAMPLED_CHARACTERS], separator, strict=False)
    return list(itertools.islice(records, SAMPLED_ROWS))


def _find_separator(path: Path, text: str) -> str:
    def agreement(separator: str) -> float:
        rows = [row for _, row in _sample(path, text, separator)]
        split = [row for row in rows if len(row) > 1]
        return usual_width(split)[1] / len(rows) if split else 0

    start = text[:_PEEKED_CHARACTERS]
    best = max(_SEPARATORS, key=lambda separator: agreement(separator) if separator in start else 0)
    best_agreement = agreement(best)
    if best_agreement >= _CLEAR_AGREEMENT or best_agreement >= agreement(" "):
        return best
    return " "


def _read_quickly(body: str, separator: str, width: int) -> list[pa.ChunkedArray] | None:
    """Arrow's parser, or None for anything that it would misread or could not explain."""
    quoted = '"' in body
    has_odd_quotes = quoted and (body.count('"') % 2 == 1 or f'{separator} "' in body)
    if separator in " ，" or has_odd_quotes:
        return None
    names = [str(position) for position in range(width)]
    try:
        columns: list[pa.ChunkedArray] = pyarrow.csv.read_csv(
            pa.BufferReader(body.encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=_BLOCK_BYTES),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values=quoted),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None
    if not quoted:
        return columns
    line_breaks = body.rstrip().count("\n" if "\n" in body else "\r")
    cells_span_lines = len(columns[0]) <= line_breaks  # Perhaps through stray quotes.
    return None if cells_span_lines else columns


def _refuse_swallowed_rows(path: Path, record: Record, separator: str, width: int) -> None:
    """Two stray quotes make one valid cell of all the rows between them."""
    first_line, cells = record
    joined = separator.join(cells)
    if width == 1 or ("\n" not in joined and "\r" not in joined):
        return
    lines = [line for line in _LINE.findall(joined) if line.strip()]
    split_lines = [line.split(None if separator == " " else separator) for line in lines]
    rows = [row for row in split_lines if len(row) == width]
    enough = _ROW_LIKE_SHARE * len(lines)
    if len(rows) < max(enough, 2):
        return
    columns = zip(*rows, strict=True)
    has_numbers = any(sum(map(is_quantity, column)) >= enough for column in columns)
    if has_numbers or len(rows) >= _FEWEST_LINES_OF_WORDS:
        raise InputError(
            worded(
                "{path}, line {line}: a quote opens here and makes one cell of {count:,} lines "
                "that look like rows. Remove the stray quotes, or close this one on its line.",
                path=path,
                line=first_line,
                count=len(lines),
            )
        )


def _read_carefully(
    path: Path, text: str, separator: str, layout: Layout, first_line: int
) -> list[pa.ChunkedArray]:
    rows = []
    for line, row in _records(path, text, separator, first_line=first_line):
        _refuse_swallowed_rows(path, (line, row), separator, layout.width)
        if len(row) < layout.width or filled(row[layout.width :]):
            raise InputError(
                worded(
                    "{path}, line {line}: found {count} fields where the table has {width} "
                    "({text!r}). The row is ragged or truncated: mend or remove it.",
                    path=path,
                    line=line,
                    count=len(row),
                    width=layout.width,
                    text=separator.join(row)[:60],
                )
            )
        rows.append(row[: layout.width])
    return [pa.chunked_array([column], pa.string()) for column in zip(*rows, strict=True)]


def read_parts(request: Request, text: str, more: Iterable[str], encoding: str) -> Iterator[Table]:
    """A table for the `text` that has the header, and one for each further piece of whole rows."""
    path = request.path
    separator = _find_separator(path, text)
    sample = _sample(path, text, separator)
    if not sample:
        raise InputError(worded("{path} is empty. Give a table with rows.", path=path))
    check_width(path, len(sample[-1][1]))
    layout = find_layout([row for _, row in sample], request.wanted)
    for record in sample[: layout.start]:
        _refuse_swallowed_rows(path, record, separator, layout.width)
    if layout.start == len(sample):
        raise InputError(worded("{path} is empty: it has a header but no data rows.", path=path))
    first_line = sample[layout.start][0]
    body_lines = itertools.islice(_LINE.finditer(text), first_line - 1, None)
    reading, used = Reading(separator=separator, encoding=encoding), None
    for body in itertools.chain([text[next(body_lines).start() :]], more):
        columns = _read_quickly(body, separator, layout.width) or _read_carefully(
            path, body, separator, layout, first_line
        )
        if used is None:
            used = used_columns(layout, columns)
        elif not columns or not len(without_empty_rows(columns)[0]):
            continue
        elif late := set(used_columns(layout, columns)) - set(used):
            raise InputError(
                worded(
                    "{path}: column {position} has no name and is empty up to line {line}, but "
                    "filled later. Name it, or remove it.",
                    path=path,
                    position=min(late) + 1,
                    line=first_line,
                )
            )
        yield to_table(path, layout, columns, reading, used)
        first_line += body.count("\n") or body.count("\r")
