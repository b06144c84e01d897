"""What the reader of every format is given, and how it fails."""

import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pyarrow as pa

from kurves.errors import InputError, worded
from kurves.tables.table import Table

SheetOption = Literal["sheet", "test_sheet", "predict_sheet"]


@dataclass(frozen=True, kw_only=True)
class Request:
    """A file, and what the user has said about it.

    `wanted` are names that the table should have. `sheet_option` is the keyword that sets `sheet`.
    `besides` is the training table, when this is a second one. Its sheet is not chosen again,
    except with `or_same` where the workbook offers no other.
    """

    path: Path
    wanted: Collection[str]
    encoding: str | None
    sheet: str | None
    sheet_option: SheetOption
    besides: Table | None
    or_same: bool


def unknown_format(path: Path, detail: str = "") -> InputError:
    return InputError(
        worded(
            "{path} is not a table in a format that kurves reads{detail}. Save it as CSV or other "
            "delimited text, Parquet, Feather, Excel (.xlsx, .xls), OpenDocument (.ods), JSON "
            "Lines, JSON records, ARFF, KEEL, LIBSVM, NumPy (.npy, .npz), SPSS or Stata, or as a "
            ".gz or .zip of one of these.",
            path=path,
            detail=detail,
        )
    )


@contextmanager
def failures_explained(path: Path) -> Iterator[None]:
    if not path.exists():
        raise InputError(worded("There is no such file: {path}. Check the path.", path=path))
    if path.is_dir():
        raise InputError(worded("{path} is a folder. Give a file.", path=path))
    try:
        yield
    except pa.ArrowNotImplementedError as error:
        raise InputError(
            worded(
                "{path} holds a type that Arrow cannot read ({error}). "
                "Save that column as text or as ordinary numbers.",
                path=path,
                error=error,
            )
        ) from error
    except MemoryError:  # Arrow's is also an ArrowException, and says nothing of the file.
        raise
    except (OSError, EOFError, pa.ArrowException, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            worded(
                "{path} cannot be read, and may be truncated or damaged ({error}). "
                "Save or copy it again.",
                path=path,
                error=error,
            )
        ) from error
