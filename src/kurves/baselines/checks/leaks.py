"""The finding `leak`: one column that all but gives the label away."""

import numpy as np
from scipy.special import xlogy

from kurves.arrays import Floats, Ints, Mask
from kurves.evaluation.evidence import Detail, Finding
from kurves.grouping.proposal import renumber_codes
from kurves.metrics.folds import stratified_folds
from kurves.metrics.ranking import Area, Ranking
from kurves.problem import Binary
from kurves.scaling.quantiles import evenly, present_sorted
from kurves.tables.columns.column import Column
from kurves.tables.dataset import Dataset

_SCANNED_ROWS = 50_000
_FEWEST_TO_TELL = 10  # Rows in a class, and in a bin.
_MOST_BINS = 100
_TELLING_ACCURACY, _TELLING_AUC = 0.95, 0.99
_TELLING_GAPS = 0.9  # Both the accuracy of guessing from a gap, and the purity of one side.
# A side of one class counts if it holds this share of the class, and luck would give that once
# in a million million times.
_SMALLEST_PURE_SHARE, _LOG_CHANCE_OF_A_FLUKE = 0.1, -28


def _accuracy_from(bins: Ints, labels: Ints, halves: Ints) -> float:
    """The balanced accuracy of guessing from the bin, each half of the rows guessed from the other."""
    sizes = np.bincount(labels)
    shape = (2, bins.max() + 1, len(sizes))
    cells = np.ravel_multi_index((halves, bins, labels), shape)
    counts = np.bincount(cells, minlength=np.prod(shape)).reshape(shape)
    guesses = (counts / sizes.clip(1)).argmax(axis=2)[1 - halves, bins]
    recalls = np.bincount(labels, guesses == labels) / sizes.clip(1)
    return float(recalls[sizes >= _FEWEST_TO_TELL].mean())


def _by_gaps(data: Dataset, name: str, gaps: Mask, labels: Ints, halves: Ints) -> Finding | None:
    """Whether being filled, or being empty, all but settles the class."""
    sizes = np.bincount(labels)
    gaps_tell = _accuracy_from(gaps.astype(int), labels, halves) >= _TELLING_GAPS
    for kind, side in (("filled", ~gaps), ("empty", gaps)):
        counts = np.bincount(labels[side], minlength=len(sizes))
        label, rows = int(counts.argmax()), int(counts.sum())
        is_pure = counts[label] == rows and rows >= _SMALLEST_PURE_SHARE * sizes[label]
        is_no_fluke = xlogy(rows, sizes[label] / len(labels)) < _LOG_CHANCE_OF_A_FLUKE
        is_nearly_pure = rows > 0 and counts[label] >= _TELLING_GAPS * rows
        if (is_pure and is_no_fluke) or (gaps_tell and is_nearly_pure):
            evidence: dict[str, Detail] = {"column": name, "rows": rows}
            evidence |= {"label": data.rows.classes[label], "share": counts[label] / rows}
            return Finding("leak", evidence, kind)
    return None


def _leak_in(
    data: Dataset, column: Column, cells: Floats, labels: Ints, halves: Ints
) -> Finding | None:
    gaps, is_ordered = np.isnan(cells), column.kind != "category"
    if gaps.any() and (finding := _by_gaps(data, column.name, gaps, labels, halves)):
        return finding
    ordered = present_sorted(cells)
    cuts = np.unique(ordered)
    if is_ordered and len(cuts) > _MOST_BINS:
        cuts = np.unique(evenly(ordered, min(len(cells) // _FEWEST_TO_TELL, _MOST_BINS)))
    accuracy = _accuracy_from(np.searchsorted(cuts, cells), labels, halves)
    if accuracy >= _TELLING_ACCURACY:
        return Finding("leak", {"column": column.name, "accuracy": accuracy})
    problem = data.rows.problem
    if is_ordered and isinstance(problem, Binary) and not gaps.any():
        auc = Ranking(labels == problem.positive, cells).areas[Area.AUC]
        if max(auc, 1 - auc) >= _TELLING_AUC:
            return Finding("leak", {"column": column.name, "auc": max(auc, 1 - auc)}, "ranks")
    return None


def leaks(data: Dataset, rows: Ints) -> list[Finding]:
    if not data.schema.columns:
        return []
    if len(rows) > _SCANNED_ROWS:
        rows = np.random.default_rng(0).permutation(rows)[:_SCANNED_ROWS]
    labels = data.labels[rows].astype(int)
    if np.sort(np.bincount(labels, minlength=2))[-2] < _FEWEST_TO_TELL:
        return []
    # Within a group any column may repeat with its label, so no group is divided.
    groups = None if data.rows.groups is None else renumber_codes(data.rows.groups[rows])
    halves = stratified_folds(labels, groups, 2, 0)
    pairs = zip(data.schema.columns, data.features.numbers[rows].T, strict=True)
    findings = (_leak_in(data, column, cells, labels, halves) for column, cells in pairs)
    return [finding for finding in findings if finding]
