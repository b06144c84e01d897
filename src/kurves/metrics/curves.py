"""ROC and PR curves for drawing: thinned, averaged over folds, and with pointwise bands."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kurves.arrays import Floats
from kurves.metrics.areas import OneVsRest
from kurves.metrics.intervals import clopper_pearson
from kurves.metrics.ranking import Area, Counts, ratio

POINTS = 400  # More cannot be told apart in a figure.
# Both grids are denser near 0, where a curve for rare positives does its turning.
_GRID = np.union1d(np.linspace(0, 1, POINTS * 3 // 4 + 1), np.geomspace(1e-5, 0.05, POINTS // 4))
_BAND_GRID = np.union1d(np.linspace(0, 1, 101), np.geomspace(1e-4, 0.03, 24))
_LOWEST_BAND_RECALL = 0.005  # Precision is undefined at 0.
_MOST_DRAWN_FOLDS = 20
_FPR_DECADES = 6


@dataclass(frozen=True)
class Line:
    """Corners to join with straight segments. A PR line spells out its steps."""

    x: Floats
    y: Floats


@dataclass(frozen=True)
class Band:
    x: Floats
    low: Floats
    high: Floats


def thin(counts: Counts, most: int = POINTS) -> Counts:
    """Exact rows spread evenly along both curves, with extra ones at a low FPR."""
    if len(counts) <= most:
        return counts
    fpr = np.nan_to_num(counts.fpr)
    log_fpr = np.log10(fpr + 10.0**-_FPR_DECADES) / _FPR_DECADES
    travelled = np.nan_to_num(counts.recall) + fpr + log_fpr
    rows = np.searchsorted(travelled, np.linspace(travelled[0], travelled[-1], most - 1))
    return counts[np.union1d(rows.clip(max=len(counts) - 1), [len(counts) - 1])]


def _grid(corners: list[Floats]) -> Floats:
    exact = np.unique(np.concatenate([[0.0, 1.0], *corners]))
    return exact if len(exact) <= POINTS else _GRID


def _heights(x: Floats, y: Floats, grid: Floats) -> tuple[Floats, Floats]:
    """A rising line's height on arriving at each grid value, and on leaving it."""
    return np.interp(-grid, -x[::-1], y[::-1]), np.interp(grid, x, y)


def _fprs_around_rises(counts: Counts) -> Floats:
    rises = np.flatnonzero(np.diff(counts.tp))
    return counts.fpr[np.append(rises, rises + 1)]


def mean_roc(folds: list[Counts]) -> Line:
    """The vertical average. Tied scores give a slanted segment, as they count half in AUC."""
    folds = [counts.from_nothing() for counts in folds]
    grid = _grid([_fprs_around_rises(counts) for counts in folds])
    heights = np.mean([_heights(counts.fpr, counts.recall, grid) for counts in folds], axis=0)
    return Line(x=grid.repeat(2), y=heights.T.ravel())


def mean_pr(folds: list[Counts]) -> Line:
    """The vertical average in steps. Each step is the mean over its width, so the area is AP."""
    folds = [counts[np.diff(counts.tp, prepend=0) > 0] for counts in folds]
    grid = _grid([counts.recall for counts in folds])
    grid = grid[np.diff(grid, append=2) > 1e-9]
    areas = np.zeros(len(grid))
    for counts in folds:
        recall = np.append(0.0, counts.recall)
        area_so_far = np.append(0.0, np.cumsum(np.diff(recall) * counts.precision))
        areas += np.interp(grid, recall, area_so_far)
    heights = np.diff(areas) / np.diff(grid) / len(folds)
    return Line(x=grid.repeat(2)[1:-1], y=heights.repeat(2))


def _band(line: Line, grid: Floats, x_size: float, y_size: float) -> Band:
    """Add in squares the binomial doubt about a rising line's height and about its position."""
    arriving, leaving = _heights(line.x, line.y, grid)
    left, right = clopper_pearson(grid, x_size)
    lowest, highest = clopper_pearson(arriving, y_size)[0], clopper_pearson(leaving, y_size)[1]
    at_left, at_right = _heights(line.x, line.y, left)[0], _heights(line.x, line.y, right)[1]
    low = arriving - np.hypot(arriving - lowest, arriving - at_left)
    high = leaving + np.hypot(highest - leaving, at_right - leaving)
    return Band(x=grid, low=low.clip(0, 1), high=high.clip(0, 1))


def _pr_band(folds: list[Counts], roc: Line, pr: Line, positives: float, negatives: float) -> Band:
    """Precision at a recall follows from the FPR there, whose band is the ROC band turned over."""
    grid = _BAND_GRID[_BAND_GRID >= _LOWEST_BAND_RECALL]
    odds = np.mean([counts.skew * counts.negatives / counts.positives for counts in folds])
    # Tied scores make a step, which has the precision of its far end.
    step_ends = [
        counts.recall[np.searchsorted(counts.recall, grid).clip(max=len(counts) - 1)]
        for counts in folds
    ]
    heights = [np.interp(grid, pr.x, pr.y)]
    for recall in (grid, np.mean(step_ends, axis=0)):
        fpr = _band(Line(x=roc.y, y=roc.x), recall, positives, negatives)
        heights += [ratio(recall, recall + odds * end) for end in (fpr.high, fpr.low)]
    return Band(x=grid, low=np.min(heights, axis=0), high=np.max(heights, axis=0))


@dataclass(frozen=True)
class Curves:
    """One class's two curves. Of many classes few are drawn, so each waits until it is asked for."""

    folds: list[Counts]
    positives: float  # In independent rows.
    negatives: float

    @classmethod
    def of(cls, one: OneVsRest) -> "Curves":
        folds = [sample.ranking.outline for sample in one.samples.values()]
        return cls(folds, *(size / one.inflation for size in one.pooled.sizes))

    @cached_property
    def means(self) -> dict[Area, Line]:
        return {Area.AUC: mean_roc(self.folds), Area.AP: mean_pr(self.folds)}

    def of_folds(self, area: Area) -> list[Line]:
        drawn = self.folds if 1 < len(self.folds) <= _MOST_DRAWN_FOLDS else []
        return [(mean_roc if area is Area.AUC else mean_pr)([counts]) for counts in drawn]

    def band(self, area: Area) -> Band:
        roc, pr = self.means.values()
        if area is Area.AUC:
            return _band(roc, _BAND_GRID, self.negatives, self.positives)
        return _pr_band(self.folds, roc, pr, self.positives, self.negatives)
