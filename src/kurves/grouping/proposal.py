"""The groups that a detector proposes, and the operations on group codes."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import scipy

from kurves.arrays import Ints

Reason = Literal["explicit", "identifier", "subject", "prefix", "duplicates", "blocks"]

MISSING = -1  # The code of a row without a value.
# A value this much more frequent than any other is a placeholder, such as 0 or "unknown".
_PLACEHOLDER_SIZE_RATIO, _MIN_PLACEHOLDER_FRACTION = 20, 0.05


@dataclass(frozen=True, kw_only=True)
class Proposal:
    """A partition of the rows. `groups` has each row's group code, from 0."""

    reason: Reason
    groups: Ints = field(repr=False)
    column: str | None = None
    is_measurement: bool = False  # Whether `column` is still a valid feature.

    @property
    def source(self) -> str:
        """The name of `reason` in result.json."""
        return "column" if self.reason in ("explicit", "identifier", "subject") else self.reason

    @property
    def group_count(self) -> int:
        return count_groups(self.groups)

    @property
    def related_row_count(self) -> int:
        """The number of rows in groups of two or more."""
        sizes = np.bincount(self.groups)
        return int(sizes[sizes > 1].sum())


@dataclass(frozen=True, kw_only=True)
class Grouping:
    """`groups` merges the `applied` proposals, and is None without any.

    The `unapplied` ones relate rows that are treated as independent all the same.
    """

    applied: list[Proposal] = field(default_factory=list)
    unapplied: list[Proposal] = field(default_factory=list)
    groups: Ints | None = field(default=None, repr=False)

    @property
    def is_detected(self) -> bool:
        return bool(self.applied) and self.applied[0].reason != "explicit"

    @property
    def group_count(self) -> int:
        return 0 if self.groups is None else count_groups(self.groups)

    @property
    def column(self) -> str | None:
        """The column of the first applied proposal, if it has one."""
        return self.applied[0].column if self.applied else None


def count_groups(groups: Ints) -> int:
    return int(np.count_nonzero(np.bincount(groups)))


def renumber_codes(codes: Ints) -> Ints:
    """Return consecutive codes from 0, in the order of the non-negative `codes`."""
    return np.asarray((np.cumsum(np.bincount(codes) > 0, dtype=np.int32) - 1)[codes])


def mask_placeholder(codes: Ints) -> Ints:
    """Return `codes` with MISSING in place of a placeholder value, if there is one."""
    sizes = np.bincount(codes[codes != MISSING], minlength=2)
    second_largest, largest = np.partition(sizes, -2)[-2:]
    min_size = max(_PLACEHOLDER_SIZE_RATIO * second_largest, _MIN_PLACEHOLDER_FRACTION * len(codes))
    return np.where(codes == sizes.argmax(), MISSING, codes) if largest >= min_size else codes


def to_groups(codes: Ints) -> Ints:
    """Convert value codes to group codes. Each MISSING row is a group of its own."""
    is_missing = codes == MISSING
    return renumber_codes(np.where(is_missing, codes.max() + np.cumsum(is_missing), codes))


def find_representatives(groups: Ints) -> Ints:
    """Return the index of the first row of each group, in row order."""
    return np.sort(np.unique(groups, return_index=True)[1])


def connect_rows(row_count: int, first_indices: Ints, second_indices: Ints) -> Ints:
    """Return each row's connected component in the graph with these edges."""
    edges = np.ones(len(first_indices), np.bool_), (first_indices, second_indices)
    graph = scipy.sparse.coo_array(edges, (row_count, row_count)).tocsr()
    return np.asarray(scipy.sparse.csgraph.connected_components(graph, directed=False)[1])


def merge_groups(first: Ints, second: Ints) -> Ints:
    """Return the finest partition that divides no group of `first` or `second`."""
    if count_groups(first) == len(first):
        return second
    offset = int(first.max()) + 1
    components = connect_rows(offset + int(second.max()) + 1, first, offset + second)
    return renumber_codes(components[first])
