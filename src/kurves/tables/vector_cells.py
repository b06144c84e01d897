"""Arrow columns whose cells are vectors: lists of numbers or, if sparse, of places and values."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import scipy

from kurves.arrays import Array, Matrix
from kurves.matrices import tidy

_WIDTH, _IS_OPEN = b"kurves.width", b"kurves.open"


def _is_list(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    )


def holds_number_lists(kind: pa.DataType) -> bool:
    return _is_list(kind) and bool(
        pa.types.is_floating(kind.value_type) or pa.types.is_integer(kind.value_type)
    )


def holds_sparse_rows(kind: pa.DataType) -> bool:
    return _is_list(kind) and _WIDTH in (kind.value_field.metadata or {})


def holds_lists(kind: pa.DataType) -> bool:
    """Of either sort that can be vectors."""
    return holds_number_lists(kind) or holds_sparse_rows(kind)


def column_of_rows(rows: Matrix, is_open: bool = False) -> pa.ChunkedArray:
    """`is_open` says that sparse rows may have more columns, which are all zeros."""
    if isinstance(rows, np.ndarray):
        cells: Array = rows.astype(
            np.float32 if rows.dtype == np.float32 else np.float64, copy=False
        )
        return pa.chunked_array([pa.FixedSizeListArray.from_arrays(cells.ravel(), rows.shape[1])])
    rows = tidy(rows)
    entries = pa.StructArray.from_arrays([rows.indices, rows.data], ["place", "value"])
    metadata = {_WIDTH: str(rows.shape[1])} | ({_IS_OPEN: ""} if is_open else {})
    kind = pa.large_list(pa.field("entries", entries.type, metadata=metadata))
    return pa.chunked_array(
        [pa.LargeListArray.from_arrays(rows.indptr.astype(np.int64), entries, kind)]
    )


def lengths_of(column: pa.ChunkedArray) -> Array:
    return np.asarray(pc.list_value_length(column).fill_null(0).to_numpy())


def sparse_rows(column: pa.ChunkedArray, width_if_open: int = 0) -> Matrix:
    metadata, entries = column.type.value_field.metadata, pc.list_flatten(column)
    places, values = (pc.struct_field(entries, name).to_numpy() for name in ("place", "value"))
    starts, shape = np.append(0, lengths_of(column).cumsum()), (len(column), int(metadata[_WIDTH]))
    rows = tidy(scipy.sparse.csr_array((values, places, starts), shape))
    if width_if_open and _IS_OPEN in metadata:
        rows.resize((len(column), width_if_open))
    return rows
