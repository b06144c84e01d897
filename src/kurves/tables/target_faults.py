"""Refuse a label column that holds no classes, or in which a file's damage would pass for one."""

from collections.abc import Sequence

import numpy as np

from kurves import labels
from kurves.arrays import Ints
from kurves.errors import InputError, option, worded
from kurves.problem import MOST_LISTED_CLASSES
from kurves.tables.cells import GAP_WORDS, Cells, as_text
from kurves.tables.table import Table

MOST_CLASSES = 2000
_LABELS_FOR_EACH_WORD = 20  # A column is still one of numbers if one label in this many is not.
# Numbers are measurements if there are more than so many, and one has too few rows for a class.
_MOST_WHOLE_NUMBERS, _MOST_FRACTIONS = 20, 10
_FEWEST_ROWS_OF_A_CLASS = 3
_ROWS_ON_A_PAGE = 50  # A label more frequent than one a page is no repeated header.
_TOTALS = ("total", "totals", "grand total", "sum", "mean", "average", "合计", "总计", "平均")


def _looks_continuous(names: Sequence[str], counts: Ints) -> bool:
    readings = [labels.as_number(name.replace(",", ".")) for name in names]
    numbers = [number for number in readings if number is not None]
    if len(names) - len(numbers) > len(names) // _LABELS_FOR_EACH_WORD:
        return False
    has_fractions = any(number % 1 for number in numbers)
    if len(counts) > MOST_LISTED_CLASSES:
        # Codes that were given to classes leave none out, though a few may be rare.
        are_codes = min(numbers) in (0, 1) and max(numbers) - min(numbers) < len(counts)
        if has_fractions or len(counts) > MOST_CLASSES or are_codes:
            is_well_filled = np.median(counts) >= _FEWEST_ROWS_OF_A_CLASS
            return has_fractions or not (are_codes and is_well_filled)
    most = _MOST_FRACTIONS if has_fractions else _MOST_WHOLE_NUMBERS
    return len(counts) > most and bool(counts.min() < _FEWEST_ROWS_OF_A_CLASS)


def refuse_continuous(where: str, names: Sequence[str], counts: Ints) -> None:
    """`counts` has the rows of every distinct label, while `names` may be a sample of them."""
    if _looks_continuous(names, counts):
        raise InputError(
            worded(
                "{where} looks continuous: it has {count:,} different numbers. kurves judges "
                "classifiers, so choose a column of classes, or cut this one into classes. "
                "If the numbers are codes of classes, store them as text, or for knn give this "
                "column as {option} too.",
                option=option("categorical"),
                where=where,
                count=len(counts),
            )
        )


def refuse_too_many(where: str, counts: Ints, may_be_rare: bool = False) -> None:
    if len(counts) > MOST_CLASSES:
        raise InputError(
            worded(
                "{where} has {count:,} classes, and the limit is {limit:,}. "
                "Check that it is the label column, or merge rare classes.",
                where=where,
                count=len(counts),
                limit=MOST_CLASSES,
            )
        )
    if not may_be_rare and len(counts) > max(MOST_LISTED_CLASSES, counts.sum() / 2):
        raise InputError(
            worded(
                "{where} has {count:,} different values in {rows:,} rows, which is too few rows "
                "for so many classes. Check that it is the label column, or merge rare classes.",
                where=where,
                count=len(counts),
                rows=counts.sum(),
            )
        )


def _refuse_number_written_twice(where: str, keys: list[str]) -> None:
    known = set(keys)
    if twice := [key for key in keys if f"{key}.0" in known]:
        raise InputError(
            worded(
                "{where} is ambiguous: it has both {number} and {number}.0. "
                "Write each class one way.",
                where=where,
                number=twice[0],
            )
        )


def _refuse_repeated_header(
    table: Table, name: str, keys: list[str], counts: Ints, codes: Ints
) -> None:
    if labels.key(name) not in keys:
        return
    place = keys.index(labels.key(name))
    if counts[place] > table.rows // _ROWS_ON_A_PAGE + 1:
        return
    row = int(np.argmax(codes == place))

    def holds_its_name(column: str) -> bool:
        return labels.key(as_text(table[column][row].as_py())) == labels.key(column)

    if all(map(holds_its_name, table.names[1:])):
        raise InputError(
            worded(
                "{where}: the header is repeated here. Remove that row.",
                where=table.where(name, row),
            )
        )


def _refuse_summary_row(table: Table, name: str, counts: Ints, codes: Ints) -> None:
    last_code = codes[-1]
    if last_code < 0 or counts[last_code] > 1:
        return
    word = labels.key(as_text(table.load(0)[-1].as_py())).rstrip(":：")
    if word in _TOTALS:
        raise InputError(
            worded(
                "{where}: this row, {word!r}, looks like a summary of the others. Remove it.",
                where=table.where(name, table.rows - 1),
                word=word,
            )
        )


def refuse_damage(
    table: Table, name: str, *, classes: Sequence[str], counts: Ints, codes: Ints
) -> None:
    """Some faults of a file would otherwise pass for more classes."""
    if len(classes) <= 2 or table.path is None:
        return
    keys = [labels.key(label) for label in classes]
    _refuse_number_written_twice(table.where(name), keys)
    _refuse_repeated_header(table, name, keys, counts, codes)
    _refuse_summary_row(table, name, counts, codes)


def refuse_cut_label(table: Table, name: str, cells: Cells) -> None:
    """A text file that ends in the middle of its last label has lost the rows after it too."""
    if not table.reading.separator or name != table.names[-1]:
        return
    texts = cells.texts()
    keys = [labels.key(text).strip("'\"") for text in texts]
    last_text, last_key = texts[cells.codes[-1]], keys[cells.codes[-1]]
    if last_key in GAP_WORDS or len(set(keys) - GAP_WORDS) <= 2:
        return
    rows = cells.counts()[np.array(keys) == last_key].sum()
    longer = [key for key in keys if key != last_key and key.startswith(last_key)]
    if rows == 1 and longer:
        raise InputError(
            worded(
                "{where}: the last label, {label!r}, looks like {longer!r} cut short. "
                "The file may be truncated: mend or remove that row.",
                where=table.where(name, table.rows - 1),
                label=last_text,
                longer=longer[0],
            )
        )
