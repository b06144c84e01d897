"""Any mix of options, on any small table, gives a whole result or an InputError."""

import json
import random

import numpy as np
import pandas as pd
import pytest

import kurves
from kurves import InputError, baseline, evaluate

RULES = [
    {},
    {"max_fpr": 0},
    {"max_fpr": 0.3},
    {"max_fpr": 1},
    {"min_recall": 0},
    {"min_recall": 0.7},
    {"min_recall": 1},
    {"min_precision": 0},
    {"min_precision": 0.5},
    {"min_precision": 1},
    {"cost_fp": 1, "cost_fn": 50},
    {"threshold": 0.5},
    {"threshold": -9},
    {"min_specificity": 0.7, "cost_fp": 3, "cost_fn": 1},
    {"min_specificity": 1},
    {"youden": True},
    {"top": 1},
    {"top": "100%"},
]
SHARED = {
    "positive": ["a", "b", "c"],
    "group": ["group", "row", "same", "y_again"],
    "fold": ["fold", "y_again"],
    "split": ["random"],
    "observed": [True],
    "prevalence": [0.001, 0.9],
    "by": ["word", "y_again", "empty", ["x", "row"]],
    "judge_by": ["auc", "precision", "accuracy", "cost"],
    "interval": ["delong"],
}
SCORES = {"weight": ["weight", "x"], "lower": ["x", "rare"], "complete_cases": [True]}
KNN = {
    "k": [1, [1, 3], 50],
    "weights": ["uniform"],
    "p": ["inf", 1.5],
    "scaling": ["none", "rank", "learned"],
    "select": ["auc", "accuracy", "f1"],
    "metric": ["cosine", "cosine,manhattan"],
    "text": ["word", "empty", "x"],
    "folds": [2, 3, 30, "loo"],
    "holdout": [0.01, 0.3, 0.9],
    "time": ["row", "group", "same"],
    "drop": ["x", "word"],
    "keep": ["same", "row", "empty"],
    "categorical": ["x", "empty"],
    "against": ["logistic", "x", "same"],
    "calibrate": ["isotonic", "sigmoid"],
    "explain": [1, 9, 0],
    "allow_drift": [True],
}
CLASS_SIZES = [(9, 3), (12, 12), (30, 4), (40, 20), (8, 8, 8), (20, 6, 2), (20, 9, 1), (9, 3, 3, 1)]


def degenerate_table(chooser):
    generator = np.random.default_rng(chooser.getrandbits(32))
    sizes = chooser.choice(CLASS_SIZES)
    y = np.repeat(list("abcd")[: len(sizes)], sizes)
    y = generator.permutation(y) if chooser.random() < 0.7 else y
    rows = len(y)
    x = chooser.choice([generator.random(rows), generator.integers(2, size=rows), (y == "b") * 1.0])
    return pd.DataFrame(
        {
            "x": x,
            "rare": np.where(generator.random(rows) < 0.9, np.nan, 1.0),
            "word": generator.choice(["u", "v", "?"], rows),
            "same": 1,
            "empty": np.nan,
            "row": np.arange(rows),
            "group": generator.integers(chooser.choice([2, 3, 8]), size=rows),
            "fold": np.arange(rows) % chooser.choice([2, 3, 12]),
            "weight": generator.integers(2, size=rows),
            "y_again": y,
            "y": np.where(generator.random(rows) < 0.03, "", y),
        }
    )


def some_of(options, chooser, share):
    return {
        name: chooser.choice(values) for name, values in options.items() if chooser.random() < share
    }


def walk(seed):
    """A result, or None if the input was refused."""
    chooser = random.Random(seed)
    table = degenerate_table(chooser)
    options = some_of(SHARED, chooser, 0.15) | {"lang": chooser.choice(["en", "zh"])}
    options |= chooser.choice(RULES) if chooser.random() < 0.5 else {}
    try:
        if seed % 3 == 0:
            options |= {"positive": "b"} | some_of(SCORES, chooser, 0.3)
            scores = chooser.sample(["x", "same", "row", "group"], chooser.choice([1, 2]))
            return evaluate(table, target="y", score=scores, **options)
        others = {"test": [degenerate_table(chooser)], "predict": [table[:1], table]}
        options |= {"drop": "y_again"} | some_of(KNN | others, chooser, 0.15)
        return baseline(table, target="y", **options)
    except InputError:
        return None


def test_any_mix_of_options_ends_well(tmp_path):
    results = [result for seed in range(150) if (result := walk(seed))]
    assert len(results) >= 60
    for place, result in enumerate(results):
        # Once a run has finished, nothing may stand between it and its files.
        assert json.dumps(result.to_dict(), allow_nan=False) and repr(result)
        if result._fitted and place % 2:
            assert (
                kurves.load(result.save_model(tmp_path / "m.kurves")).threshold_
                == result.model.threshold_
            )
        if place % 6 == 0 or (result._predictions and result._predictions.explained):
            assert result.save(tmp_path).exists()


def test_a_row_that_cannot_be_explained_is_refused_before_the_search(customers, monkeypatch):
    monkeypatch.delattr("kurves.search.answers.Searchable.votes")
    with pytest.raises(InputError, match="explain=999"):
        baseline(customers, target="churn", explain=999)


def test_a_row_with_very_many_tied_neighbours_is_explained(quick):
    X, y = np.arange(30_000)[:, None] % 2, np.arange(30_000) % 3 == 0
    found = baseline(X, y, **quick).neighbors(1)
    assert len(found) > 10_000 and sum(found["vote"].to_pylist()) == pytest.approx(1)
