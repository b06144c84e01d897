"""Recognise columns that name a row and do not describe it."""

import re
from collections.abc import Sequence
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kurves.arrays import Floats, Ints
from kurves.tables.cells import is_text, plain
from kurves.tables.table import Table

_THINGS = (
    "serial|sample|sample code|account|acct|customer|cust|order|case|record|user|patient|client"
    "|member|passenger|row|employee|emp|student|subject|participant|respondent|invoice|policy"
    "|transaction|claim|ticket|contract|phone|mobile"
)
_ROW_NUMBER_NAME = re.compile(r"^(index|idx|no\.?|nr\.?|#|row ?(name|num|number)?s?|unnamed: 0)$")
_IDENTIFIER_NAME = re.compile(
    r"(^|[^a-z])(id|uid|uuid|guid|mrn|ssn|seqn)([^a-z]|$)"
    rf"|{_ROW_NUMBER_NAME.pattern}"
    rf"|(^|[^a-z])({_THINGS})[ _.]*(id|no\.?|nr|nbr|num|number)$"
    r"|(^|[^a-z])(sl|sr|s)[ _.]+(no\.?|number)$"
    r"|(编号|序号|学号|工号|单号|账号|卡号|身份证号|手机号|住院号|病历号|流水号)$"
)
# As resampling tools write it: rowIndex in caret, .row in tidymodels, row_ids in mlr3.
_INDEX_NAME = re.compile(r"(^|[^a-z])(rows?|index|idx|ids)([^a-z]|$)")
_SUBJECTS = (
    "patient|pat|subject|subj|participant|respondent|person|individual|user|customer|cust|client"
    "|member|student|employee|speaker|donor|animal"
)
_SUBJECT_NAME = re.compile(
    rf"^({_SUBJECTS})[ _.-]*(id|no\.?|nr|num|number|code|key)?$"
    r"|^(id|pid|mrn|id[ _.-]*code|usubjid)$"
    r"|^(患者|病人|受试者|被试|用户|客户)[ _]*(id|号|编号|编码)?$|^(住院号|病历号)$"
)
# What programs add to an identifier or drop from it: leading zeros, and a decimal point.
_PADDED_NUMBER = r"^0*(\d+)(\.0*)?$"
# Such a name can also be that of a count, so it needs every value to differ.
_NUMBERING_NAME = re.compile(r"(number|num|nbr|code|[^a-z](no\.?|nr|key|ref)|号|号码|编码)$")
# These are rules of thumb. So few values are categories, unless nearly every row has its own.
_FEW_VALUES = 20
_VERY_FEW_LEVELS = 5  # Categories even then.
_NEARLY_ALL = 0.9
_FEWEST_TO_TELL = 10  # Rows. Fewer may count upwards by chance.
_FEWEST_ALL_DIFFERENT = 50  # Rows. Fewer may all differ by chance.
_PEEKED_ROWS = 100  # Most measurements show a fraction in these, which spares a pass over all.
_COUNTER_RISING_SHARE = 0.99  # A counter may start again now and then.
# A sorted measurement with such small steps would have about this many ties.
_MIN_EXPECTED_TIES = 3
_LONG_SERIAL, _SHORT_SERIAL = 6, 4  # Digits.
_SERIAL_DISTINCT_SHARE = 0.85
_SHORT_SERIAL_RISING_SHARE = 0.7
_SAMPLED_LEVELS = 200
# Phrases are free text if over half of the rows differ, and sentences if over a tenth do.
_WORDS_IN_A_PHRASE, _PHRASE_DISTINCT_SHARE = 2.5, 0.5
_WORDS_IN_A_SENTENCE, _SENTENCE_DISTINCT_SHARE = 6, 0.1


def _words(name: str) -> str:
    return re.sub(r"([a-z])([A-Z])", r"\1 \2", name).casefold()


def has_identifier_name(name: str) -> bool:
    return _IDENTIFIER_NAME.search(_words(name)) is not None


def has_case_identifier_name(name: str) -> bool:
    """Test for the identifier of a case. A row number repeats whenever tables are concatenated."""
    is_row_number = _ROW_NUMBER_NAME.search(_words(name)) is not None
    return has_subject_name(name) or (has_identifier_name(name) and not is_row_number)


def has_index_name(name: str) -> bool:
    """Test for a name that numbers rows. Its repeats may or may not be the same cases."""
    return any(
        each.search(_words(name)) for each in (_INDEX_NAME, _ROW_NUMBER_NAME, _NUMBERING_NAME)
    )


