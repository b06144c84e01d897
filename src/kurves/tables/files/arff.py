"""Weka's ARFF, and KEEL's dialect of it.

liac-arff parses the rows. It knows neither dates nor KEEL's ranges and directives, so it is given
a header in which each attribute is declared in its plainest form.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from kurves.errors import InputError, worded
from kurves.labels import bare
from kurves.tables.files.request import Request
from kurves.tables.files.values import column_of, table_of
from kurves.tables.table import Table, check_width

_START = re.compile(r"(?:\s*+%[^\r\n]*+)*+\s*+@(?:relation|attribute)\s", re.IGNORECASE)
_ATTRIBUTE = re.compile(
    r"""@attribute\s+(?P<name>'(?:\\.|[^'\\])*'|"[^"]*"|[^\s{]+)\s*
    (?: (?P<levels>\{.*\})
      | (?P<number>numeric|real|integer)
      | date\s*(?P<date_format>'[^']*'|"[^"]*"|[^\s%]*)
      | string )""",
    re.IGNORECASE | re.VERBOSE,
)
_JAVA_DATE_FIELDS = {
    "yyyy": "%Y",
    "yy": "%y",
    "MM": "%m",
    "dd": "%d",
    "HH": "%H",
    "mm": "%M",
    "ss": "%S",
    "'": "",
}
_KEEL_GAP = "<null>"


@dataclass(frozen=True)
class _Attribute:
    name: str
    is_number: bool
    levels: str | None
    date_format: str | None

    def declared_type(self, sparse: bool) -> str:
        if self.is_number:
            return "numeric"
        # Only a sparse row needs the levels: a value that it omits is the first of them.
        return self.levels if sparse and self.levels else "string"


def is_arff(text: str) -> bool:
    return _START.match(text) is not None


def _read_header(path: Path, lines: Sequence[str]) -> tuple[list[_Attribute], int]:
    """The attributes, and the number of lines before the first row."""
    attributes: list[_Attribute] = []
    for number, line in enumerate(lines, 1):
        if line.lower().startswith("@data") and attributes:
            return attributes, number
        if not line.lower().startswith("@attribute"):
            continue
        match = _ATTRIBUTE.match(line)
        if not match:
            raise InputError(
                worded(
                    "{path}, line {line}: {text!r} cannot be read. "
                    "Declare the attribute as numeric, string, date or a list of levels.",
                    path=path,
                    line=number,
                    text=line[:60],
                )
            )
        attribute = _Attribute(
            name=bare(match["name"]).replace("\\'", "'"),
            is_number=match["number"] is not None,
            levels=match["levels"],
            date_format=match["date_format"],
        )
        attributes.append(attribute)
    raise InputError(
        worded("{path} lacks its @attribute or @data lines. Save or copy it again.", path=path)
    )


def _as_dates(texts: pa.ChunkedArray, java_format: str) -> pa.ChunkedArray:
    """With a format that Arrow cannot follow, the dates are left to be read as any text is."""
    fields = "|".join(_JAVA_DATE_FIELDS)
    pattern = re.sub(fields, lambda field: _JAVA_DATE_FIELDS[field[0]], bare(java_format))
    try:
        return pc.strptime(texts, pattern, "s")
    except pa.ArrowInvalid:
        return texts


def _column(attribute: _Attribute, values: Sequence[object]) -> pa.ChunkedArray:
    if attribute.is_number:
        return column_of(values)
    texts = pa.chunked_array([values], pa.string())
    if attribute.levels:
        return texts.dictionary_encode()  # Categories, even if the levels are numbers.
    return _as_dates(texts, attribute.date_format) if attribute.date_format else texts


def read_arff(request: Request, text: str, encoding: str) -> Table:
    import arff

    path = request.path
    lines = [line.strip() for line in re.split(r"\r\n?|\n", text)]
    attributes, header_lines = _read_header(path, lines)
    check_width(path, len(attributes))
    body = [line.replace(_KEEL_GAP, "?") for line in lines[header_lines:]]
    sparse = any(line.startswith("{") for line in body)
    declarations = [
        f"@attribute a{position} {attribute.declared_type(sparse)}"
        for position, attribute in enumerate(attributes)
    ]
    header = ["@relation table", *declarations, "@data"]
    try:
        rows = arff.load([*header, *body])["data"]
    except arff.ArffException as error:
        number = max(1, error.line - len(header) + header_lines)
        raise InputError(
            worded(
                "{path}, line {line}: {text!r} does not fit the {count} attributes that are "
                "declared. Mend or remove that line.",
                path=path,
                line=number,
                text=lines[number - 1][:60],
                count=len(attributes),
            )
        ) from error
    except ValueError as error:
        raise InputError(
            worded(
                "{path} cannot be read as ARFF ({error}). Mend that value.", path=path, error=error
            )
        ) from error
    columns = [
        _column(attribute, [row[position] for row in rows])
        for position, attribute in enumerate(attributes)
    ]
    return table_of(path, [attribute.name for attribute in attributes], columns, encoding)
