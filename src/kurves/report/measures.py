"""Every figure of every model with its interval: the table of metrics.csv."""

import pyarrow as pa

from kurves.baselines.run import Run
from kurves.evaluation.records import BinaryModel, Model, MulticlassModel
from kurves.metrics.intervals import Estimate
from kurves.metrics.rates import CELLS, RATES


def under_both_names(rates: dict[str, Estimate]) -> dict[str, Estimate]:
    return rates | {rate.clinical_name: rates[rate.name] for rate in RATES if rate.clinical_name}


def _measures(model: Model) -> dict[str, Estimate]:
    measures = {area.key: estimate for area, estimate in model.areas.items()}
    if isinstance(model, MulticlassModel):
        measures |= model.rates
    if isinstance(model, BinaryModel):
        decision = model.decision
        measures["threshold"] = Estimate(model.in_own_units(decision.threshold))
        measures |= {cell: Estimate(float(getattr(decision.counts, cell))) for cell in CELLS}
        measures |= under_both_names(decision.rates)
        expected = under_both_names(decision.expected)
        measures |= {f"expected_{name}": estimate for name, estimate in expected.items()}
    return measures | model.of_probabilities


def columns(run: Run) -> dict[str, pa.Array]:
    rows = [(model.name, *pair) for model in run.models for pair in _measures(model).items()]
    models, measures, estimates = zip(*rows, strict=True)
    figures = {
        part: pa.array([getattr(one, part) for one in estimates], pa.float64(), from_pandas=True)
        for part in ("value", "low", "high")
    }
    return {"model": pa.array(models), "measure": pa.array(measures), **figures}
