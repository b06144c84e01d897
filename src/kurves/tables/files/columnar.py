"""Parquet, Feather and Arrow streams."""

from collections.abc import Iterator

import pyarrow as pa

from kurves.errors import InputError, worded
from kurves.tables import frames
from kurves.tables.files.request import Request
from kurves.tables.table import Table

# A header may begin with the same letters, but then no control character follows them.
PARQUET = rb"PAR1[^\s -~]"
FEATHER = rb"ARROW1\x00|FEA1[^\s -~]"
ARROW_STREAM = rb"\xff\xff\xff\xff"
_CELLS_IN_A_PART = 1 << 21
_BUFFERED_BYTES = 1 << 16  # For each column. Unbuffered, its whole row group is read at once.


def read_parquet(request: Request, file: pa.NativeFile) -> Table:
    """Columns are read when asked for, so that a wide file costs only what is used."""
    import pyarrow.parquet

    # Opened once, because opening takes time in proportion to the number of columns.
    parquet = pyarrow.parquet.ParquetFile(file, pre_buffer=False)
    schema = parquet.schema_arrow

    def fetch(position: int) -> pa.ChunkedArray:
        try:
            return parquet.reader.read_column(position)  # By position, as names can repeat.
        except MemoryError:
            raise
        except (OSError, pa.ArrowException) as error:
            raise InputError(
                worded(
                    "{path} is damaged in column {column!r} ({error}). Save or copy it again.",
                    path=request.path,
                    column=schema.field(position).name,
                    error=error,
                )
            ) from error

    return frames.of_schema(schema, parquet.metadata.num_rows, fetch, request.path)


def _cells_in_a_row(metadata: "pa.parquet.FileMetaData") -> int:
    """Each number of a list counts."""
    if not metadata.num_row_groups:
        return 1
    first = metadata.row_group(0)
    cells = sum(first.column(place).num_values for place in range(first.num_columns))
    return max(1, int(cells // max(1, first.num_rows)))


def read_parquet_parts(request: Request, file: pa.NativeFile) -> tuple[int, Iterator[Table]]:
    """The number of rows, and the rows in parts."""
    import pyarrow.parquet

    parquet = pyarrow.parquet.ParquetFile(file, pre_buffer=False, buffer_size=_BUFFERED_BYTES)
    schema, rows = parquet.schema_arrow, parquet.metadata.num_rows
    rows_at_once = _CELLS_IN_A_PART // _cells_in_a_row(parquet.metadata) + 1
    if rows <= rows_at_once:
        return rows, iter([read_parquet(request, file)])

    def parts() -> Iterator[Table]:
        start = 0
        # One row group at a time, or Arrow would keep all that it has read.
        for group in range(parquet.num_row_groups):
            for batch in parquet.iter_batches(rows_at_once, [group]):
                fetch = pa.Table.from_batches([batch]).column
                span = slice(start, start + len(batch))
                yield frames.of_schema(schema, rows, fetch, request.path, span)
                start = span.stop

    return rows, parts()


def read_feather(request: Request, file: pa.NativeFile) -> Table:
    import pyarrow.feather

    try:
        frame = pyarrow.feather.read_table(file)
    except TypeError as error:  # pandas writes the result of cut(), but cannot read it back.
        raise pa.ArrowNotImplementedError(worded("such as categories of intervals")) from error
    return frames.of_arrow(frame, request.path)


def read_arrow_stream(request: Request, file: pa.NativeFile) -> Table:
    return frames.of_arrow(pa.ipc.open_stream(file).read_all(), request.path)
