"""NumPy's .npy and .npz, and the .npz of a SciPy sparse matrix. Nothing is unpickled."""

import io
import math
import zipfile
from functools import partial
from tokenize import TokenError
from typing import IO

import numpy as np
import pyarrow as pa
import scipy

from kurves.arrays import Array, Matrix
from kurves.errors import InputError, worded
from kurves.matrices import dense, tidy
from kurves.tables.arrow_types import ordinary
from kurves.tables.embeddings import SPARSE_NAME, loaders_of
from kurves.tables.files.archives import read_bounded
from kurves.tables.files.request import Request
from kurves.tables.table import Loader, Table, check_width, column_names, of_loaders
from kurves.tables.vector_cells import column_of_rows

NPY = rb"\x93NUMPY"
_SUFFIX = ".npy"
_OF_SCIPY = {"format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets"}


def _unreadable(request: Request, error: Exception) -> InputError:
    return InputError(
        worded(
            "{path} cannot be read as arrays of numbers or text ({error}). kurves never unpickles "
            "objects, as that can run code: save labels with .astype(str), and vectors as one "
            "2-D array.",
            path=request.path,
            error=str(error)[:200],
        )
    )


def _array(request: Request, file: IO[bytes]) -> Array:
    """Cases of more than one dimension, such as images, are made flat."""
    try:
        array: Array = np.lib.format.read_array(file, allow_pickle=False)
    except (ValueError, SyntaxError, TokenError, TypeError, OverflowError) as error:
        raise _unreadable(request, error) from error
    array = array.astype(array.dtype.newbyteorder("="), copy=False)
    return array.reshape(len(array), math.prod(array.shape[1:])) if array.ndim > 2 else array


def _column(cells: Array) -> pa.ChunkedArray:
    if cells.ndim == 2:
        return column_of_rows(cells)
    return ordinary(pa.chunked_array([pa.array(cells, from_pandas=True)]))


def _loaders(request: Request, name: str, array: Matrix) -> dict[str, Loader]:
    if array.dtype.names:
        columns = {field: _column(array[field]) for field in array.dtype.names}
    elif array.ndim == 1 or array.shape[1] == 1:
        columns = {name: _column(dense(array).ravel())}
    elif array.dtype.kind in "fiub":
        return loaders_of(array, name, name, request.wanted)
    else:
        check_width(request.path, array.shape[1])
        columns = {f"{name} {place}": _column(cells) for place, cells in enumerate(array.T, 1)}
    return {key: partial(columns.__getitem__, key) for key in columns}


def read_npy(request: Request, file: pa.NativeFile) -> Table:
    """It is read as the same array is in memory."""
    array = np.atleast_1d(_array(request, file))
    if array.dtype.names:
        return of_loaders(_loaders(request, "", array), len(array), request.path)
    array = array.reshape(len(array), math.prod(array.shape[1:]))
    check_width(request.path, array.shape[1])
    columns = [_column(cells) for cells in array.T]
    names = column_names([""] * len(columns))
    return Table(names, len(array), columns.__getitem__, request.path, has_header=False)


def is_npz(archive: zipfile.ZipFile) -> bool:
    names = archive.namelist()
    return bool(names) and all(name.endswith(_SUFFIX) for name in names)


def _with_the_sparse_matrix(request: Request, arrays: dict[str, Array]) -> dict[str, Matrix]:
    packed = io.BytesIO()
    np.savez(packed, **{name: arrays[name] for name in arrays if name in _OF_SCIPY})  # type: ignore[arg-type]
    packed.seek(0)
    try:
        matrix = scipy.sparse.load_npz(packed)
        if hasattr(matrix, "check_format"):  # Converting it would trust its places.
            matrix.check_format()
        rows = tidy(matrix)
    except (ValueError, KeyError, NotImplementedError, TypeError, AttributeError) as error:
        raise _unreadable(request, error) from error
    return {SPARSE_NAME: rows} | {name: arrays[name] for name in arrays if name not in _OF_SCIPY}


def read_npz(request: Request, archive: zipfile.ZipFile) -> Table:
    """Each array is a column. Those of another length, such as names of classes, are left out."""
    arrays: dict[str, Matrix] = {}
    for member in archive.namelist():
        with archive.open(member) as stream:
            content = io.BytesIO(read_bounded(request.path, stream))
        arrays[member.removesuffix(_SUFFIX)] = _array(request, content)
    if {"format", "shape", "data"} <= arrays.keys():
        arrays = _with_the_sparse_matrix(request, arrays)
    lengths = {name: array.shape[0] for name, array in arrays.items() if array.ndim}
    of_wanted = [lengths[name] for name in request.wanted if name in lengths]
    rows = max(of_wanted or lengths.values(), default=0)
    loaders: dict[str, Loader] = {}
    for name in lengths:
        if lengths[name] == rows:
            loaders |= _loaders(request, name, arrays[name])
    return of_loaders(loaders, rows, request.path)
