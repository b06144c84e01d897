"""A column of vectors, and a column of text as vectors."""

import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kurves.arrays import Array, Matrix
from kurves.errors import InputError, worded
from kurves.matrices import MOST_SPARSE_COLUMNS, rows_of_entries, tidy
from kurves.tables import vector_cells
from kurves.tables.cells import ALWAYS_GAPS, Cells, is_text, plain
from kurves.tables.table import Table

_NUMBER = r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?|nan|-?inf(?:inity)?"
# As JSON, Python and NumPy write a list. One of two numbers may be an interval, and is left as text.
_WRITTEN = rf"(?i)^\s*\[\s*(?:{_NUMBER})(?:(?:\s*,\s*|\s+)(?:{_NUMBER})){{2,}}\s*\]\s*$"
_PEEKED_CELLS = 100
_MOSTLY = 0.9  # Lists are vectors if this share have one length, and the rest are then mistakes.
_FEW_MODELS, _SHORTEST_EMBEDDING = 3, 16  # So are long lists of only so few lengths.
_LARGEST_COORDINATE = 1e100  # Squares of these, and their sums, stay finite.
_N_GRAM_LENGTHS = (1, 4)


def _is_gap(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    words = pc.utf8_lower(pc.utf8_trim_whitespace(texts.fill_null("")))
    return pc.is_in(words, pa.array([*ALWAYS_GAPS, "na", "none", "[]"], words.type))


def _are_written_lists(column: pa.ChunkedArray) -> bool:
    if not is_text(column):
        return False
    peeked = column.drop_null()[:_PEEKED_CELLS]
    if not any("[" in cell for cell in peeked.to_pylist()):  # Quicker, for most columns.
        return False
    filled = peeked.filter(pc.invert(_is_gap(peeked)))
    share = pc.mean(pc.match_substring_regex(filled, _WRITTEN).cast(pa.int8())).as_py()
    return bool(share and share >= _MOSTLY)


def _lists(table: Table, name: str) -> pa.ChunkedArray:
    """Lists of numbers or of their texts."""
    column = table[name]
    if vector_cells.holds_number_lists(column.type):
        return column
    texts = plain(column).cast(pa.large_string())
    texts = pc.if_else(_is_gap(texts), None, texts)
    row = pc.index(pc.match_substring_regex(texts, _WRITTEN), False).as_py()
    if row >= 0:
        raise InputError(
            worded(
                "{where}: {cell!r} is not a list of numbers, such as [0.1, 0.2, 0.3], but the "
                "column is one of vectors. Correct or empty the cell.",
                where=table.where(name, row),
                cell=texts[row].as_py()[:_PEEKED_CELLS],
            )
        )
    return pc.utf8_split_whitespace(
        pc.utf8_trim(pc.replace_substring(texts, ",", " "), "[] \t\r\n")
    )


def vector_width(table: Table, name: str) -> int:
    """0 unless the column is one of vectors."""
    column = table[name]
    if vector_cells.holds_sparse_rows(column.type):
        return int(vector_cells.sparse_rows(column[:1]).shape[1])
    if not (vector_cells.holds_number_lists(column.type) or _are_written_lists(column)):
        return 0
    lengths = vector_cells.lengths_of(_lists(table, name))
    widths, counts = np.unique(lengths[lengths > 0], return_counts=True)
    if not len(widths):
        return 0
    are_of_a_few_models = len(widths) <= _FEW_MODELS and widths[0] >= _SHORTEST_EMBEDDING
    if counts.max() < _MOSTLY * counts.sum() and not are_of_a_few_models:
        return 0
    usual = int(widths[counts.argmax()])
    return usual if usual > 1 else 0


def _other_width(table: Table, name: str, row: int, found: int, width: int) -> InputError:
    return InputError(
        worded(
            "{where}: the vector has {found:,} numbers, but those of training have {width:,}. "
            "Make all of them with the same model or vectoriser.",
            where=table.where(name, row),
            found=found,
            width=width,
        )
    )


def _dense_rows(table: Table, name: str, width: int) -> Array:
    lists = _lists(table, name)
    lengths = vector_cells.lengths_of(lists)
    if len(wrong := np.flatnonzero((lengths > 0) & (lengths != width))):
        raise _other_width(table, name, int(wrong[0]), lengths[wrong[0]], width)
    values = pc.list_flatten(lists)
    is_short = pa.types.is_float16(values.type) or pa.types.is_float32(values.type)
    values = values.cast(pa.float32() if is_short else pa.float64(), safe=False)
    filled = values.to_numpy().reshape(-1, width)
    rows = np.zeros((len(lengths), width), filled.dtype)
    rows[lengths > 0] = filled
    rows[np.isnan(rows).all(axis=1)] = 0
    return rows


def read_vectors(table: Table, name: str, width: int) -> Matrix:
    """A gap is all zeros."""
    if vector_cells.holds_sparse_rows(table[name].type):
        rows = vector_cells.sparse_rows(table[name], width_if_open=width)
        if rows.shape[1] != width:
            raise _other_width(table, name, 0, rows.shape[1], width)
    else:
        rows = _dense_rows(table, name, width)
    refuse_unusable_values(table, name, rows)
    return rows


def refuse_unusable_values(table: Table, name: str, rows: Matrix) -> None:
    values = rows.ravel() if isinstance(rows, np.ndarray) else rows.data
    largest = min(_LARGEST_COORDINATE, float(np.finfo(values.dtype).max))
    is_usable = np.abs(values) <= largest
    if not is_usable.all():
        place = int(is_usable.argmin())
        row = (
            place // rows.shape[1] if isinstance(rows, np.ndarray) else rows_of_entries(rows)[place]
        )
        raise InputError(
            worded(
                "{where}: the vector holds {value}. Correct it, or empty the whole cell.",
                where=table.where(name, int(row)),
                value=values[place],
            )
        )


def _as_compared(text: str) -> str:
    """Without letter case, full-width forms or extra spaces. A space at each end marks the words."""
    text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return "" if text in ALWAYS_GAPS else f" {text} "


def read_words(table: Table, name: str) -> Matrix:
    """The root of the count of each run of characters, at a place that a hash gives it.

    That needs no vocabulary, so nothing is learned here, and no segmenter for Chinese.
    """
    from sklearn.feature_extraction.text import HashingVectorizer

    counter = HashingVectorizer(
        analyzer="char",
        ngram_range=_N_GRAM_LENGTHS,
        preprocessor=_as_compared,
        n_features=MOST_SPARSE_COLUMNS,
        alternate_sign=False,
        norm=None,
    )
    cells = Cells.of(table[name])
    return tidy(counter.transform(cells.texts())).sqrt()[cells.codes]
