"""Fit a scaling, on training rows only.

`levels` is the number of levels of each categorical column, and 0 for a column of numbers.
"""

from collections.abc import Collection

import numpy as np

from kurves.arrays import Floats, Ints
from kurves.scaling.combined import combined_scaling
from kurves.scaling.learned import learned_scaling
from kurves.scaling.lesson import Lesson
from kurves.scaling.quantiles import evenly, mid_ranks, present_sorted
from kurves.scaling.shapes import MOST_INDICATORS, MOST_STUDIED_CLASSES
from kurves.scaling.transform import Curve, Indicators, Linear, Scaling

LEARNERS = {"learned": learned_scaling, "combined": combined_scaling}
SCALINGS = ("standard", "rank", *LEARNERS, "none")
_RANK_KNOTS = 256
_SMALLEST_EXPONENT = -1000  # Of two. Its inverse must not overflow.


def linear_scaling(features: Floats, columns: Ints, standardise: bool) -> Linear:
    # Sorted first, so that the order of the rows does not change a sum.
    ordered = features.T[columns]
    ordered.sort()
    present, each = (~np.isnan(ordered)).sum(axis=1), np.arange(len(columns))
    medians = np.nan_to_num(ordered[each, (present - 1) // 2] / 2 + ordered[each, present // 2] / 2)
    if not standardise:
        ones, zeros = np.ones(len(columns)), np.zeros(len(columns))
        return Linear(columns=columns, medians=medians, unit=ones, centre=zeros, spread=ones)
    np.copyto(ordered, medians[:, None], where=np.isnan(ordered))
    low, high = ordered.min(axis=1), ordered.max(axis=1)
    varies = high > low
    exponents = np.frexp(np.maximum(high, -low))[1].clip(min=_SMALLEST_EXPONENT)
    unit = np.where(varies, np.ldexp(1.0, -exponents), 1)
    ordered[~varies] = 0
    ordered *= unit[:, None]
    return Linear(
        columns=columns,
        medians=medians,
        unit=unit,
        centre=np.where(varies, ordered.mean(axis=1), low),
        spread=np.where(varies, ordered.std(axis=1), 1),
    )


def _ranks(features: Floats, column: int) -> Curve:
    ordered = present_sorted(features[:, column])
    knots = np.unique(evenly(ordered, _RANK_KNOTS))
    ranks = mid_ranks(ordered, knots)
    at_median = float(np.interp(ordered[len(ordered) // 2], knots, ranks))
    return Curve(column=column, knots=knots, values=ranks, at_gap=at_median)


def _indicators(features: Floats, columns: Ints) -> Indicators | None:
    if not len(columns):
        return None
    common_codes = []
    for column in columns:
        codes, counts = np.unique(features[:, column], return_counts=True)
        common_codes.append(codes[np.argsort(-counts, kind="stable")[:MOST_INDICATORS]])
    return Indicators(
        columns=columns.repeat(list(map(len, common_codes))), codes=np.concatenate(common_codes)
    )


def prepared_width(levels: Ints, classes: int) -> int:
    """About the most coordinates that any scaling makes. Each class adds a discriminant."""
    for_a_number = 2 if classes == 2 else 4
    by_column = np.where(levels > 0, np.minimum(levels + 1, MOST_INDICATORS), for_a_number)
    return int(by_column.sum()) + min(classes, MOST_STUDIED_CLASSES)


def plain_scaling(name: str, features: Floats, levels: Ints) -> Scaling:
    """One that does not look at the labels."""
    numbers, indicators = np.flatnonzero(levels == 0), _indicators(features, np.flatnonzero(levels))
    if name == "rank":
        curves = tuple(_ranks(features, column) for column in numbers.tolist())
        return Scaling(curves=curves, indicators=indicators)
    return Scaling(
        linear=linear_scaling(features, numbers, name == "standard"), indicators=indicators
    )


def fit_scalings(
    names: Collection[str], features: Floats, labels: Ints, levels: Ints, seed: int
) -> dict[str, Scaling]:
    """Several at once, as the learned ones share most of their work."""
    scalings = {
        name: plain_scaling(name, features, levels) for name in names if name not in LEARNERS
    }
    if learners := [name for name in names if name in LEARNERS]:
        lesson = Lesson.of(features, labels, levels)
        for name in learners:
            scalings[name] = LEARNERS[name](lesson, seed) if lesson else _no_distance(len(levels))
    return scalings


def _no_distance(columns: int) -> Scaling:
    """For rows in which no column varies."""
    flat = Curve(column=0, knots=np.zeros(1), values=np.zeros(1), at_gap=0.0)
    return Scaling(curves=(flat,), column_weights=np.zeros(columns))
