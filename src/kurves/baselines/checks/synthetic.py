"""The finding `synthetic`: a class whose rows lie on lines between each other.

SMOTE and its kin make a row at a random point between two near rows of a class. So some rows of
each class are probed for such a pair. Lines that the data have by nature are set aside.
Interpolating each column with a step of its own leaves no line, but values with extra decimals.
"""

from dataclasses import dataclass

import numpy as np

from kurves.arrays import Floats, Ints, Mask
from kurves.baselines.checks.lines import best_lines, lucky_decoys, nearest
from kurves.baselines.checks.precision import detect_off_grid_classes
from kurves.evaluation.evidence import Finding
from kurves.scaling.quantiles import present_sorted
from kurves.tables.dataset import Dataset

# Bounds on the work.
_SCANNED_ROWS = 100_000
_PROFILED_ROWS = 5_000
_MOST_COLUMNS, _MOST_CLASSES = 40, 100
_PROBES = 120
_NEIGHBORS = 20  # SMOTE draws among 5 real neighbours, but made rows crowd in before them.

# A column with fewer values may be a coded category, which SMOTENC does not interpolate.
_FEWEST_VALUES = 10
# Columns whose ranks correlate this well are one quantity, and give their evidence once.
_SAME_QUANTITY = 0.995
_ROUNDING_OF_A_SUM = 2.5  # In steps: what the rounding of its terms can leave unexplained.
_SIX_DIGITS = 1e-5  # What float32, or printing with %g, keeps of a value.

# These were chosen on the public tables, as they are and oversampled.
_DECOY_WEIGHT = 2  # More than 1, as the count of decoys is itself noisy.
_PARALLEL, _SAME_WAY = 0.999, 0.5  # Cosines.
_STRIDE = 3  # Rows apart: enough for a rounded series to have moved.
_FEWEST_ON_LINES, _SMALLEST_SHARE = 8, 0.15
_CONTRAST = 4  # How many times rarer lines must be in some other class.
_COMPARABLE_SIZE = 1 / 3  # A much smaller class may show no lines only for being sparse.


@dataclass(frozen=True)
class _Probed:
    """One class: its rows, how many were probed, and how many probes and decoys lay on lines."""

    rows: int
    probes: int
    on_lines: int
    on_lines_of_any_kind: int
    decoys: int

    @property
    def share(self) -> float:
        return self.on_lines / self.probes

    @property
    def has_lines(self) -> bool:
        beyond_luck = self.on_lines - _DECOY_WEIGHT * self.decoys
        return beyond_luck >= max(_FEWEST_ON_LINES, _SMALLEST_SHARE * self.probes)

    def stands_out_from(self, other: "_Probed") -> bool:
        other_share = (other.on_lines_of_any_kind - other.decoys) / other.probes
        return other.rows >= _COMPARABLE_SIZE * self.rows and _CONTRAST * other_share <= self.share


@dataclass(frozen=True)
class _Ruler:
    """Measures some columns from their medians, in steps of their rounding."""

    columns: Ints
    medians: Floats
    steps: Floats

    def measure(self, features: Floats, rows: Ints) -> Floats:
        cells = features[np.ix_(rows, self.columns)]
        points = np.nan_to_num((cells - self.medians) / self.steps)
        # A wild cell must not swamp the sums of squares.
        return points.clip(-10 / _SIX_DIGITS, 10 / _SIX_DIGITS)


def _rounding_step(cells: Floats) -> float:
    ordered = present_sorted(cells)
    smallest_gap = np.diff(np.unique(ordered)).min()
    large_value = np.quantile(np.abs(ordered), 0.99)
    return float(max(smallest_gap, _SIX_DIGITS * large_value))


def _unit(vectors: Floats) -> Floats:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-300)


def _ruler(data: Dataset, rows: Ints) -> _Ruler:
    """For the columns of numbers with the most distinct values, one for each quantity."""
    sample = data.features.numbers[rows[:_PROFILED_ROWS]]
    numbers = [i for i, column in enumerate(data.schema.columns) if column.kind == "number"]
    distinct = {i: len(np.unique(present_sorted(sample[:, i]))) for i in numbers}
    finest = sorted(
        (i for i in numbers if distinct[i] >= _FEWEST_VALUES), key=lambda i: -distinct[i]
    )
    columns = np.array(finest[:_MOST_COLUMNS], int)
    medians = np.array([np.nanmedian(sample[:, i]) for i in columns])
    steps = np.array([_rounding_step(data.features.numbers[rows, i]) for i in columns])
    points = _Ruler(columns, medians, steps).measure(sample, np.arange(len(sample)))
    kept = _independent_columns(points)
    return _Ruler(columns=columns[kept], medians=medians[kept], steps=steps[kept])


