"""Run the detectors in order of certainty, and merge their proposals into one set of groups."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from kurves.arrays import Ints
from kurves.grouping.blocks import detect_blocks
from kurves.grouping.columns import (
    Candidate,
    detect_subjects,
    score_subject_column,
    sort_identifiers,
)
from kurves.grouping.duplicates import detect_duplicates
from kurves.grouping.proposal import (
    MISSING,
    Grouping,
    Proposal,
    count_groups,
    find_representatives,
    merge_groups,
    to_groups,
)
from kurves.tables.columns.identifiers import has_subject_name
from kurves.tables.features import Features

_MAX_GROUP_FRACTION = 0.5  # With a larger group, the rows cannot be split into useful folds.
_MIN_LEVELS_PER_DISTINCT_ROW = 0.8
_COMPARED_PAIR_COUNT = 1000
_MIN_MERGED_FRACTION = 0.01  # A proposal that merges fewer of the groups adds nothing.


@dataclass(frozen=True, kw_only=True)
class DetectionInput:
    """`identifiers` are grouped by their names alone; `candidates` need agreeing labels."""

    labels: Ints
    identifiers: Sequence[Candidate] = ()
    candidates: Sequence[Candidate] = ()
    features: Features | None = None
    levels: Ints | None = None  # As in `Schema.levels`.
    allows_blocks: bool = True


class _GroupMerger:
    """Accumulates proposals. Later detectors see one representative row of each group."""

    def __init__(self, labels: Ints, groups: Ints | None) -> None:
        self._labels = labels
        self.groups = np.arange(len(labels)) if groups is None else groups
        self.representatives = self.groups if groups is None else find_representatives(groups)
        self.accepted: list[Proposal] = []
        self.rejected: list[Proposal] = []

    def _are_classes(self, groups: Ints) -> bool:
        """Test whether most classes lie in one group each, as when the label names the subject."""
        pairs = np.unique(self._labels.astype(np.int64) * len(groups) + groups)
        group_counts = np.bincount(pairs // len(groups))
        return bool(np.median(group_counts[group_counts > 0]) == 1)

    def add_proposal(self, proposal: Proposal, row_indices: Ints | None = None) -> None:
        """Merge `proposal`, whose groups are those of the rows at `row_indices` if given."""
        if row_indices is not None:
            codes = np.full(len(self._labels), MISSING)
            codes[row_indices] = proposal.groups
            proposal = replace(proposal, groups=to_groups(codes))
        merged = merge_groups(self.groups, proposal.groups)
        adds_nothing = count_groups(merged) > (1 - _MIN_MERGED_FRACTION) * len(self.representatives)
        if adds_nothing or self._are_classes(proposal.groups):
            return
        if np.bincount(merged).max() > _MAX_GROUP_FRACTION * len(merged):
            self.rejected.append(proposal)
            return
        self.accepted.append(proposal)
        self.groups, self.representatives = merged, find_representatives(merged)

    def add_subjects(self, candidates: Sequence[Candidate], row_indices: Ints) -> None:
        """Merge the best subject column, and then any coarser prefix of it."""
        while proposal := detect_subjects(candidates, self._labels, row_indices):
            group_count = len(self.representatives)
            self.add_proposal(proposal)
            if len(self.representatives) == group_count:
                return
            column = next(each for each in candidates if each.name == proposal.column)
            candidates, row_indices = list(column.iter_prefixes()), self.representatives

    def select_features(self, features: Features) -> tuple[Features, Ints]:
        """Return the features and the labels of the representatives."""
        if len(self.representatives) == len(self._labels):
            return features, self._labels
        return features[self.representatives], self._labels[self.representatives]


def _is_lone_key(candidate: Candidate, inputs: DetectionInput) -> bool:
    """Test for integers whose rows differ in most numeric features, as copies of a row do not."""
    if not candidate.is_integer or inputs.features is None:
        return False
    order = np.argsort(candidate.codes, kind="stable")
    pairs = np.flatnonzero(np.diff(candidate.codes[order]) == 0)[-_COMPARED_PAIR_COUNT:]
    first, second = (inputs.features.numbers[order[pairs + step]] for step in (0, 1))
    return bool(len(pairs) and (np.abs(first - second) > 0).mean() > 0.5)


def _add_codes_and_duplicates(merger: _GroupMerger, inputs: DetectionInput) -> None:
    """Merge a subject column of text or serial numbers, and then any further duplicates."""
    codes = [candidate for candidate in inputs.candidates if candidate.is_code]
    row_indices, duplicates = merger.representatives, []
    if inputs.features is not None and inputs.levels is not None:
        duplicates = list(
            detect_duplicates(*merger.select_features(inputs.features), inputs.levels)
        )
    distinct_indices = row_indices
    if duplicates:
        # Among copies any column looks like a subject column, so it must be as fine as they are,
        # or show its agreement among the distinct rows.
        groups = functools.reduce(merge_groups, (proposal.groups for proposal in duplicates))
        distinct_indices = row_indices[find_representatives(groups)]
        min_level_count = _MIN_LEVELS_PER_DISTINCT_ROW * len(distinct_indices)
        fine = (each for each in inputs.candidates if len(each.levels) >= min_level_count)
        merger.add_subjects(
            [each for each in fine if each.is_code or _is_lone_key(each, inputs)], row_indices
        )
        if len(merger.representatives) < len(row_indices):
            # That column explains the duplicates, and chains of them would link its subjects.
            return _add_codes_and_duplicates(merger, inputs)
    merger.add_subjects(codes, distinct_indices)
    for proposal in duplicates:
        merger.add_proposal(proposal, row_indices)


def detect_groups(inputs: DetectionInput, known_groups: Ints | None = None) -> Grouping:
    """Detect the related rows that `known_groups` do not already hold together."""
    if not (inputs.identifiers or inputs.candidates or inputs.features):
        return Grouping()  # Without an array for each of what may be 100,000,000 scores.
    merger, labels = _GroupMerger(inputs.labels, known_groups), inputs.labels
    identifiers = sort_identifiers(inputs.identifiers, labels)
    if identifiers and known_groups is None:
        merger.add_proposal(identifiers.pop(0).to_proposal("identifier"))
    for identifier in identifiers:
        # A further identifier, such as a hospital's, counts only if the labels agree within it.
        if has_subject_name(identifier.name) or score_subject_column(
            identifier, labels, merger.representatives
        ):
            merger.add_proposal(identifier.to_proposal("identifier"))
    _add_codes_and_duplicates(merger, inputs)
    blocks = None
    if inputs.allows_blocks and inputs.features is not None and inputs.levels is not None:
        blocks = detect_blocks(*merger.select_features(inputs.features), inputs.levels)
    # A slowly changing measurement repeats its values without identifying a subject.
    numbers = [c for c in inputs.candidates if not c.is_code and (not blocks or c.is_contiguous)]
    row_indices = merger.representatives
    merger.add_subjects(numbers, row_indices)
    if blocks and len(merger.representatives) == len(row_indices):
        merger.add_proposal(blocks, row_indices)
    return Grouping(
        applied=merger.accepted,
        unapplied=merger.rejected,
        groups=merger.groups if merger.accepted else None,
    )
