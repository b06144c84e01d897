"""From a finished run to the model that it ships."""

import math

import kurves
from kurves.baselines.fitted import Fitted
from kurves.baselines.run import Run
from kurves.evaluation.records import BinaryModel, MulticlassModel
from kurves.metrics.rules import GivenThreshold
from kurves.options import as_list
from kurves.shipping.profile import profile_of
from kurves.shipping.shipment import Keyword, Papers, Shipment


def _options(run: Run, fitted: Fitted, threshold: float | None) -> dict[str, Keyword]:
    grid = {
        name: as_list(getattr(fitted.grid, name))
        for name in ("k", "weights", "p", "scaling", "metric")
    }
    options = {name: ",".join(map(str, values)) or None for name, values in grid.items()} | {
        "select": fitted.tuning.select.key,
        "calibrate": fitted.tuning.calibration,
        "folds": fitted.folds,
        "seed": run.evidence.seed,
        "positive": run.positive,
        "judge_by": run.criteria.judge_by,
        "group": run.evidence.grouping.column,
        **vars(run.rule),
        "threshold": threshold if isinstance(run.rule, GivenThreshold) else None,
    }
    return {
        name: value for name, value in options.items() if value is not None and value is not False
    }


def shipment_of(run: Run, fitted: Fitted) -> Shipment:
    model, sweep, training = run.models[0], fitted.tuning.sweep, fitted.plan.training
    figures = {area.key: estimate for area, estimate in model.areas.items()}
    threshold, flagged_share = None, math.nan
    if isinstance(model, MulticlassModel):
        figures |= model.rates
    if isinstance(model, BinaryModel):
        counts, threshold = model.decision.counts, model.decision.choice.threshold
        flagged_share = float((counts.tp + counts.fp) / (counts.positives + counts.negatives))
        figures |= model.decision.expected
    papers = Papers(
        version=kurves.__version__,
        schema=fitted.schema,
        target=run.target,
        written_classes=fitted.written_classes,
        threshold=threshold,
        options=_options(run, fitted, threshold),
        figures=figures,
        flagged_share=flagged_share,
        judged_rows=len(run.evidence.rows),
        profile=profile_of(
            fitted.predictor, fitted.schema, fitted.tuner.features, training, fitted.groups
        ),
        tried=tuple(sweep.settings),
        tuning_means=sweep.means,
        tuning_stds=sweep.stds,
    )
    return Shipment(
        predictor=fitted.predictor, data_rows=fitted.row_numbers[training] + 1, papers=papers
    )
