"""Users' names, cut to fit without becoming alike."""

from collections import Counter
from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

_CONTEXT = 2  # Characters to show on either side of where two names part.


def _cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, width - 1).rstrip() + "…"


def _shared_start(name: str, other: str) -> int:
    pairs = enumerate(zip(name, other, strict=False))
    return next((place for place, (one, two) in pairs if one != two), min(len(name), len(other)))


def _around_its_difference(name: str, names: Sequence[str], width: int) -> str:
    if cell_len(name) <= width:
        return name
    shared = max((_shared_start(name, other) for other in names if other != name), default=0)
    if cell_len(name[: shared + _CONTEXT]) < width:
        return _cut(name, width)
    head = _cut(name, width // 3)
    room, start = width - cell_len(head), max(0, shared - _CONTEXT)
    while start and cell_len(name[start - 1 :]) <= room:  # What follows is short, so show more.
        start -= 1
    return head + _cut(name[start:], room)


def short_names(names: Sequence[str], width: int) -> list[str]:
    """Each in at most `width` cells of a terminal. Those that would still be alike are numbered."""
    short = [_around_its_difference(name, names, width) for name in names]
    uses = Counter(short)
    for place, text in enumerate(short):
        if uses[text] > 1:
            number = f" #{place + 1}"
            short[place] = _cut(text, width - len(number)) + number
    return short
