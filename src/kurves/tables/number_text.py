"""Numbers as people write them: decimal commas, thousands, percentages, currency and units.

Arrow's and pandas' parsers take one fixed format for a whole file, and know no units.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kurves.arrays import Floats, Mask

_GROUPED_BY_SPACES = r"^([-+]?\d{1,3})_(\d{3})(?:_(\d{3}))?(?:_(\d{3}))?([.,]\d+)?$"
_TO_PLAIN_DIGITS = [
    (r"^([-+(]?)[$€£¥]\s?|\s?[€元]$", r"\1"),
    (r"^\((.+)\)$", r"-\1"),
    (r"^([\d.,]*\d)-$", r"-\1"),  # As accounting programs write it.
    (_GROUPED_BY_SPACES.replace("_", "[ '’]"), r"\1\2\3\4\5"),
    (r"(\d) ?%$", r"\1e-2"),
    (r"(\d) ?万$", r"\1e4"),
    (r"(\d) ?亿$", r"\1e8"),
    (r"^\+", ""),
]
_THOUSANDS_MARK = {".": ",", ",": "."}
_UNIT = r"[\pL°][\pL°/^·]*[23]?(?: \pL{1,3})?\.?|(?: | ?[x×*] ?)10\^\d+/\pL+"
_NUMBER_AND_UNIT = rf"^(?P<number>[-+$€£¥]*[.,]?\d[\d., ']*?) ??(?P<unit>{_UNIT})$"


def as_mask(flags: pa.Array) -> Mask:
    return np.asarray(flags.fill_null(False).to_numpy(zero_copy_only=False))


def normalised(texts: pa.Array) -> pa.Array:
    """With full-width digits, every kind of space and the minus sign in their ASCII forms."""
    texts = pc.utf8_normalize(texts, "NFKC")
    return pc.replace_substring(pc.utf8_trim_whitespace(texts), "−", "-")


def split_units(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The number and the unit of texts such as `70 kg`, and nulls for other texts."""
    parts = pc.extract_regex(texts, _NUMBER_AND_UNIT)
    units = pc.utf8_trim(pc.utf8_lower(pc.struct_field(parts, "unit")), ". x×*")
    singular = pc.replace_substring_regex(units, r"^(\pL\pL+)s$", r"\1")
    return pc.struct_field(parts, "number"), singular


def without_symbols(texts: pa.Array) -> pa.Array:
    """Without currency signs, brackets and percent signs. The value stays the same."""
    for pattern, replacement in _TO_PLAIN_DIGITS:
        texts = pc.replace_substring_regex(texts, pattern, replacement)
    return texts


def fits(texts: pa.Array, decimal: str) -> Mask:
    """Which texts are numbers if `decimal` is the decimal mark."""
    thousands = _THOUSANDS_MARK[decimal]
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}]\d{{2,3}})*[{thousands}]\d{{3}})"
    pattern = rf"^-?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"
    return as_mask(pc.match_substring_regex(texts, pattern))


def evident_mark(texts: pa.Array) -> str | None:
    """The decimal mark that more of these texts need."""
    with_point, with_comma = int(fits(texts, ".").sum()), int(fits(texts, ",").sum())
    if with_point == with_comma:
        return None
    return "." if with_point > with_comma else ","


def parse(texts: pa.Array, decimal: str) -> Floats:
    """NaN for a text that is no finite number."""
    is_number = fits(texts, decimal)
    digits = pc.replace_substring(texts.filter(is_number), _THOUSANDS_MARK[decimal], "")
    values = np.full(len(texts), np.nan)
    values[is_number] = pc.replace_substring(digits, ",", ".").cast(pa.float64()).to_numpy()
    values[np.isinf(values)] = np.nan
    return values
