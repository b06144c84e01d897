"""Tell header rows from data rows, by how they differ from the columns below them."""

import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from kurves.labels import as_number, key
from kurves.tables.cells import GAP_WORDS

Row = Sequence[str]

_MOST_HEADER_ROWS = 4  # Groups, names, units and types.
# A column holds numbers if over this share of its first values are.
_ROWS_FOR_TYPE = 40
_NUMERIC_SHARE = 0.9
_SHORTEST_PAGE = 20  # Rows between two repeats of a header.
# A column has settled levels if it is this long, and fewer than this share of its values occur
# only once. That share estimates the chance that a data row brings a new level (Good-Turing).
_FEWEST_ROWS_FOR_LEVELS = 10
_NEW_LEVEL_CHANCE = 0.03
_QUANTITY = re.compile(r"[-+−(]?[$€£¥￥]? ?[.,]?\d[\d.,:/ '\xa0T-]*([eE][-+]?\d+)? ?[%€)]?")
_BOUND = re.compile(r"[<>≤≥~]=? ?[\d.,]+")
_CODING = re.compile(r"\(?[01][-/]\d+\)?")
_DASHES = "-–—= "
# What Orange, and exports of databases, write in rows of types and roles.
_DECLARATIONS = {
    *("c", "d", "s", "t", "continuous", "discrete", "string", "time", "text", "basket"),
    *("numeric", "nominal", "categorical", "integer", "int", "float", "real", "date", "boolean"),
    *("class", "meta", "ignore", "weight", "m", "i", "w"),
}


def filled(row: Row) -> int:
    return sum(1 for cell in row if cell.strip())


def is_quantity(cell: str) -> bool:
    return _QUANTITY.fullmatch(key(cell).upper()) is not None


def _is_word(cell: str) -> bool:
    return key(cell) not in GAP_WORDS and not is_quantity(cell)


def _is_measured(cell: str) -> bool:
    """A number or date, also as a bound such as `<5`. A coding such as `0/1` is a unit."""
    return (is_quantity(cell) and not _CODING.fullmatch(cell)) or bool(_BOUND.fullmatch(cell))


@dataclass(frozen=True)
class _Comparison:
    """A cell of a row that may be a header, and what stands below it."""

    cell: str
    below: Counter[str]
    over_numbers: bool
    over_levels: bool

    @property
    def recurs(self) -> bool:
        return self.cell not in GAP_WORDS and self.cell in self.below

    @property
    def is_word_over_numbers(self) -> bool:
        # A header may be repeated on every page, but a frequent word stands for a gap.
        is_rare = self.below[self.cell] <= 1 + self.below.total() // _SHORTEST_PAGE
        return self.over_numbers and _is_word(self.cell) and is_rare

    @property
    def is_new_level(self) -> bool:
        return self.over_levels and self.cell not in GAP_WORDS and not self.recurs


def _has_settled_levels(values: Sequence[str]) -> bool:
    single = sum(count == 1 for count in Counter(values).values())
    return len(values) >= _FEWEST_ROWS_FOR_LEVELS and single < _NEW_LEVEL_CHANCE * len(values)


def _compare(row: Row, body: Sequence[Row]) -> list[_Comparison]:
    # More header rows may follow, so the first rows do not speak for the column's type.
    doubtful_rows = min(_MOST_HEADER_ROWS - 1, len(body) // 2)
    columns = itertools.zip_longest(*body, fillvalue="")
    comparisons = []
    for cell, column in zip(row, columns, strict=False):
        keys = list(map(key, column))
        values = [value for value in keys[doubtful_rows:] if value not in GAP_WORDS]
        sample = values[:_ROWS_FOR_TYPE]
        comparison = _Comparison(
            cell=key(cell),
            below=Counter(keys),
            over_numbers=sum(map(is_quantity, sample)) > _NUMERIC_SHARE * len(sample),
            over_levels=_has_settled_levels(values),
        )
        comparisons.append(comparison)
    return comparisons


def _number(cell: str) -> float | None:
    return as_number(cell.replace(",", "."))


def _numbers_among(cells: Iterable[str]) -> list[float]:
    return [number for number in map(_number, cells) if number is not None]


def _stands_out(column: _Comparison) -> bool:
    """Whether the cell lies outside the numbers below it, or is a date above them."""
    below = _numbers_among(column.below)
    number = _number(column.cell)
    return bool(below) and (number is None or not min(below) <= number <= max(below))


def _is_header_of_numbers(comparisons: Sequence[_Comparison]) -> bool:
    """Wavelengths or years run in order or stand out from their columns, beside a label's name."""
    if not any(column.is_new_level for column in comparisons):
        return False
    if any(column.recurs and _is_word(column.cell) for column in comparisons):
        return False
    numbered = [
        column for column in comparisons if column.over_numbers and is_quantity(column.cell)
    ]
    numbers = _numbers_among(column.cell for column in numbered)
    rising = sorted(set(numbers))
    run_in_order = len(numbers) > 2 and numbers in (rising, rising[::-1])
    return run_in_order or (len(numbered) > 1 and all(map(_stands_out, numbered)))


def is_header(row: Row, body: Sequence[Row], wanted: Collection[str]) -> bool:
    """Whether the table's first row holds names. `wanted` are names that the user gave."""
    cells = [key(cell) for cell in row]
    wanted_keys = {key(name) for name in wanted}
    found = wanted_keys.intersection(cells)
    # A wanted number may be a position, so it counts only if the whole row is wanted.
    all_wanted = len(cells) > 2 and len(found) == len(cells)
    if not body or all_wanted or any(as_number(name) is None for name in found):
        return True
    comparisons = _compare(row, body)
    present = [cell for cell in cells if cell]
    if len(present) > 2 and present == [str(position) for position in range(len(present))]:
        return not comparisons[-1].recurs  # The names that pandas gives by default.
    words = sum(column.is_word_over_numbers for column in comparisons)
    numbers = sum(column.over_numbers and is_quantity(column.cell) for column in comparisons)
    word_recurs = any(column.recurs and _is_word(column.cell) for column in comparisons)
    if words:
        return not (word_recurs and numbers > words)
    if numbers:
        # A short row of numbers is a broken data row, and must be reported as one.
        return len(row) >= len(body[0]) and _is_header_of_numbers(comparisons)
    return not word_recurs


def _continues_header(row: Row, above: Row, body: Sequence[Row]) -> bool:
    """A data row must never be lost, so anything that looks like data ends the header."""
    if all(not cell.strip(_DASHES) for cell in row):  # No units, or a rule under the names.
        return True
    comparisons = [column for column in _compare(row, body) if column.cell not in GAP_WORDS]
    recurring = sum(column.recurs for column in comparisons)
    if comparisons and all(column.cell in _DECLARATIONS for column in comparisons):
        return 2 * recurring < len(comparisons)
    has_number = any(_is_measured(column.cell) for column in comparisons if column.over_numbers)
    if has_number:
        has_groups = any(
            left.strip() and left == right for left, right in itertools.pairwise(above)
        )
        return has_groups and _is_header_of_numbers(comparisons)
    unlike = sum(column.is_word_over_numbers or column.is_new_level for column in comparisons)
    is_lone_unit = len(comparisons) == 1 and comparisons[0].is_word_over_numbers
    return not recurring and (unlike > 1 or is_lone_unit)


def count_header_rows(rows: Sequence[Row]) -> int:
    """`rows` start with one that is known to be a header."""
    count = 1
    most = min(_MOST_HEADER_ROWS, len(rows) - 1)
    while count < most and _continues_header(rows[count], rows[count - 1], rows[count + 1 :]):
        count += 1
    return count
