"""The distinct values of a column as text, so that each is interpreted once."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kurves.arrays import Array, Ints
from kurves.tables.vector_cells import holds_lists

# Never a value. The words below them can be: NA is also North America, and "none" an answer.
ALWAYS_GAPS = frozenset(["", "?", "n/a", "#n/a", "nan", "null", "<na>", "\\n"])
GAP_WORDS = ALWAYS_GAPS | {
    *("na", "none", "nat", "n.a.", "missing", "-", "--", "—", "–", ".", "/"),
    *("#div/0!", "#value!", "#null!", "#num!", "#ref!", "缺失", "空"),
}
LARGEST_WHOLE_FLOAT = 1e16  # Above this, a float is whole only because it has lost its digits.
# Long columns are coded and counted in pieces of so many rows, to bound the memory that it takes.
_ROWS_CODED_AT_ONCE = 1 << 22
_ROWS_COUNTED_AT_ONCE = 1 << 24


def is_numeric(column: pa.ChunkedArray) -> bool:
    kind = column.type
    return bool(
        pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    )


def is_text(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without dictionary encoding, and in types that every Arrow function takes."""
    if holds_lists(column.type):
        return written_out(column)
    kind = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
    if pa.types.is_string_view(kind) or pa.types.is_null(kind):
        if pa.types.is_dictionary(column.type):
            column = column.cast(pa.dictionary(column.type.index_type, pa.large_string()))
        kind = pa.large_string()
    return column.cast(pa.float32() if pa.types.is_float16(kind) else kind)


def as_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < LARGEST_WHOLE_FLOAT:
        return str(int(value))
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def written_out(column: pa.ChunkedArray) -> pa.ChunkedArray:
    cells = [None if cell is None else as_text(cell) for cell in column.to_pylist()]
    return pa.chunked_array([cells], pa.large_string())


@dataclass(frozen=True)
class Cells:
    """`codes` gives each row's place in `values`."""

    values: pa.Array
    codes: Ints

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Cells":
        column = plain(column)
        values = pc.unique(column)
        fits_a_byte = len(values) <= np.iinfo(np.int8).max
        codes: Array = np.empty(len(column), np.int8 if fits_a_byte else np.int32)
        # Each piece hashes all the values again, so it must be several times as long as they are.
        step = max(_ROWS_CODED_AT_ONCE, 4 * len(values))
        for start in range(0, len(column), step):
            places = pc.index_in(column.slice(start, step), values, skip_nulls=False)
            codes[start : start + step] = places.to_numpy()
        return cls(values, codes)

    def texts(self) -> list[str]:
        return [as_text(value) for value in self.values.to_pylist()]

    def counts(self) -> Ints:
        return count_codes(self.codes, len(self.values))

    def spread(self, by_value: Array) -> Array:
        """From one entry for each distinct value to one for each row."""
        return np.asarray(by_value[self.codes])

    def first_row(self, by_value: Array) -> int:
        """The first row whose value is marked."""
        return int(np.argmax(self.spread(by_value)))


def count_codes(codes: Ints, size: int) -> Ints:
    """A bincount in pieces, because NumPy first widens its input to 8 bytes a row."""
    pieces = np.array_split(codes, len(codes) // _ROWS_COUNTED_AT_ONCE + 1)
    return np.asarray(sum(np.bincount(piece, minlength=size) for piece in pieces))
