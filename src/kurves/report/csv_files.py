"""The tables of thresholds.csv and predictions.csv."""

import math
from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from kurves.arrays import Array, ColumnLike
from kurves.baselines.run import Run
from kurves.estimators.predictor import decided_columns
from kurves.evaluation.records import BinaryModel
from kurves.grouping.proposal import renumber_codes
from kurves.metrics.class_scores import winners
from kurves.metrics.ranking import MOST_THRESHOLDS, Counts
from kurves.metrics.rates import CELLS, RATES
from kurves.problem import Binary
from kurves.report.csv_writing import Columns, beside


def _threshold_columns(counts: Counts) -> dict[str, Array]:
    cells = {cell: getattr(counts, cell) for cell in CELLS}
    return {
        "threshold": counts.thresholds,
        **cells,
        **{rate.name: rate.of(counts) for rate in RATES},
    }


def thresholds(run: Run) -> Columns:
    """One row for each model and threshold and, with more than two classes, for each class."""
    blocks = []
    for model in run.models:
        if isinstance(model, BinaryModel):
            counts = model.decision.table
            columns = _threshold_columns(counts) | {
                "threshold": model.in_own_units(counts.thresholds)
            }
            columns["cost"] = counts.cost(*run.rule.costs)
            columns["chosen"] = (counts.thresholds == model.decision.threshold).astype(np.int8)
            blocks.append({"model": pa.repeat(model.name, len(counts)), **columns})
            continue
        for one in model.classes:
            counts = one.table[:: math.ceil(len(one.table) * len(model.classes) / MOST_THRESHOLDS)]
            names = {"model": model.name, "class": one.label}
            repeated = {key: pa.repeat(name, len(counts)) for key, name in names.items()}
            blocks.append(repeated | _threshold_columns(counts))
    table = pa.concat_tables(map(pa.table, blocks))
    basis = pa.repeat("judged", len(table))
    return {**dict(zip(table.column_names, table.columns, strict=True)), "basis": basis}


def predictions(run: Run, identifiers: Mapping[str, pa.ChunkedArray]) -> Columns:
    rows, (first, *rivals) = run.evidence.rows, run.evidence.models
    classes, places = np.array(rows.classes), rows.places_in_table(np.arange(len(rows)))
    folds = np.zeros_like(rows.labels) if rows.folds is None else rows.folds
    ours: dict[str, ColumnLike] = {
        "label": classes[rows.labels],
        "fold": np.array(rows.fold_names or [run.evidence.scheme])[folds],
    }
    # A group column that is itself called "group" is among the identifiers.
    has_group_column = run.evidence.grouping.column == "group" and "group" in identifiers
    if rows.groups is not None and not has_group_column:
        ours["group"] = renumber_codes(rows.groups) + 1
    threshold = run.threshold_of(run.models[0])
    ours |= decided_columns(rows.problem, first.decision_values, threshold, classes)
    for rival in rivals:
        if isinstance(rows.problem, Binary):
            ours[f"score_{rival.name}"] = rival.decision_values
        else:
            ours[f"decision_{rival.name}"] = classes[winners(rival.values)]
    for model in run.evidence.models:
        if model.final_values is not None:
            ours["nested_score" if model is first else f"nested_score_{model.name}"] = model.values
    named = {name: column.take(places) for name, column in identifiers.items()}
    return {"row": places + 1, **beside(named, ["row", *ours]), **ours}
