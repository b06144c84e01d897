"""SPSS and Stata, through the optional pyreadstat."""

import io
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Literal

import pyarrow as pa

from kurves.errors import InputError, option, worded
from kurves.tables.files.request import Request
from kurves.tables.files.values import column_of, table_of
from kurves.tables.table import Table

SPSS = rb"\$FL[23]"
# Before Stata 13, a file began with its format's number, its byte order and a 1.
STATA = rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01"


def _column(values: Sequence[object], labels: Mapping[float, str]) -> pa.ChunkedArray:
    """Labels replace codes only if each has one. A measurement may label just its extremes."""
    column = column_of(values)
    codes = column.drop_null().unique().to_pylist() if labels else []
    if codes and all(code in labels or code == "" for code in codes):
        return column_of([labels.get(code) for code in column.to_pylist()])
    return column


def _read(request: Request, file: pa.NativeFile, program: Literal["SPSS", "Stata"]) -> Table:
    if not find_spec("pyreadstat"):
        raise InputError(
            worded(
                "{path} comes from {program}, and reading it needs pyreadstat. "
                "Install kurves with its extra, kurves[stats], or save the table as CSV.",
                path=request.path,
                program=program,
            )
        )
    import pyreadstat

    reader = pyreadstat.read_sav if program == "SPSS" else pyreadstat.read_dta
    try:
        # Without user_missing, codes that the file declares as missing arrive as gaps.
        data, metadata = reader(
            io.BytesIO(file.read()),
            encoding=request.encoding,
            user_missing=False,
            output_format="dict",
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError) as error:
        raise InputError(
            worded(
                "{path} cannot be read as a file of {program} ({error}). "
                "Save it again, or name its encoding with {option}.",
                path=request.path,
                program=program,
                error=error,
                option=option("encoding"),
            )
        ) from error
    labels = metadata.variable_value_labels
    columns = [_column(values, labels.get(name, {})) for name, values in data.items()]
    return table_of(request.path, list(data), columns)


def read_spss(request: Request, file: pa.NativeFile) -> Table:
    return _read(request, file, "SPSS")


def read_stata(request: Request, file: pa.NativeFile) -> Table:
    return _read(request, file, "Stata")
