"""Detectors that group rows by a column: repeated identifiers, prefixes and subject columns."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kurves.arrays import Floats, Ints
from kurves.grouping.agreement import LabelAgreement
from kurves.grouping.proposal import (
    MISSING,
    Proposal,
    Reason,
    mask_placeholder,
    renumber_codes,
    to_groups,
)
from kurves.tables.cells import GAP_WORDS
from kurves.tables.columns.identifiers import (
    has_identifier_name,
    has_subject_name,
    normalize_identifiers,
    read_identifiers,
)
from kurves.tables.table import Table
from kurves.tables.vector_cells import holds_lists

MIN_REPEAT_FRACTION = 0.05  # Fewer repeated rows than this hardly change a metric.
MIN_LEVEL_COUNT = 20  # A column with fewer values is a category,
_MIN_SUBJECT_COUNT = 5  # unless it has a name such as patient_id,
MIN_CODE_COUNT = 10  # or its values are such as P01 and all but fix the label.
# A sample of this many times sqrt(row_count) rows has about 45 repeats at MIN_REPEAT_FRACTION.
_REPEAT_SAMPLE_FACTOR = 30
# Values with many rows, such as states, recur in new data. So the kappa that makes them subjects
# grows with the rows of a value, until it all but fixes the label.
_MIN_KAPPA_PER_ROW, _CONSTANT_LABEL_KAPPA = 1 / 60, 0.8
_MIN_LOG_LIKELIHOOD_RATIO = 10
# The minimum of kappa times the fraction of related rows. Measurements also repeat through
# rounding, so they need more, and most of their rows must be related.
_MIN_TEXT_EFFECT, _MIN_SERIAL_EFFECT, _MIN_NUMBER_EFFECT = 0.1, 0.15, 0.3
_MIN_NUMBER_RELATED_FRACTION = 0.8
_MIN_SERIAL_DENSITY, _MIN_SERIAL_OFFSET = 0.5, 1000
_MIN_TREND_Z = 3
_MAX_SUFFIX_COUNT, _MIN_SUFFIX_FRACTION = 3, 0.9
# S01_3 and S01_left.png; or, without a separator, S01T3 and S01a.
_SUFFIX = r"^(.*[^-_/\\ :#.])[-_/\\ :#.]+[^-_/\\ :#.]+(?:\.[a-z]\w{1,3})?$|^(.*\d)[a-z]+\d*$"
_MAX_RUNS_PER_LEVEL = 1.1
_NUMBER = r"^-?\d+(\.\d+)?$"


@dataclass(frozen=True, kw_only=True)
class Candidate:
    """A column as codes, in the natural order of its distinct values `levels`."""

    name: str
    codes: Ints = field(repr=False)
    levels: pa.Array = field(repr=False)
    numbers: Floats | None = field(repr=False)  # The levels, if all are numbers.
    is_prefix: bool = False

    @classmethod
    def from_numbers(cls, name: str, values: Floats) -> "Candidate":
        is_present, codes = ~np.isnan(values), np.full(len(values), MISSING)
        numbers, codes[is_present] = np.unique(values[is_present], return_inverse=True)
        return cls(name=name, codes=codes, levels=pa.array(numbers), numbers=numbers)

    @classmethod
    def from_texts(cls, name: str, texts: pa.Array) -> "Candidate":
        levels = pc.unique(texts).drop_null()
        levels = levels.filter(pc.invert(pc.is_in(levels, pa.array(GAP_WORDS, levels.type))))
        is_number = pc.match_substring_regex(levels, _NUMBER)
        numbers = pc.if_else(is_number, levels, "0").cast(pa.float64())
        keys = pa.table({"number": numbers, "text": levels})
        order = pc.sort_indices(keys, [(key, "ascending") for key in keys.column_names])
        levels = levels.take(order)
        return cls(
            name=name,
            codes=pc.index_in(texts, levels).fill_null(MISSING).to_numpy(),
            levels=levels,
            numbers=numbers.take(order).to_numpy() if pc.all(is_number).as_py() else None,
        )

    @cached_property
    def masked_codes(self) -> Ints:
        """`codes`, with a placeholder value as MISSING."""
        return mask_placeholder(self.codes)

    @property
    def is_integer(self) -> bool:
        return self.numbers is not None and not (self.numbers % 1).any()

    @property
    def is_code(self) -> bool:
        """Whether the values are text, or serial numbers such as 1 to 80 or 1001 to 1080."""
        if self.numbers is None:
            return True
        is_dense = len(self.numbers) >= _MIN_SERIAL_DENSITY * np.ptp(self.numbers)
        return bool(self.is_integer and is_dense and not 1 < self.numbers[0] < _MIN_SERIAL_OFFSET)

    @property
    def is_numbered(self) -> bool:
        """Whether every value is text with a digit."""
        return pa.types.is_large_string(self.levels.type) and bool(
            pc.all(pc.match_substring_regex(self.levels, r"\d")).as_py()
        )

    @property
    def is_contiguous(self) -> bool:
        """Whether the rows of each value are consecutive."""
        return bool(np.count_nonzero(np.diff(self.codes)) < _MAX_RUNS_PER_LEVEL * len(self.levels))

    def iter_prefixes(self) -> Iterator["Candidate"]:
        """Yield the column without its last part, then without its last two, and so on."""
        prefixes = self.levels
        for _ in range(_MAX_SUFFIX_COUNT if self.numbers is None and len(prefixes) else 0):
            shorter = pc.replace_substring_regex(prefixes, _SUFFIX, r"\1\2")
            if pc.mean(pc.not_equal(shorter, prefixes)).as_py() < _MIN_SUFFIX_FRACTION:
                return
            prefixes = shorter
            by_level = Candidate.from_texts(self.name, prefixes)
            codes = np.append(by_level.codes, MISSING)[self.codes]
            yield replace(by_level, codes=codes, is_prefix=True)

    def to_proposal(self, reason: Reason, is_measurement: bool = False) -> Proposal:
        groups = to_groups(self.masked_codes)
        return Proposal(
            reason=reason, groups=groups, column=self.name, is_measurement=is_measurement
        )


def read_candidate(name: str, parts: Sequence[tuple[Table, Ints]]) -> Candidate:
    """Read the column `name` at the row indices of each table. It is missing where absent."""
    chunks = []
    for table, row_indices in parts:
        column = table.named(name)
        if column is None or holds_lists(table[column].type):
            chunks.append(pa.nulls(len(row_indices), pa.large_string()))
        else:
            chunks += read_identifiers(table, column, row_indices).chunks
    return Candidate.from_texts(name, normalize_identifiers(pa.concat_arrays(chunks)))


def has_repeats(table: Table, name: str) -> bool:
    """Test a sample of the column for repeated values or prefixes, without hashing all rows."""
    sample_size = min(table.rows, _REPEAT_SAMPLE_FACTOR * math.isqrt(table.rows))
    if sample_size == table.rows:
        return True
    row_indices = np.random.default_rng(0).choice(table.rows, sample_size, replace=False)
    sample = read_candidate(name, [(table, row_indices)])
    prefixes = (each for each in sample.iter_prefixes() if len(each.levels) >= MIN_CODE_COUNT)
    return any(_count_repeats(each.codes) for each in (sample, *prefixes))


def _count_repeats(codes: Ints) -> int:
    sizes = np.bincount(codes[codes != MISSING])
    return int(sizes.sum() - np.count_nonzero(sizes))


def is_repeated_identifier(candidate: Candidate) -> bool:
    """Test a column whose name or role marks it as an identifier. No labels are used."""
    min_level_count = MIN_LEVEL_COUNT
    if has_subject_name(candidate.name):
        # Without digits, the values of "subject" may be school subjects.
        if not (candidate.is_numbered or has_identifier_name(candidate.name)):
            return False
        min_level_count = _MIN_SUBJECT_COUNT
    repeat_fraction = _count_repeats(candidate.masked_codes) / len(candidate.codes)
    return len(candidate.levels) >= min_level_count and repeat_fraction >= MIN_REPEAT_FRACTION


def score_subject_column(candidate: Candidate, labels: Ints, row_indices: Ints) -> float:
    """Return the log-likelihood ratio that `candidate` identifies subjects, or 0 if it does not.

    Only the rows at `row_indices` are used.
    """
    codes = candidate.masked_codes[row_indices]
    repeat_count = _count_repeats(codes)
    level_count = np.count_nonzero(codes != MISSING) - repeat_count
    is_numbered_text = candidate.is_prefix or (candidate.numbers is None and candidate.is_numbered)
    min_level_count = MIN_CODE_COUNT if is_numbered_text else MIN_LEVEL_COUNT
    if level_count < min_level_count or repeat_count < MIN_REPEAT_FRACTION * len(codes):
        return 0.0
    codes[codes != MISSING] = renumber_codes(codes[codes != MISSING])
    agreement, null_kappa = LabelAgreement(codes, labels[row_indices]), 0.0
    min_effect = _MIN_TEXT_EFFECT
    if candidate.numbers is not None and not candidate.is_prefix:
        null_kappa = agreement.adjacent_kappa
        min_effect = _MIN_SERIAL_EFFECT if candidate.is_code else _MIN_NUMBER_EFFECT
        if agreement.related_fraction < _MIN_NUMBER_RELATED_FRACTION:
            return 0.0
    kappa = agreement.kappa - null_kappa
    min_kappa = 0.0 if candidate.is_prefix else _MIN_KAPPA_PER_ROW * agreement.median_level_size
    if level_count < MIN_LEVEL_COUNT or min_kappa > _CONSTANT_LABEL_KAPPA:
        min_kappa = _CONSTANT_LABEL_KAPPA
    if kappa < min_kappa or kappa * agreement.related_fraction < min_effect:
        return 0.0
    ratio = agreement.compute_log_likelihood_ratio(null_kappa)
    return ratio if ratio >= _MIN_LOG_LIKELIHOOD_RATIO else 0.0


def _is_measurement(candidate: Candidate, labels: Ints) -> bool:
    """Test for a quantity that is constant within a subject: fractional, or related to the label."""
    if candidate.is_code or not candidate.is_integer:
        return not candidate.is_code
    is_present = candidate.codes != MISSING
    codes, is_majority = candidate.codes[is_present], labels == np.bincount(labels).argmax()
    means = np.bincount(codes, is_majority[is_present]) / np.bincount(codes).clip(1)
    if not np.ptp(means):
        return False
    correlation = np.corrcoef(np.arange(len(means)), means)[0, 1]
    return bool(abs(correlation) * math.sqrt(len(means)) >= _MIN_TREND_Z)


def detect_subjects(
    candidates: Sequence[Candidate], labels: Ints, row_indices: Ints
) -> Proposal | None:
    """Propose the candidate within whose values the labels at `row_indices` agree most."""
    ratios = [score_subject_column(candidate, labels, row_indices) for candidate in candidates]
    if not any(ratios):
        return None
    _, best = min(
        zip(ratios, candidates, strict=True),
        key=lambda pair: (-round(pair[0], 6), not pair[1].is_integer, pair[1].name),
    )
    if best.is_prefix:
        return best.to_proposal("prefix")
    return best.to_proposal("subject", _is_measurement(best, labels))


def sort_identifiers(candidates: Sequence[Candidate], labels: Ints) -> list[Candidate]:
    """Return the repeated identifiers: those of subjects first, then by label agreement."""

    def compute_key(candidate: Candidate) -> tuple[bool, float, str]:
        ratio = LabelAgreement(candidate.masked_codes, labels).compute_log_likelihood_ratio()
        return not has_subject_name(candidate.name), -round(ratio, 6), candidate.name

    repeated = list(filter(is_repeated_identifier, candidates))
    return sorted(repeated, key=compute_key) if len(repeated) > 1 else repeated
