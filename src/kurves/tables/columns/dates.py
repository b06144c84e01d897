"""Dates and times, as seconds since 1970.

dateutil and pandas guess the order of day and month cell by cell; here the whole column decides.
"""

import contextlib
import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from kurves.arrays import Floats, Mask
from kurves.errors import InputError, option, worded
from kurves.tables.cells import GAP_WORDS, Cells, plain
from kurves.tables.columns.numbers import Numbers
from kurves.tables.table import Table

_ORDERS = ("dmy", "mdy", "ymd")
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_DATE = re.compile(
    r"(?:[a-z]+day,? )?(?P<first_part>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. 年]) ?"
    r"(?P<second_part>\d{1,4}|[a-z]{3,9})"
    r"(?:(?:st|nd|rd|th)?,?[-/. 月] ?(?P<third_part>\d{1,4})日?|月)?"
    r"(?:[ t,]+(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d(?:\.\d+)?))? ?(?P<half>am|pm|utc)?)?"
)
_SHORT_DATE = re.compile(r"(\d\d)[-/.]\d\d?[-/.](\d\d)\b")
POSIX_CENTURY = 1969  # The first of the hundred years that two digits can mean.
_FAR_FUTURE = 2040  # Dates of birth are more common than dates beyond this.
_EARLY_DAY, _LATE_DAY = 7, 28  # A part that reaches both runs through the month.
_ISO_DATE_LENGTH = len("2024-12-31")


def _year_month_day(match: re.Match[str], order: str) -> tuple[str, str, str] | None:
    """The parts of a date. `order` counts only where the text itself leaves it open."""
    first, second, third, mark = match.group("first_part", "second_part", "third_part", "mark")
    starts_with_year = first.isdigit() and (len(first) == 4 or mark == "年")
    if third is None:
        if starts_with_year and mark not in ". " and len(second) <= 2:
            return first, second, "1"
        ends_with_year = len(second) == 4 and (first.isalpha() or mark == "/")
        return (second, first, "1") if ends_with_year else None
    if starts_with_year:
        return first, second, third
    all_digits = (first + second).isdigit()
    if all_digits and mark == " ":
        return None
    if all_digits and order == "ymd":
        return (first, second, third) if len(first) == len(third) == 2 else None
    if len(third) not in (2, 4):
        return None
    day_first = second.isalpha() or (first.isdigit() and (order == "dmy" or mark == "."))
    return (third, second, first) if day_first else (third, first, second)


def _seconds(text: str, order: str, century: int = POSIX_CENTURY) -> float:
    """NaN for a text that is no date in this order."""
    is_time_alone = ":" in text[1:3]
    if is_time_alone:
        text = f"1970/1/1 {text}"
    starts_as_iso = len(text) >= _ISO_DATE_LENGTH and text[4] == text[7] == "-"
    if starts_as_iso and not text.endswith(("am", "pm", "utc")):
        with contextlib.suppress(ValueError):
            moment = datetime.fromisoformat(text.upper())
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    match = _DATE.fullmatch(text)
    parts = _year_month_day(match, order) if match else None
    if match is None or parts is None:
        return np.nan
    try:
        year, month, day = int(parts[0]), _MONTHS.get(parts[1]) or int(parts[1]), int(parts[2])
        if year < 100:
            year = century + (year - century) % 100
        hour = int(match["hour"] or 0)
        if match["half"] == "am":
            hour = hour % 12
        elif match["half"] == "pm":
            hour = hour % 12 + 12
        if is_time_alone:  # It may be a length of time, and so pass midnight.
            day, hour = day + hour // 24, hour % 24
        moment = datetime(year, month, day, hour, int(match["minute"] or 0), tzinfo=UTC)
    except ValueError:
        return np.nan
    return (moment + timedelta(seconds=float(match["second"] or 0))).timestamp()


def is_date_text(text: str) -> bool:
    return any(not np.isnan(_seconds(text, order)) for order in _ORDERS)


def holds_dates(column: pa.ChunkedArray) -> bool:
    return bool(pa.types.is_timestamp(column.type) or pa.types.is_date(column.type))


