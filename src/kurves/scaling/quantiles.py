"""Quantiles and ranks of a column that may have gaps."""

import numpy as np

from kurves.arrays import Floats


def evenly(ordered: Floats, count: int) -> Floats:
    """Up to `count` values at even steps through a sorted array, both ends among them."""
    return ordered[np.rint(np.linspace(0, len(ordered) - 1, min(count, len(ordered)))).astype(int)]


def present_sorted(column: Floats) -> Floats:
    """The values that are not gaps, sorted; a lone 0 if there are none."""
    ordered = np.sort(column)
    ordered = ordered[: np.searchsorted(ordered, np.nan)]
    return ordered if len(ordered) else np.zeros(1)


def mid_ranks(ordered: Floats, knots: Floats) -> Floats:
    """Where each knot stands among the sorted values, scaled so that ranks have variance 1."""
    places = np.searchsorted(ordered, knots) + np.searchsorted(ordered, knots, "right")
    return np.asarray(places / (2 * len(ordered)) * np.sqrt(12))
