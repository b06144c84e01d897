"""A seeded study of how often the intervals cover and the promises hold."""

import itertools
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache

import numpy as np

from benchmarks.common import header, row
from benchmarks.simulation import Cell, population, simulate, true_ranking
from kurves import threads
from kurves.evaluation.criteria import Criteria
from kurves.evaluation.decisions import decide
from kurves.evaluation.judge import judge
from kurves.evaluation.models import by_class
from kurves.metrics.curves import mean_pr, mean_roc
from kurves.metrics.ranking import Area
from kurves.metrics.rules import BestF1, LeastCost, MaxFpr, MinPrecision, MinRecall, Top, Youden
from kurves.metrics.sample import Sample

AUCS, KINDS = (0.5, 0.8, 0.99), ("continuous", "tied", "grouped")
MAX_FPR, MIN_RECALL = MaxFpr(max_fpr=0.1), MinRecall(min_recall=0.8)
# Two equal models are compared under each of these in turn.
RULES = (
    MAX_FPR,
    MIN_RECALL,
    MinPrecision(min_precision=0.5),
    LeastCost(cost_fp=1, cost_fn=5),
    Youden(youden=True),
    Top(top="10%"),
)
# The expected rates are checked under each of these rules, against the final model at its threshold.
COSTS = {"cost_fp": 1, "cost_fn": 5}
CHECKED_RULES = {
    "Youden": Youden(youden=True, **COSTS),
    "best F1": BestF1(**COSTS),
    "costs": LeastCost(**COSTS),
    "FPR cap": replace(MAX_FPR, **COSTS),
}
CHECKED_RATES = ("recall", "specificity", "precision", "cost")
CELLS = [
    Cell(*cell)
    for family in [
        (["scores"], (20, 200, 2000), AUCS, KINDS, [1000]),
        (["scores"], (20, 200), AUCS, ["uneven"], [1000]),
        (["scores"], [200], [0.8], ["subjects"], [1000]),
        (["nested"], (20, 200), AUCS, KINDS, [200]),
        (["nested"], [200], (0.5, 0.8), ("subjects", "copies"), [200]),
        (["nested"], [2000], (0.5, 0.8), ["continuous"], [100]),
        (["hold-out", "time", "multiclass"], [200], AUCS, ["continuous"], [200]),
    ]
    for cell in itertools.product(*family)
]


class Truth:
    """What some folds' models do on new rows, on average, for one class."""

    def __init__(self, rankings):
        self.rankings = rankings
        self.areas = np.mean([ranking.areas for ranking in rankings], axis=0)
        outlines = [ranking.outline for ranking in rankings]
        roc, pr = mean_roc(outlines), mean_pr(outlines)
        self.heights = {Area.AUC: np.interp(0.1, roc.x, roc.y), Area.AP: np.interp(0.5, pr.x, pr.y)}


@cache
def truth_of_given_scores(cell):
    return Truth([true_ranking(cell, population(cell)[0][:, 0])])


def iter_rate_intervals(evidence, shipped):
    """Skip a threshold that flags all rows or none, as its rates are known exactly."""
    scores = evidence.models[0]
    [positive] = by_class(evidence.rows, scores.values).values()
    for name, rule in CHECKED_RULES.items():
        decision = decide(rule, scores, positive, evidence.seed)
        counts = shipped.at(decision.choice.threshold)
        if 0 < counts.flagged < counts.total * (1 - 1e-9):
            for rate in rule.rates:
                estimate = decision.expected[rate.name]
                if rate.name in CHECKED_RATES and not np.isnan(estimate.value):
                    yield f"{name} {rate.name}", estimate.low, estimate.high, rate.of(counts)


def iter_band_intervals(model, truth):
    for area, x in ((Area.AUC, 0.1), (Area.AP, 0.5)):
        band = model.classes[0].curves.band(area)
        low, high = np.interp(x, band.x, band.low), np.interp(x, band.x, band.high)
        yield f"{area.key} band", low, high, truth.heights[area]


