"""Lengths of time, as seconds.

pandas is optional, and reads cell by cell; only the whole column tells what `45:30` means.
"""

import re

import numpy as np
import pyarrow as pa

from kurves.arrays import Floats
from kurves.tables.cells import GAP_WORDS, Cells, plain
from kurves.tables.columns.numbers import Numbers
from kurves.tables.table import Table

HOUR, DAY = 3_600, 86_400
MINUTES_FIRST = "m:s"
_TICKS_IN_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
# As Python, pandas and spreadsheets print them: 0:07:26, 26:10, 1 day, 0:07:26, -1 days +23:00:00.
_DURATION = re.compile(
    r"(?:(?P<days>-?\d+) days?,? \+?)?(?P<minus>-)?"
    r"(?P<first>\d+):(?P<second>[0-5]\d)(?::(?P<third>[0-5]\d))?(?P<fraction>\.\d+)?"
)


_PART = r"(\d+(?:\.\d+)?) ?(?:{})"
_IN_WORDS = re.compile(
    ",? ?".join(
        f"(?:{_PART.format(unit)})?"
        for unit in (
            "d|days?|天",
            "h|hrs?|hours?|小时",
            "m|mins?|minutes?|分钟?",
            "s|secs?|seconds?|秒",
        )
    )
)


def _seconds_in_words(text: str) -> float:
    """From `12h 8m` and the like; NaN for any other text."""
    match = _IN_WORDS.fullmatch(text)
    if not match or not any(match.groups()):
        return np.nan
    return float(np.dot([float(part or 0) for part in match.groups()], [DAY, HOUR, 60, 1]))


def are_durations(texts: list[str], share: float) -> bool:
    """Whether more than this share of the texts are. `5 min` alone is a number with a unit."""
    in_words = [match for match in map(_IN_WORDS.fullmatch, texts) if match]
    if all(sum(map(bool, match.groups())) < 2 for match in in_words):
        in_words = []
    return len(in_words) + sum(map(bool, map(_DURATION.fullmatch, texts))) > share * len(texts)


def _starts_with_minutes(matches: list[re.Match[str]]) -> bool:
    """Whether `45:30` is minutes and seconds, as in race times, and not hours and minutes."""
    short = [match for match in matches if match["third"] is None]
    if any(match["fraction"] for match in short):
        return True
    return len(short) < len(matches) and any(int(match["first"]) > 24 for match in short)


def _seconds(match: re.Match[str], minutes_first: bool) -> float:
    seconds = 60.0 * float(match["first"]) + int(match["second"])
    if match["third"] is not None or not minutes_first:
        seconds = 60 * seconds + int(match["third"] or 0)
    seconds += float(match["fraction"] or 0)
    return DAY * float(match["days"] or 0) + (-seconds if match["minus"] else seconds)


def _style(seconds: Floats) -> str | None:
    """Where most lengths are under an hour, a later table's `38:27` is minutes and seconds."""
    return MINUTES_FIRST if (seconds < HOUR).sum() > (seconds >= HOUR).sum() else None


def read_durations(table: Table, name: str, style: str | None = None) -> Numbers:
    """`style` is MINUTES_FIRST if training showed that `7:26` means minutes and seconds."""
    column = plain(table[name])
    if pa.types.is_duration(column.type):
        ticks = column.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy()
        seconds = ticks / _TICKS_IN_A_SECOND[column.type.unit]
        return Numbers(values=seconds, words=np.zeros(len(column), bool), style=_style(seconds))
    cells = Cells.of(column)
    texts = [text.strip().lower() for text in cells.texts()]
    matches = [_DURATION.fullmatch(text) for text in texts]
    clocks = list(filter(None, matches))
    minutes_first = style == MINUTES_FIRST or _starts_with_minutes(clocks)
    values = np.array(
        [
            _seconds(match, minutes_first) if match else _seconds_in_words(text)
            for text, match in zip(texts, matches, strict=True)
        ]
    )
    is_word = np.isnan(values) & np.array([text not in GAP_WORDS for text in texts])
    style = MINUTES_FIRST if minutes_first else None
    if all(match["third"] for match in clocks):
        style = _style(values)
    return Numbers(values=cells.spread(values), words=cells.spread(is_word), style=style)