def _readings(texts: Sequence[str]) -> dict[str, Floats]:
    """The values under each order."""
    readings = {"dmy": np.array([_seconds(text, "dmy") for text in texts])}
    depends_on_order = [place for place, text in enumerate(texts) if not text[:4].isdigit()]
    for order in _ORDERS[1:]:
        readings[order] = readings["dmy"].copy()
        readings[order][depends_on_order] = [_seconds(texts[i], order) for i in depends_on_order]
    return readings


def _year_comes_first(texts: Sequence[str]) -> bool | None:
    """For dates such as 24-03-14: days run through the month, and years do not. None if unclear."""
    ends = np.array([match.groups() for match in map(_SHORT_DATE.match, texts) if match], int)
    if not len(ends):
        return None
    first_is_day, last_is_day = (ends.min(axis=0) <= _EARLY_DAY) & (ends.max(axis=0) >= _LATE_DAY)
    if first_is_day != last_is_day:
        return bool(last_is_day)
    first_range, last_range = np.ptp(ends, axis=0)
    # A last part that is always 01 may be the first day of each month.
    if first_range > 2 * last_range + 1 and ends[:, 1].max() > 1:
        return False
    return None


def _possible_orders(texts: Sequence[str], readings: dict[str, Floats], is_date: Mask) -> list[str]:
    orders = [order for order in _ORDERS if not np.isnan(readings[order][is_date]).any()]
    if "ymd" in orders and len(orders) > 1:
        year_first = _year_comes_first(texts)
        if year_first is not None:
            return [order for order in orders if (order == "ymd") == year_first]
    return orders


def _century_of(texts: Sequence[str], order: str) -> int | None:
    """The hundred years that keep years of two digits together, so that 68 is next to 69."""
    matches = filter(None, map(_DATE.fullmatch, (text for text in texts if not text[:4].isdigit())))
    parts = filter(None, (_year_month_day(match, order) for match in matches))
    years = np.unique([int(year) for year, _, _ in parts if len(year) == 2 and year.isdigit()])
    if not len(years):
        return None
    unused_before = np.diff(years, prepend=years[-1] - 100)
    first, unused = 2000 + int(years[unused_before.argmax()]), int(unused_before.max())
    if first + 100 - unused >= _FAR_FUTURE:
        first -= 100
    return first - unused // 2


def read_dates(table: Table, name: str, style: str | None = None) -> Numbers:
    """`style` is training's order, and its century for short years, as in "dmy 1935".

    That order is assumed where the column does not show one.
    """
    order, _, learned_century = (style or "").partition(" ")
    column = plain(table[name])
    if holds_dates(column):
        zone = getattr(column.type, "tz", None)
        ticks = column.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64())
        seconds = ticks.cast(pa.float64(), safe=False).to_numpy() / 1e6
        return Numbers(values=seconds, words=np.zeros(len(column), bool))
    cells = Cells.of(column)
    texts = [text.strip().lower() for text in cells.texts()]
    readings = _readings(texts)
    # One impossible date, such as 31-02-24, is a stray word and no sign of another order.
    is_date = ~np.isnan(readings["dmy"]) | ~np.isnan(readings["mdy"])
    if (~np.isnan(readings["ymd"])).sum() > is_date.sum():
        is_date |= ~np.isnan(readings["ymd"])
    orders = _possible_orders(texts, readings, is_date)
    if order in orders:
        orders = [order]
    values = readings[(orders or _ORDERS)[0]]
    in_doubt = is_date & np.isnan(values)
    for other in orders[1:]:
        in_doubt |= is_date & (readings[other] != values)
    if in_doubt.any():
        raise InputError(
            worded(
                "{where}: the date {text!r} is ambiguous, as the column does not show the order "
                "of day, month and year. Write dates as 2024-12-31, or leave the column out with "
                "{option}.",
                where=table.where(name, cells.first_row(in_doubt)),
                text=texts[int(np.argmax(in_doubt))],
                option=option("drop"),
            )
        )
    style = orders[0] if len(orders) == 1 else ""
    century = None
    if orders:
        century = int(learned_century or 0) or _century_of(texts, orders[0])
    if century:
        values = np.array([_seconds(text, orders[0], century) for text in texts])
        style += f" {century}"
    is_word = np.isnan(values) & np.array([text not in GAP_WORDS for text in texts])
    return Numbers(values=cells.spread(values), words=cells.spread(is_word), style=style or None)
