"""Turn the exotic types of frames into numbers, dates, vectors or text, which all later steps take."""

import json
from importlib.util import find_spec

import pyarrow as pa
import pyarrow.compute as pc

from kurves.tables.cells import written_out
from kurves.tables.vector_cells import holds_lists

_BRACKETS = {"left": "[)", "right": "(]", "both": "[]", "neither": "()"}
_DECIMAL128_BYTES = 16


def _texts(texts: list[str | None]) -> pa.ChunkedArray:
    return pa.chunked_array([texts], pa.large_string())


def _period_starts(ordinals: pa.ChunkedArray, frequency: str) -> pa.ChunkedArray:
    if not find_spec("pandas"):
        return ordinals  # Only pandas knows its calendars, but the numbers keep the order.
    import pandas as pd

    periods = pd.PeriodIndex.from_ordinals(ordinals.fill_null(0).to_numpy(), freq=frequency)
    starts = pa.array(periods.to_timestamp().to_numpy(), mask=ordinals.is_null().to_numpy())
    return pa.chunked_array([starts])


def _intervals(ends: pa.ChunkedArray, closed: str) -> pa.ChunkedArray:
    opening, closing = _BRACKETS[closed][0], _BRACKETS[closed][1]
    return _texts(
        [
            None if cell is None else f"{opening}{cell['left']}, {cell['right']}{closing}"
            for cell in ends.to_pylist()
        ]
    )


def _from_storage(storage: pa.ChunkedArray, extension: str, settings: bytes) -> pa.ChunkedArray:
    if extension == "pandas.period":
        return _period_starts(storage, json.loads(settings)["freq"])
    if extension == "pandas.interval":
        return _intervals(storage, json.loads(settings)["closed"])
    return ordinary(storage)


def _from_extension(column: pa.ChunkedArray) -> pa.ChunkedArray:
    kind = column.type
    if kind.extension_name == "arrow.uuid":
        return written_out(column)
    storage = pa.chunked_array([chunk.storage for chunk in column.chunks], kind.storage_type)
    settings = kind.__arrow_ext_serialize__() if isinstance(kind, pa.ExtensionType) else b""
    return _from_storage(storage, kind.extension_name, settings)


def _from_dictionary(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """It stays a dictionary, because that says that the column holds categories."""
    chunks = []
    for chunk in column.chunks:
        levels = ordinary(pa.chunked_array([chunk.dictionary])).combine_chunks()
        chunks.append(pa.DictionaryArray.from_arrays(chunk.indices, levels))
    return pa.chunked_array(chunks) if chunks else column


def _from_bytes(column: pa.ChunkedArray) -> pa.ChunkedArray:
    try:
        return column.cast(pa.large_binary()).cast(pa.large_string())
    except pa.ArrowInvalid:
        return _texts([None if cell is None else cell.hex() for cell in column.to_pylist()])


def _is_bytes(kind: pa.DataType) -> bool:
    return bool(
        pa.types.is_binary(kind)
        or pa.types.is_large_binary(kind)
        or pa.types.is_binary_view(kind)
        or pa.types.is_fixed_size_binary(kind)
    )


def ordinary(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """The column itself, unless its type is one that most Arrow functions refuse."""
    kind = column.type
    if isinstance(kind, pa.BaseExtensionType):
        return _from_extension(column)
    if pa.types.is_dictionary(kind):
        return _from_dictionary(column)
    if pa.types.is_run_end_encoded(kind):
        return ordinary(pc.run_end_decode(column))
    if pa.types.is_decimal(kind) and kind.byte_width < _DECIMAL128_BYTES:
        return column.cast(pa.decimal128(kind.precision, kind.scale))
    if _is_bytes(kind):
        return _from_bytes(column)
    if (pa.types.is_nested(kind) and not holds_lists(kind)) or pa.types.is_interval(kind):
        return written_out(column)
    return column


def ordinary_field(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """Until pandas has registered its types with Arrow, only the field's metadata names them."""
    metadata = field.metadata or {}
    extension = metadata.get(b"ARROW:extension:name")
    if extension is None or isinstance(column.type, pa.BaseExtensionType):
        return ordinary(column)
    return _from_storage(column, extension.decode(), metadata.get(b"ARROW:extension:metadata", b""))
