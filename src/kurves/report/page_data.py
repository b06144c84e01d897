"""What the page's script looks up."""

import math

import numpy as np

from kurves.baselines.run import Run
from kurves.evaluation.records import BinaryModel, OneClass
from kurves.messages import visible
from kurves.metrics.curves import POINTS, Line, thin
from kurves.metrics.ranking import Counts
from kurves.metrics.rates import CELLS, Rate
from kurves.report import number_formats
from kurves.report.verdict import Verdict

_EXPLORED_ROWS = 2400  # Shared among the models, to bound the size of the page.
_EXPLORED_RATES = ("recall", "specificity", "precision", "npv", "fpr", "f1", "cost")
_POINTS_OF_A_CLASS = 120


def explored_rates(run: Run) -> list[Rate]:
    return [rate for name in _EXPLORED_RATES for rate in run.rule.rates if rate.name == name]


def _labels(run: Run, model: BinaryModel) -> dict[str, str]:
    """In the command for another threshold, the other models keep theirs."""
    others = {
        other.name: number_formats.threshold(other)
        if math.isfinite(other.decision.threshold)
        else str(other.in_own_units(math.inf))
        for other in run.binary_models
        if other is not model
    }
    before, after = run.call.around_a_threshold(model.name, others)
    side = "≤" if model.is_lower else "≥"
    return {"model": model.name, "side": side, "before": before, "after": after}


def explored(run: Run, model: BinaryModel) -> dict[str, object]:
    """Exact rows for the slider."""
    decision, limit = model.decision, Verdict(run).limit
    rows = thin(decision.table, min(POINTS, _EXPLORED_ROWS // len(run.models)))
    chosen = decision.counts.thresholds
    above = rows[rows.thresholds > chosen]
    rows = Counts.join([above, decision.counts, rows[rows.thresholds < chosen]])
    text = {"threshold": number_formats.thresholds(model, rows.thresholds)}
    for cell in CELLS:
        text[cell] = list(map(number_formats.count, getattr(rows, cell)))
    for rate in explored_rates(run):
        text[rate.name] = [number_formats.of_rate(value, rate, limit) for value in rate.of(rows)]
    axes = {"fpr": rows.fpr, "recall": rows.recall, "precision": rows.precision}
    thresholds = model.in_own_units(rows.thresholds).tolist()
    return {
        "labels": {name: visible(text) for name, text in _labels(run, model).items()},
        "start": len(above),
        "thresholds": [value if math.isfinite(value) else None for value in thresholds],
        "text": text,
        "place": {name: np.nan_to_num(axes[name], nan=1).round(4).tolist() for name in axes},
    }


def _points(line: Line) -> str:
    """For an SVG polyline in a square of 1,000, evenly spread along the line."""
    travelled = np.append(0, np.cumsum(np.abs(np.diff(line.x)) + np.abs(np.diff(line.y))))
    kept = np.unique(np.searchsorted(travelled, np.linspace(0, travelled[-1], _POINTS_OF_A_CLASS)))
    kept = kept if len(travelled) > _POINTS_OF_A_CLASS else np.arange(len(travelled))
    pairs = zip(line.x[kept], line.y[kept], strict=True)
    return " ".join(f"{1000 * x:.0f},{1000 * (1 - y):.0f}" for x, y in pairs)


def class_curves(classes: list[OneClass]) -> list[dict[str, str]]:
    return [{area.key: _points(line) for area, line in one.curves.means.items()} for one in classes]