def _independent_columns(points: Floats) -> list[int]:
    """Those that neither rise and fall with an earlier one, nor are a sum of earlier ones."""
    ranks = np.empty(points.T.shape)
    for column, cells in enumerate(points.T):
        ranks[column] = np.searchsorted(np.sort(cells), cells)
    ranks = _unit(ranks - ranks.mean(axis=1, keepdims=True))
    unexplained = points - points.mean(axis=0)
    kept: list[int] = []
    for column in range(points.shape[1]):
        is_twin = (np.abs(ranks[kept] @ ranks[column]) > _SAME_QUANTITY).any()
        is_sum = unexplained[:, column].std() < _ROUNDING_OF_A_SUM
        if not is_twin and not is_sum:
            kept.append(column)
            direction = _unit(unexplained[:, column])
            unexplained -= np.outer(direction, direction @ unexplained)
    return kept


def _lawful(directions: Floats, from_zero: Floats) -> Mask:
    """Lines that many share, as where an amount equals a balance, and lines of a fixed ratio."""
    directions = _unit(directions)
    parallel = np.abs(directions @ directions.T) > _PARALLEL
    through_zero = np.abs((directions * _unit(from_zero)).sum(axis=1)) > _PARALLEL
    return through_zero | (parallel.sum(axis=1) > len(directions) / 3)


def _in_a_series(data: Dataset, ruler: _Ruler, rows: Ints, spreads: Floats) -> Mask:
    """Whether the table's rows keep moving the same way through each of these."""
    before, here, after = (
        ruler.measure(data.features.numbers, (rows + offset) % len(data.features.numbers)) / spreads
        for offset in (-_STRIDE, 0, _STRIDE)
    )
    return (_unit(here - before) * _unit(after - here)).sum(axis=1) > _SAME_WAY


def _probe(data: Dataset, ruler: _Ruler, members: Ints, probes: Ints) -> _Probed:
    """`members` are the rows of one class, and `probes` are places among them."""
    points = ruler.measure(data.features.numbers, members)
    places, spreads = points[probes], points.std(axis=0).clip(1)
    # The oversampler may have measured distances in the columns as they are, or standardised.
    as_given = nearest(points * (ruler.steps / ruler.steps.max()), probes, _NEIGHBORS)
    neighbors = np.hstack([as_given, nearest(points / spreads, probes, _NEIGHBORS)])
    lines = best_lines(points, neighbors, places)

    found = lines.is_on_it & ~_in_a_series(data, ruler, members[probes], spreads)
    from_zero = places + ruler.medians / ruler.steps
    found[found] = ~_lawful(lines.directions[found] / spreads, from_zero[found] / spreads)
    return _Probed(
        rows=len(members),
        probes=len(probes),
        on_lines=int(found.sum()),
        on_lines_of_any_kind=int(lines.is_on_it.sum()),
        decoys=int(lucky_decoys(points, neighbors, places, lines).sum()),
    )


def _classes_as_given(data: Dataset) -> tuple[Ints, tuple[str, ...]]:
    """The table's classes, also where `--positive` has merged most of them."""
    if data.is_test is not None or not data.is_against_the_rest:
        return data.labels, data.target.classes
    target = data.written_target
    return target.codes[data.row_numbers], target.classes


def _detect_lines(data: Dataset, judged: Ints) -> dict[str, float]:
    """Return, for each oversampled class, the fraction of its probes that lie on lines."""
    rows = np.random.default_rng(0).permutation(len(data.labels))[:_SCANNED_ROWS]
    ruler = _ruler(data, rows)
    if len(ruler.columns) < 2:
        return {}
    labels, classes = _classes_as_given(data)
    labels, is_judged = labels[rows], np.isin(rows, judged)

    probed = {}
    for label in np.sort(np.argsort(-np.bincount(labels), kind="stable")[:_MOST_CLASSES]):
        name, members = classes[label], labels == label
        probes = np.flatnonzero(is_judged[members])[:_PROBES]
        if len(probes) >= _FEWEST_ON_LINES:
            probed[name] = _probe(data, ruler, rows[members], probes)

    # Oversampling leaves the largest class alone. Lines in every class come from the nature of
    # the table, such as a smooth series.
    return {
        name: one.share
        for name, one in probed.items()
        if one.has_lines and any(map(one.stands_out_from, probed.values()))
    }


def synthetic(data: Dataset, judged: Ints) -> list[Finding]:
    """Only judged rows are probed: to oversample a training table alone does not flatter."""
    shares = _detect_lines(data, judged)
    if not shares:
        labels, classes = _classes_as_given(data)
        row_indices = judged[:: len(judged) // _PROFILED_ROWS + 1]
        is_number = [column.kind == "number" for column in data.schema.columns]
        values = data.features.numbers[row_indices].compress(is_number, axis=1)
        fractions = detect_off_grid_classes(values, labels[row_indices])
        shares = {classes[label]: fraction for label, fraction in fractions.items()}
    if not shares:
        return []
    return [Finding("synthetic", {"labels": list(shares), "share": max(shares.values())})]
