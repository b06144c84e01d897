"""One name for each column, from one or more header rows."""

import re
from collections import Counter
from collections.abc import Sequence

from kurves.labels import as_number, key
from kurves.tables.cells import GAP_WORDS
from kurves.tables.files.header import Row

# Names that only count the columns: A, B, C or X1, X2, X3.
_PLACEHOLDER = re.compile(r"[A-Z]|(?i:[a-z]|col|column|var|field|attr|unnamed:)?[ _]?\d+")


def _are_distinct(names: Row) -> bool:
    present = [name for name in names if name]
    return len(set(present)) == len(present)


def _spread_groups(upper: Row, lower: Row) -> list[str]:
    """In text, a group's name stands only above the first of its columns."""
    groups = list(upper)
    for position in range(1, len(groups)):
        if not groups[position] and lower[position] and lower[position - 1]:
            groups[position] = groups[position - 1]
    return groups


def _joined(cells: Sequence[str]) -> str:
    return " ".join(dict.fromkeys(cell for cell in cells if cell))


def _combine(upper: Row, lower: Row) -> list[str]:
    """The upper row names the columns, unless it only groups or counts them."""
    pairs = list(zip(_spread_groups(upper, lower), lower, strict=True))
    from_above = [above or below for above, below in pairs]
    from_below = [below or above for above, below in pairs]
    placeholders = sum(_PLACEHOLDER.fullmatch(name) is not None for name in upper)
    lower_is_complete = all(key(below) not in GAP_WORDS for above, below in pairs if above)
    only_counts = 2 * placeholders > len(upper) and lower_is_complete
    if _are_distinct(from_below) and (only_counts or not _are_distinct(from_above)):
        return from_below
    uses_above, uses_below = Counter(from_above), Counter(from_below)
    names = []
    for above, below in zip(from_above, from_below, strict=True):
        if uses_above[above] == 1:
            names.append(above)
        elif uses_below[below] == 1:
            names.append(below)
        else:
            names.append(_joined([above, below]))
    return names


def names_from(header: Sequence[Row]) -> list[str]:
    """A column that no row names gets an empty name."""
    names, *lower_rows = ([cell.strip() for cell in row] for row in header)
    for lower in lower_rows:
        names = _combine(names, lower)
    return names


def aliases_from(header: Sequence[Row], position: int) -> list[str]:
    """What each header row calls a column. Numbers are left out, as they mean positions."""
    if len(header) < 2:
        return []
    cells = [row[position].strip() for row in header]
    return [name for name in (*cells, _joined(cells)) if name and as_number(name) is None]