def has_subject_name(name: str) -> bool:
    """Test whether `name` is that of a column of people or cases, such as patient or user_id."""
    return _SUBJECT_NAME.search(_words(name)) is not None


def read_identifiers(table: Table, name: str, row_indices: Ints | None = None) -> pa.ChunkedArray:
    """Read the column `name` as text, with null for an empty value."""
    column = plain(table[name])
    if row_indices is not None:
        column = column.take(row_indices)
    if pa.types.is_floating(column.type):  # Arrow would write a long one as 1.38e+10.
        column = pc.if_else(pc.is_nan(column), None, column)
        if pc.all(pc.equal(pc.floor(column), column)).as_py():
            column = column.cast(pa.int64(), safe=False)
    texts = pc.utf8_trim_whitespace(column if is_text(column) else column.cast(pa.large_string()))
    return pc.if_else(pc.equal(texts, ""), None, texts).cast(pa.large_string())


def normalize_identifiers(identifiers: pa.ChunkedArray | pa.Array) -> pa.ChunkedArray | pa.Array:
    """Remove letter case and the padding of numbers, so that 007, 7 and 7.0 are equal."""
    return pc.replace_substring_regex(pc.utf8_lower(identifiers), _PADDED_NUMBER, r"\1")


def _is_counter(steps: Floats) -> bool:
    """Test the differences of consecutive integers for a record number, which may skip values."""
    if (steps > 0).mean() < (steps < 0).mean():
        steps = -steps
    if (steps > 0).mean() < _COUNTER_RISING_SHARE:
        return False
    expected_ties = len(steps) / (1 + 2 * np.median(steps))
    has_no_ties = steps.all() and expected_ties >= _MIN_EXPECTED_TIES
    return bool(has_no_ties or (steps == 1).mean() >= _NEARLY_ALL)


def _look_like_serials(values: Floats) -> bool:
    """Serial numbers seldom repeat, are long, and tend to rise through the file."""
    if values.min() < 0 or len(np.unique(values)) < _SERIAL_DISTINCT_SHARE * len(values):
        return False
    digits = np.log10(np.median(values) + 1)
    mostly_rise = (np.diff(values) > 0).mean() >= _SHORT_SERIAL_RISING_SHARE
    return bool(digits >= _LONG_SERIAL or (digits >= _SHORT_SERIAL and mostly_rise))


def number_role(
    name: str, values: Floats, leads_unnamed: bool
) -> Literal["counter", "identifier"] | None:
    """None for a measurement. Being unique is never enough.

    `values` has no gaps. `leads_unnamed` marks the first column of a file without a header.
    """
    if len(values) < _FEWEST_TO_TELL or (values[:_PEEKED_ROWS] % 1).any() or (values % 1).any():
        return None
    most_categories = min(_FEW_VALUES, _NEARLY_ALL * len(values))
    if has_identifier_name(name) and len(np.unique(values)) > most_categories:
        return "identifier"
    if _is_counter(np.diff(values)):
        return "counter"
    has_numbering_name = _NUMBERING_NAME.search(_words(name)) is not None
    could_number_rows = has_numbering_name and len(values) >= _FEWEST_ALL_DIFFERENT
    if could_number_rows and len(np.unique(values)) == len(values):
        return "identifier"
    return "identifier" if leads_unnamed and _look_like_serials(values) else None


def text_role(name: str, levels: Sequence[str], rows: int) -> Literal["text", "identifier"] | None:
    """None for categories. `rows` counts those that are not gaps."""
    if len(levels) <= min(_FEW_VALUES, max(_NEARLY_ALL * rows, _VERY_FEW_LEVELS)):
        return None
    if has_identifier_name(name):
        return "identifier"
    sample = levels[:: len(levels) // _SAMPLED_LEVELS + 1]
    # Chinese has no spaces; two characters make about a word.
    words = np.mean([len(text.split()) + len(re.findall("[一-鿿]", text)) / 2 for text in sample])
    if len(levels) > _PHRASE_DISTINCT_SHARE * rows:
        return "text" if words >= _WORDS_IN_A_PHRASE else "identifier"
    if words >= _WORDS_IN_A_SENTENCE and len(levels) > _SENTENCE_DISTINCT_SHARE * rows:
        return "text"
    return None
