"""Names for the types of arrays, and of the tables, columns and labels that users pass."""

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, Union

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa
    from scipy.sparse import csr_array

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]
# Rows, dense or sparse. SciPy's part is not imported, as it is slow to load.
Matrix: TypeAlias = Union[Array, "csr_array"]


class SupportsArray(Protocol):
    """What NumPy turns into an array: an array, or a series or frame of pandas, Polars or Arrow."""

    def __array__(self) -> Array: ...


class SupportsArrowStream(Protocol):
    """What hands its rows to Arrow, such as an Arrow table or the result of a DuckDB query."""

    def __arrow_c_stream__(self) -> object: ...


class SparseMatrix(Protocol):
    """A sparse matrix or array of SciPy."""

    def tocsr(self) -> object: ...


class SupportsCollect(Protocol):
    """A query that gives a table when it is run: a lazy frame of Polars."""

    def collect(self) -> object: ...


# The name of a class, as it is written in the target column.
Label: TypeAlias = str | int | float | bool

# One value for each row: a series, an array or a list.
ColumnLike: TypeAlias = SupportsArray | Sequence[object]

# A path, a pandas, Polars or Arrow table, a mapping from names to columns, or a matrix.
TableLike: TypeAlias = (
    str
    | os.PathLike[str]
    | SupportsArray
    | SupportsArrowStream
    | SupportsCollect
    | SparseMatrix
    | Mapping[str, ColumnLike]
    | Sequence[ColumnLike]
)

# A table in the library that the user works with. Its names are quoted to import none of them.
Frame: TypeAlias = Union["pd.DataFrame", "pl.DataFrame", "pa.Table"]
