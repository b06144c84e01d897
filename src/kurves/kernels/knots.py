"""Find a column's cells among rising knots, and interpolate between those."""

import numpy as np

from kurves.arrays import Array, Floats, Ints
from kurves.kernels.jit import kernel

_SEARCHED_TOGETHER = 256  # Their steps do not wait for each other, as those of one search must.


@kernel
def _search_sorted(knots: Floats, cells: Floats, places: Array) -> None:
    for start in range(0, len(cells), _SEARCHED_TOGETHER):
        some_cells, their_places = cells[start : start + _SEARCHED_TOGETHER], places[start:]
        remaining = len(knots) + 1
        while remaining > 1:
            half = remaining >> 1
            for i in range(len(some_cells)):
                is_beyond = not some_cells[i] <= knots[np.uint64(their_places[i] + half - 1)]
                their_places[i] += half * is_beyond
            remaining -= half


def search_sorted(knots: Floats, cells: Floats) -> Ints:
    """As `np.searchsorted`, in int32, and several times as fast where the cells are in no order."""
    places = np.zeros(cells.shape, np.int32)
    _search_sorted(np.ascontiguousarray(knots), cells.ravel(), places.ravel())
    return places


@kernel
def add_interpolated(
    cells: Floats, places: Array, knots: Floats, table: Floats, first: int, out: Floats
) -> None:
    """Add to each row of `out` the vector that its cell has on a piecewise-linear path.

    Parameters
    ----------
    cells : float64 (n_rows,)
        One column, with NaN at gaps.
    places : int32 (n_rows,)
        Their places among the knots, from `search_sorted`.
    knots : float64 (n_knots,)
        Rising values of the column. Beyond them, the path stands still.
    table : float64 (n_knots + 1, n_coordinates)
        The vector at each knot, and last that of a gap.
    first : int
        The column of `out` at which the vector starts.
    out : float64 (n_rows, first + n_coordinates or more)
        Output.
    """
    last, width = len(knots) - 1, table.shape[1]
    for row in range(len(cells)):
        cell, place = cells[row], np.int64(places[row])
        above = np.uint64(place if place < last else last)
        below = np.uint64(place - 1 if place > 0 else 0)
        share = (knots[above] - cell) / (knots[above] - knots[below]) if below < above else 0.0
        if cell != cell:
            above = below = np.uint64(last + 1)
        if width == 1:  # Spares the start of a vector loop, which costs more than the work.
            start = table[above, 0]
            out[row, np.uint64(first)] += start + share * (table[below, 0] - start)
            continue
        starts, ends, totals = table[above], table[below], out[row, first:]
        for j in range(width):
            totals[j] += starts[j] + share * (ends[j] - starts[j])