def promises(evidence, shipped):
    rows, scores = evidence.rows, evidence.models[0]
    sample = Sample(rows.labels == 1, scores.values, groups=rows.groups)
    sample = scores.selection.sample if scores.selection else sample
    capped, assured = (shipped.at(rule.choose(sample).threshold) for rule in (MAX_FPR, MIN_RECALL))
    return {
        "fpr broken": capped.fpr > MAX_FPR.target,
        "recall broken": assured.recall < MIN_RECALL.target,
        "recall at the cap": capped.recall,
    }


def called_different(pair, rule):
    [comparison] = judge(pair, Criteria(rule=rule)).comparisons
    return comparison.outcome != "unclear"


def assess(cell, trial, run):
    evidence = replace(trial.evidence, models=trial.evidence.models[:1])
    [model] = judge(evidence, Criteria(rule=BestF1())).models
    labels = range(3) if cell.design == "multiclass" else [1]
    if cell.design == "scores":
        truths = [truth_of_given_scores(cell)]
    else:
        by_label = (
            [true_ranking(cell, fold[:, c], c) for fold in trial.fold_scores] for c in labels
        )
        truths = list(map(Truth, by_label))
    true_areas = np.mean([truth.areas for truth in truths], axis=0)
    intervals = [(a.key, model.areas[a].low, model.areas[a].high, true_areas[a]) for a in Area]

    found = {"value": model.auc.value}
    if cell.design != "multiclass":
        intervals += iter_band_intervals(model, truths[0])
        is_given = trial.shipped_scores is None
        shipped = (
            truths[0].rankings[0] if is_given else true_ranking(cell, trial.shipped_scores[:, 1])
        )
        intervals += iter_rate_intervals(evidence, shipped)
        found |= promises(evidence, shipped)
        found["differ under a rule"] = called_different(trial.pair, RULES[run % len(RULES)])
    for name, low, high, truth in intervals:
        found[name], found[f"{name} width"] = low - 1e-6 <= truth <= high + 1e-6, high - low
    return found | {"differ": called_different(trial.pair, BestF1())}


def study(cell):
    results = defaultdict(list)
    with threads.limit(1):
        for run in range(cell.runs):
            for name, value in assess(cell, simulate(cell, run), run).items():
                results[name].append(value)
    return {name: np.mean(values) for name, values in results.items()}


def print_cell(cell, means):
    def worst(*names):
        known = [name for name in names if name in means]
        name = min(known, key=means.get, default=None)
        return f"{means[name]:.1%} ({means[f'{name} width']:.3f})" if name else ""

    def shares(*names):
        return ", ".join(f"{means[name]:.1%}" for name in names if name in means)

    row(
        *cell,
        worst("auc"),
        worst("ap"),
        *(shares(*(f"{rule} {rate}" for rate in CHECKED_RATES)) for rule in CHECKED_RULES),
        worst("auc band", "ap band"),
        shares("differ", "differ under a rule"),
        shares("fpr broken", "recall broken"),
        shares("recall at the cap"),
    )


def report(cells, studies):
    header(
        *Cell._fields,
        "AUC",
        "AP",
        *(f"{rule}: {', '.join(CHECKED_RATES)}" for rule in CHECKED_RULES),
        "worst band",
        "called different (by default, under a rule)",
        "promise broken (FPR, recall)",
        "recall at the FPR cap",
    )
    on_noise = []
    for cell, means in zip(cells, studies, strict=True):
        print_cell(cell, means)
        if cell.design != "scores" and cell.auc == 0.5:
            on_noise.append(means["value"])
    if on_noise:
        print(f"\nOn pure noise the tuned baseline's AUC averages {np.mean(on_noise):.4f}.")


def main(arguments):
    cells = [cell for cell in CELLS if arguments.only in " ".join(map(str, cell))]
    cells = [cell._replace(runs=arguments.runs or cell.runs) for cell in cells]
    with ProcessPoolExecutor() as pool:
        report(cells, pool.map(study, cells))
