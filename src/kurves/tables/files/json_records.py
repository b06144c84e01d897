"""JSON Lines, and JSON that holds a list of records.

Python's parser is used because Arrow's refuses a field whose type changes between records.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from kurves.errors import InputError, worded
from kurves.tables.files.request import Request
from kurves.tables.files.values import column_of, table_of
from kurves.tables.table import Table, check_width

# More than a bracket is asked for, because a header such as `[id],[age]` begins with one too.
_BETWEEN = r"(?:\s|(?:#|//|```)[^\r\n]*+)*+"  # Space, comments and Markdown fences.
_START = re.compile(_BETWEEN + r'(?:(\[\s*)*\{\s*["}]|\[\s*\[|\[\s*\]\s*\Z)')
_SPACE = re.compile(_BETWEEN)

Record = dict[str, object]


def is_json(text: str) -> bool:
    return _START.match(text) is not None


def _after_space(text: str, start: int) -> int:
    space = _SPACE.match(text, start)
    return space.end() if space else start


def _documents(text: str) -> Iterator[object]:
    """One for a JSON file, and one a line for JSON Lines."""
    decoder = json.JSONDecoder()
    place = _after_space(text, 0)
    while place < len(text):
        document, end = decoder.raw_decode(text, place)
        yield document
        place = _after_space(text, end)


def _as_records(value: object) -> list[Record] | None:
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return value
    return None


def _records(path: Path, documents: list[object]) -> list[Record]:
    content = documents[0] if len(documents) == 1 else documents
    records = _as_records(content)
    if isinstance(content, dict):
        # An export often wraps its records, as in {"count": 40, "data": [...]}.
        wrapped = list(filter(None, map(_as_records, content.values())))
        is_one_record = not any(isinstance(value, list | dict) for value in content.values())
        if len(wrapped) == 1:
            records = wrapped[0]
        elif is_one_record:
            records = [content]
    if records is None:
        raise InputError(
            worded(
                "{path} is JSON, but not one list of records. "
                'Write an object for each row, as pandas does with to_json(orient="records").',
                path=path,
            )
        )
    return records


def _fields(record: Record, prefix: str = "") -> Iterator[tuple[str, object]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _fields(value, f"{prefix}{name}.")
        elif isinstance(value, list):
            yield prefix + name, json.dumps(value, ensure_ascii=False)
        else:
            yield prefix + name, value


def read_json(request: Request, text: str, encoding: str) -> Table:
    path = request.path
    try:
        rows = [dict(_fields(record)) for record in _records(path, list(_documents(text)))]
    except json.JSONDecodeError as error:
        raise InputError(
            worded(
                "{path}, line {line}: this is not valid JSON ({error}). "
                "The file may be truncated: mend or remove that record.",
                path=path,
                line=error.lineno,
                error=error.msg,
            )
        ) from error
    except RecursionError as error:
        raise InputError(
            worded("{path} is nested too deeply. Give flatter records.", path=path)
        ) from error
    names = list(dict.fromkeys(name for row in rows for name in row))
    check_width(path, len(names))
    # A null in place of a nested object is a gap in that object's columns, and no column itself.
    parents = {name.rpartition(".")[0] for name in names if "." in name}
    only_null = {name for name in parents if all(row.get(name) is None for row in rows)}
    names = [name for name in names if name not in only_null]
    columns = [column_of([row.get(name) for row in rows]) for name in names]
    return table_of(path, names, columns, encoding)
