"""The finding `outliers`: cells such as 999999999 or -9999, far outside the rest of a column.

Size alone does not tell them from a heavy tail. What does is the empty stretch before them: a tail
thins out step by step, while these are many times as far from the median as any other value.
"""

from dataclasses import dataclass

import numpy as np

from kurves.arrays import Floats, Ints, Mask
from kurves.evaluation.evidence import Detail, Finding
from kurves.scaling.quantiles import present_sorted
from kurves.tables.dataset import Dataset

# A far value is this many times as far out as the rest, times the weight of their tail: about 5
# for a normal column, and 40 for incomes. No natural tail in the public tables reaches it.
_JUMP = 5
_HEAVIEST_TAIL = 200
# Nines are the usual code for "unknown", so for them the tail does not count.
_NINES = np.array([10.0**digits - 1 for digits in range(2, 16)])
# More distinct values than both of these are a second population, and not slips or codes.
_FEW_VALUES, _FEW_VALUES_SHARE = 5, 0.01
# Fewer rows than this away from the median say too little about the column's spread.
_FEWEST_VARYING_ROWS = 10


@dataclass(frozen=True)
class Fence:
    """How far from its median a column's ordinary values go, and how heavy their tail is."""

    median: float
    reach: float
    tail: float

    def excludes(self, cells: Floats) -> Mask:
        distances = np.abs(cells - self.median)
        far = distances > _JUMP * self.reach
        is_nines = np.isin(np.abs(cells[far]), _NINES)
        far[far] = is_nines | (distances[far] > _JUMP * self.tail * self.reach)
        return far


def learn_fence(cells: Floats) -> Fence | None:
    """None if the column varies too little to call any value far."""
    ordered = present_sorted(cells)
    median = float(ordered[len(ordered) // 2])
    varying = ordered[ordered != median]
    if len(varying) < _FEWEST_VARYING_ROWS:
        return None
    values, counts = np.unique(varying, return_counts=True)
    outwards = np.argsort(np.abs(values - median), kind="stable")
    values, rows_within = values[outwards], np.cumsum(counts[outwards])
    distances = np.abs(values - median)

    def fence_after(place: int) -> Fence:
        typical = distances[np.searchsorted(rows_within, rows_within[place] / 2)]
        tail = min(distances[place], _HEAVIEST_TAIL * typical) / typical
        return Fence(median=median, reach=float(distances[place]), tail=float(tail))

    most_far_values = min(max(_FEW_VALUES, _FEW_VALUES_SHARE * len(values)), len(values) / 2)
    for place in np.flatnonzero(distances[1:] > _JUMP * distances[:-1]).tolist():
        beyond = values[place + 1 :]
        far_rows = len(varying) - rows_within[place]
        few_beyond = len(beyond) <= most_far_values and far_rows < len(ordered) / 2
        enough_within = rows_within[place] >= _FEWEST_VARYING_ROWS
        if few_beyond and enough_within and fence_after(place).excludes(beyond).all():
            return fence_after(place)
    return fence_after(len(values) - 1)


def learn_fences(data: Dataset, rows: Ints) -> dict[int, Fence]:
    """For each column of numbers that has one, by its place among the features."""
    fences = {}
    for place, column in enumerate(data.schema.columns):
        if column.kind == "number" and (fence := learn_fence(data.features.numbers[rows, place])):
            fences[place] = fence
    return fences


def outliers(data: Dataset, training: Ints) -> list[Finding]:
    findings = []
    for place, fence in learn_fences(data, training).items():
        cells = data.features.numbers[:, place]
        far = fence.excludes(cells)
        if not far.any():
            continue
        farthest = int(np.nanargmax(np.abs(cells - fence.median) * far))
        evidence: dict[str, Detail] = {
            "column": data.schema.names[place],
            "value": float(cells[farthest]),
            "row": int(data.row_numbers[farthest]) + 1,
            "count": int(far.sum()),
            "low": float(np.nanmin(cells[~far])),
            "high": float(np.nanmax(cells[~far])),
        }
        in_test = data.is_test is not None and data.is_test[farthest]
        findings.append(Finding("outliers", evidence, "test" if in_test else "main"))
    return findings
