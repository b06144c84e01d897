"""Every count that a run prints beside a threshold can be recounted from its files."""

import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest

from kurves import baseline, evaluate
from kurves.plots import render
from kurves.report import page

CELLS = ["tp", "fp", "fn", "tn"]
RULES = [
    {},
    {"max_fpr": 0.2},
    {"max_fpr": 0.0001},
    {"min_recall": 0.8, "observed": True},
    {"min_recall": 0.999},
    {"min_precision": 0.4, "prevalence": 0.3},
    {"min_specificity": 0.8, "cost_fp": 1, "cost_fn": 3},
    {"cost_fp": 1, "cost_fn": 5},
    {"youden": True},
    {"top": 20},
    {"threshold": 0.3},
]
SCHEMES = ["folds", "group", "time", "holdout", "test", "calibrate", "scores", "scores in folds"]


def recount(truth, scores, threshold):
    flagged = np.zeros(len(scores), bool) if threshold is None else scores >= threshold
    pairs = ((True, True), (False, True), (True, False), (False, False))
    return [int(((truth == label) & (flagged == flag)).sum()) for label, flag in pairs]


def run(scheme, seed):
    generator, rows = np.random.default_rng(seed), 300
    y = generator.random(rows) < 0.3
    X = (generator.normal(size=(rows, 3)) + y[:, None]).round(seed % 3)
    if scheme.startswith("scores"):
        # Scores this close together need many digits to be told apart.
        models = {"a": 1 / (1 + np.exp(-X[:, 0])), "b": 0.3 + 1e-9 * X[:, 1]}
        folds = np.arange(rows) % 4 if scheme != "scores" else None
        return evaluate(y, models, fold=folds), pd.DataFrame({"label": y, **models})
    options = {
        "group": {"group": np.arange(rows) // 3},
        "time": {"time": np.arange(rows)},
        "holdout": {"holdout": 0.4},
        "test": {"test": (X[:120] + 0.25, y[:120])},
        "calibrate": {"calibrate": "isotonic"},
    }
    return baseline(X, y, against="logistic", **options.get(scheme, {})), None


def printed_matrices(html):
    """The model, the threshold and the four counts of each matrix on the page."""
    for table in re.findall(r'<table class="matrix">.*?</table>', html, re.DOTALL):
        caption = re.sub(r"<[^>]*>", "", re.search(r"<caption>(.*)</caption>", table, re.DOTALL)[1])
        name, words = re.split(r":| ≥", caption.strip(), maxsplit=1)
        number = re.search(r"-?\d[\d.e+-]*", words)
        counts = [int(re.search(f'data-field="{cell}">(\\d+)', table)[1]) for cell in CELLS]
        yield name, number and float(number[0]), counts


@pytest.mark.parametrize(("seed", "scheme"), list(enumerate(SCHEMES)))
def test_every_matrix_can_be_recounted(seed, scheme, tmp_path, monkeypatch):
    # Drawing takes most of the time, and has no counts.
    monkeypatch.setattr(page, "_draw", lambda *_, **__: page._Drawn("", "", [0, 0, 1, 1]))
    monkeypatch.setattr(render, "png", lambda draw: b"")
    monkeypatch.setattr(render, "svg", lambda draw, name: ("", None))
    first, given = run(scheme, seed)
    for rule in RULES:
        result = first.at(**rule)
        html = result.save(tmp_path).read_text(encoding="utf-8")
        document = json.loads((tmp_path / "result.json").read_bytes())
        thresholds, measures = (
            pd.read_csv(tmp_path / name, engine="pyarrow")
            for name in ("thresholds.csv", "metrics.csv")
        )
        rows = given
        if rows is None:
            rows = pd.read_csv(tmp_path / "predictions.csv", engine="pyarrow")
            rows = rows.assign(knn=rows.score, logistic=rows.score_logistic)
            decided = [document["models"]["knn"]["decision"][cell] for cell in CELLS]
            assert recount(rows.label, rows.decision, 1) == decided

        def at(name, threshold, rows=rows):
            return recount(rows.label.to_numpy(), rows[name].to_numpy(), threshold)

        for name, model in document["models"].items():
            expected = at(name, model["decision"]["threshold"])
            assert [model["decision"][cell] for cell in CELLS] == expected
            assert (
                measures[measures.model == name].set_index("measure").value[CELLS].tolist()
                == expected
            )
            own = thresholds[thresholds.model == name]
            assert own.chosen.sum() == (model["decision"]["threshold"] is not None)
            for line in itertools.chain(own[::17].itertuples(), own[own.chosen == 1].itertuples()):
                assert [line.tp, line.fp, line.fn, line.tn] == at(name, line.threshold)

        matrices = list(printed_matrices(html))
        assert len(matrices) >= 3
        for name, threshold, counts in matrices:
            assert counts == at(name, threshold)
        for model in json.loads(re.search(r'id="explorer-data">(.*?)</script>', html)[1]):
            text = model["text"]
            for place, threshold in list(enumerate(text["threshold"]))[::7]:
                typed = None if threshold == "–" else float(threshold)
                assert [int(text[cell][place]) for cell in CELLS] == at(
                    model["labels"]["model"], typed
                )

        summary, best = " ".join(repr(result).split()), document["best_model"]
        tp, fp, fn, tn = at(best, document["models"][best]["decision"]["threshold"])
        assert f"True {tp} {fn} False {fp} {tn} " in summary
        if said := re.search(r"score (\S+) or more .* finds (\d+) of .* flags (\d+) of", summary):
            assert at(best, float(said[1]))[:2] == [int(said[2]), int(said[3])] == [tp, fp]
