"""Seeded trials for the coverage study: what a run measured, beside the truth about its models.

The classes are Gaussian, and each row or group is positive with probability 0.2.
"""

import zlib
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, softmax
from scipy.stats import qmc

import kurves
from kurves.evaluation.evidence import Evidence
from kurves.metrics.ranking import Ranking

GROUP_SIZE, COLUMNS, UNEVEN_SPREAD = 4, 4, 3
# The fraction of the variance that the rows of a group share.
SHARED_VARIANCE = {"grouped": 0.5, "subjects": 0.5, "copies": 0.999}
MIN_CLASS_SIZE = 3  # In groups. A smaller class cannot be cross-validated, and is drawn again.
TEXTBOOK = {"k": 15, "weights": "distance", "p": 2, "scaling": "standard"}


class Cell(NamedTuple):
    design: str  # scores, nested, hold-out, time or multiclass.
    positives: int
    auc: float  # Of the best possible model. With three classes, of one class against class 0.
    kind: str  # continuous, tied, uneven, grouped, or with undeclared groups: subjects or copies.
    runs: int

    @property
    def shares(self):
        return np.array([2, 1, 2] if self.design == "multiclass" else [4, 1]) / 5

    @property
    def columns(self):
        return 1 if self.design == "scores" else COLUMNS

    @property
    def spreads(self):
        return np.array([1, UNEVEN_SPREAD if self.kind == "uneven" else 1, 1])[: len(self.shares)]

    @property
    def means(self):
        shift = ndtri(self.auc) * np.sqrt((1 + self.spreads[1] ** 2) / self.columns)
        signs = [np.zeros(self.columns), np.ones(self.columns), (-1.0) ** np.arange(self.columns)]
        return shift * np.array(signs)[: len(self.shares)]


def draw_labels(cell, generator):
    """Return labels and groups. The class sizes vary, as they do in a real sample."""
    group_size = GROUP_SIZE if cell.kind in SHARED_VARIANCE else 1
    labels = np.zeros(1, int)
    while np.bincount(labels, minlength=len(cell.shares)).min() < MIN_CLASS_SIZE:
        labels = generator.choice(len(cell.shares), 5 * cell.positives // group_size, p=cell.shares)
    groups = np.arange(len(labels)).repeat(group_size)
    groups = generator.permutation(groups)
    return labels[groups], groups


def draw_features(cell, labels, groups, generator):
    noise, shared = generator.normal(size=(2, len(labels), cell.columns))
    fraction = SHARED_VARIANCE.get(cell.kind, 0)
    noise = np.sqrt(1 - fraction) * noise + np.sqrt(fraction) * shared[groups]
    X = cell.means[labels] + cell.spreads[labels, None] * noise
    return X.round() if cell.kind == "tied" else X


@cache
def population(cell):
    """Evenly spread points of every class, and how much each point counts for each class.

    That is far more exact than as many random rows with their labels.
    """
    size = 1 << 17 if cell.design == "scores" else 2048 if cell.positives <= 200 else 8192
    noise = ndtri(qmc.Sobol(cell.columns, seed=0).random(size))
    X = np.vstack(
        [mean + spread * noise for mean, spread in zip(cell.means, cell.spreads, strict=True)]
    )
    squares = (((X[:, None] - cell.means) / cell.spreads[:, None]) ** 2).sum(axis=2)
    weights = softmax(-squares / 2 - cell.columns * np.log(cell.spreads), axis=1) * cell.shares
    return X.round() if cell.kind == "tied" else X, weights


def true_ranking(cell, scores, label=1):
    """One class against the rest, from a model's scores on the population."""
    _, weights = population(cell)
    of_class = weights[:, label]
    both = np.append(of_class, (weights.sum(axis=1) - of_class).clip(0))
    return Ranking(np.arange(len(both)) < len(scores), np.tile(scores, 2), both)


@dataclass
class Trial:
    """Scores on the population are [point, class]; given scores have no models, and so none."""

    evidence: Evidence
    pair: Evidence  # Two equally good models.
    fold_scores: list
    shipped_scores: np.ndarray | None


def scores_of_fold_models(result, features):
    fitted = result._fitted
    for split, setting in zip(fitted.plan.outer, fitted.tuning.by_fold, strict=True):
        setting = setting._replace(k=min(setting.k, len(split.train)))
        predictor = fitted.tuner.predictor(split.train, setting, fitted.predictor.classes)
        yield predictor.by_class(features)


def build_table(cell, X, groups):
    """Return columns by name. Undeclared subjects are in a column with an arbitrary name."""
    table = {f"x{index}": column for index, column in enumerate(X.T)}
    return table | (
        {"who": np.char.add("P", groups.astype(str))} if cell.kind == "subjects" else {}
    )


def simulate(cell, run):
    generator = np.random.default_rng([zlib.crc32(repr(cell[:4]).encode()), run])
    y, groups = draw_labels(cell, generator)
    X, other_X = (draw_features(cell, y, groups, generator) for _ in range(2))
    declared_groups = groups if cell.kind == "grouped" else None
    if cell.design == "scores":
        table = {"y": y, "a": X[:, 0], "b": other_X[:, 0]}
        table |= {"id": groups} if cell.kind == "subjects" else {}
        result = kurves.evaluate(table, target="y", score=["a", "b"], group=declared_groups)
        pair = result._run.evidence
        return Trial(evidence=pair, pair=pair, fold_scores=[], shipped_scores=None)

    options = {
        "positive": None if cell.design == "multiclass" else 1,
        "holdout": 0.3 if cell.design == "hold-out" else None,
        "time": np.arange(len(y)) if cell.design == "time" else None,
    }
    result = kurves.baseline(build_table(cell, X, groups), y, group=declared_groups, **options)
    # The two models must have the same folds, so nothing is detected for them.
    options |= {"group": groups} if cell.kind in SHARED_VARIANCE else {"split": "random"}
    pair, other = (
        kurves.baseline(values, y, **options, **TEXTBOOK)._run.evidence for values in (X, other_X)
    )
    pair.models.append(replace(other.models[0], name="twin"))
    new_X, _ = population(cell)
    schema = result._fitted.schema
    features = schema.encode(schema.read(build_table(cell, new_X, -np.ones(len(new_X), int))))
    return Trial(
        evidence=result._run.evidence,
        pair=pair,
        fold_scores=list(scores_of_fold_models(result, features)),
        shipped_scores=result._fitted.predictor.by_class(features),
    )
