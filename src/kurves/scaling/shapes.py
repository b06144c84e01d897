"""The functions of one column that a learned distance is built from.

A number has its level (half rank, half standard score), its standard score and its effect on the
class. A category has its effect, and an indicator for each common level.
"""

import math
import zlib
from dataclasses import dataclass

import numpy as np

from kurves.arrays import Floats, Ints
from kurves.kernels.knots import search_sorted
from kurves.scaling.effects import class_effect
from kurves.scaling.quantiles import evenly, mid_ranks, present_sorted
from kurves.scaling.transform import Curve, Path
from kurves.tables.columns.categories import UNSEEN

MOST_INDICATORS = 48  # For one column. Rarer levels have 0 in all of them.
MOST_STUDIED_CLASSES = 32  # Only the largest so many have an effect and a discriminant.
_KNOTS_BY_ROWS, _KNOTS_BY_VALUES = 33, 256
_MOST_EFFECTS = 3  # With more than two classes, the strongest are kept.
_FARTHEST_SCORE = 5  # In standard deviations. One wild cell must not steer a direction.
_NO_SPREAD = 1e-9


@dataclass(frozen=True, kw_only=True)
class Shape:
    """Values by bin, with mean 0 and variance 1.

    `promise` is a first guess at its use: the spread of the log-odds that it explains.
    """

    values: Floats
    promise: float


@dataclass(frozen=True, kw_only=True)
class BinnedColumn:
    """A column's rows in bins, one for each knot and a last one for gaps."""

    column: int
    is_category: bool
    knots: Floats
    bins: Ints
    shapes: list[Shape]  # Each can be a coordinate.
    inputs: list[Floats]  # By bin: what a combination of columns is a weighted sum of.
    fingerprint: int  # From counts alone, as the last bits of an effect differ between processors.

    @property
    def promise(self) -> float:
        return max((shape.promise for shape in self.shapes), default=0.0)

    def _at_every_knot(self, by_bin: Floats) -> tuple[Floats, Floats]:
        """Knots and values, in which a level that these rows lack counts as an unseen one."""
        if not self.is_category:
            return self.knots, by_bin
        codes = np.arange(UNSEEN, self.knots[-1] + 2)
        bins = np.zeros(len(codes) + 1, int)
        bins[(self.knots - UNSEEN).astype(int)], bins[-1] = np.arange(len(self.knots)), -1
        return codes, by_bin[bins]

    def curve(self, by_bin: Floats) -> Curve:
        knots, values = self._at_every_knot(by_bin)
        return Curve(column=self.column, knots=knots, values=values[:-1], at_gap=float(values[-1]))

    def path(self, by_bin: Floats) -> Path:
        knots, table = self._at_every_knot(by_bin)
        return Path(column=self.column, knots=knots, table=np.ascontiguousarray(table))


def _centred(values: Floats, rows: Floats) -> Floats:
    return values - (values * rows).sum() / rows.sum()


def _spread(values: Floats, rows: Floats) -> float:
    return math.sqrt((_centred(values, rows) ** 2 * rows).sum() / rows.sum())


def studied_classes(sizes: Floats | Ints) -> Ints:
    """In their order. Of two classes, one tells all."""
    classes = np.flatnonzero(sizes)
    classes = np.sort(classes[np.argsort(-sizes[classes], kind="stable")[:MOST_STUDIED_CLASSES]])
    return classes[1:] if len(classes) == 2 else classes


def _effects(by_class: Floats, positions: Floats | None) -> list[Floats]:
    """The strongest first."""
    rows = by_class.sum(axis=0)
    classes = studied_classes(by_class.sum(axis=1))
    effects = [
        class_effect(rows, hits, positions) for hits in by_class[classes] if hits.sum() < rows.sum()
    ]
    # Rounded, so that equal effects stay in the order of their classes on every processor.
    effects.sort(key=lambda effect: -round(_spread(effect, rows), 9))
    return effects[:_MOST_EFFECTS]


def _shapes(candidates: list[tuple[Floats, float]], rows: Floats) -> list[Shape]:
    spreads = [_spread(values, rows) for values, _ in candidates]
    return [
        Shape(values=_centred(values, rows) / spread, promise=promise)
        for (values, promise), spread in zip(candidates, spreads, strict=True)
        if spread > _NO_SPREAD
    ]


def _count(bins: Ints, labels: Ints, knots: Floats) -> Floats:
    """As [class, bin]."""
    classes = int(labels.max()) + 1
    counts = np.bincount(bins * classes + labels, minlength=(len(knots) + 1) * classes)
    return counts.reshape(-1, classes).T.astype("<f8")


def bin_category(column: int, cells: Floats, labels: Ints) -> BinnedColumn:
    knots = np.append(UNSEEN, np.unique(cells[~np.isnan(cells)]))
    bins = search_sorted(knots, cells)
    by_class = _count(bins, labels, knots)
    rows = by_class.sum(axis=0)
    shapes = _shapes([(effect, _spread(effect, rows)) for effect in _effects(by_class, None)], rows)
    common = np.argsort(-rows, kind="stable")[: min(MOST_INDICATORS, np.count_nonzero(rows))]
    indicators = [(np.arange(len(rows)) == level) - rows[level] / len(cells) for level in common]
    return BinnedColumn(
        column=column,
        is_category=True,
        knots=knots,
        bins=bins,
        shapes=shapes,
        inputs=[*(shape.values * shape.promise for shape in shapes), *indicators],
        fingerprint=zlib.crc32(by_class.tobytes()),
    )


def bin_number(column: int, cells: Floats, labels: Ints) -> BinnedColumn:
    ordered, gaps = present_sorted(cells), np.isnan(cells)
    # Knots among the distinct values as well resolve the tail of a column that is mostly 0.
    distinct = ordered[np.append(True, ordered[1:] != ordered[:-1])]
    knots = np.union1d(evenly(ordered, _KNOTS_BY_ROWS), evenly(distinct, _KNOTS_BY_VALUES))
    bins = search_sorted(knots[:-1] / 2 + knots[1:] / 2, cells)
    bins[gaps] = len(knots)
    by_class, ranks = _count(bins, labels, knots), mid_ranks(ordered, knots)
    rows = by_class.sum(axis=0)
    positions = (ranks / np.sqrt(12) + np.linspace(0, 1, len(knots))) / 2
    effects = _effects(by_class, positions)
    # The level tells much the same as the effect, so the effect starts with half its promise.
    candidates = [(effect, _spread(effect, rows) / 2) for effect in effects]
    inputs = []
    if len(knots) > 1:
        scaled = knots / np.abs(knots).max()  # Its squares stay within range.
        scores = _centred(scaled, rows[:-1]) / _spread(scaled, rows[:-1])
        median = ordered[len(ordered) // 2]
        level, score = (
            np.append(values, np.interp(median, knots, values))
            for values in (ranks + scores, scores.clip(-_FARTHEST_SCORE, _FARTHEST_SCORE))
        )
        if len(knots) == 2 and not gaps.any():  # Two values have only one shape.
            candidates = []
        candidates.append((level, _spread(effects[0], rows) if effects else 0.0))
        inputs.append(_centred(score, rows))
    shapes = _shapes(candidates, rows)
    return BinnedColumn(
        column=column,
        is_category=False,
        knots=knots,
        bins=bins,
        shapes=shapes,
        inputs=[*(shape.values * shape.promise for shape in shapes), *inputs],
        fingerprint=zlib.crc32(by_class.tobytes()),
    )
