"""Sparse votes must give the figures of dense ones."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import reference
from scipy import sparse
from sklearn.metrics import f1_score, top_k_accuracy_score

import kurves
from kurves.metrics import class_scores
from kurves.search.local import index_of

X, Y = reference.embeddings(rows=480, columns=6, classes=40, noise=0.7)
SETTING = {"k": 9, "weights": "distance", "p": 2, "scaling": "standard"}


@pytest.mark.parametrize("are_its_own", [False, True])
@pytest.mark.parametrize(
    "form", [np.asarray, lambda rows: sparse.csr_array(np.pad(rows, [(0, 0), (0, 99)]))]
)
def test_sparse_votes_are_the_dense_ones(form, are_its_own):
    rows = form(X.round()[:, :3])  # With many ties and copies.
    index, vote = (
        index_of(rows, Y, 2),
        (
            [1, 7, 60],
            ["distance", "smooth", "uniform"],
            40,
            np.arange(len(Y)) if are_its_own else None,
        ),
    )
    expected = index.votes(rows, *vote).reshape(480, -1)
    np.testing.assert_array_equal(index.shares(rows, *vote).toarray(), expected)


def test_questions_about_sparse_scores():
    scores = reference.votes(X, Y, X + 0.5, 7, "uniform", 2)
    held = sparse.csr_array(scores)
    for question in (class_scores.highest, class_scores.winners, class_scores.sums_of_squares):
        np.testing.assert_allclose(question(held), question(scores))
    credit = class_scores.credit_within_the_top
    np.testing.assert_allclose(credit(held, Y, 5), credit(scores, Y, 5))
    areas = [
        (reference.auc(c == Y, one), reference.ap(c == Y, one)) for c, one in enumerate(scores.T)
    ]
    np.testing.assert_allclose(class_scores.areas_by_class(held, Y), areas)


def numbers(value):
    if isinstance(value, dict | list):
        entries = value.values() if isinstance(value, dict) else value
        return [number for entry in entries for number in numbers(entry)]
    return [value] if isinstance(value, int | float) else []


@pytest.mark.parametrize(
    "options", [{}, {"holdout": 0.4}, {"group": np.arange(480) // 3}, {"folds": "loo"}]
)
def test_every_figure_is_that_of_dense_scores(monkeypatch, options):
    def run():
        found = kurves.baseline(
            X, Y, **SETTING | {"k": [3, 9]}, against=rival, by=X[:, 0] > 0, **options
        )
        return numbers(found.to_dict())

    rival = None if "folds" in options else "logistic"
    with_sparse = run()
    monkeypatch.setattr("kurves.search.answers.FEW_CLASSES", 100)
    np.testing.assert_allclose(with_sparse, run(), atol=1e-9)


def test_top_five_and_macro_f1_are_scikit_learns():
    scores = np.random.default_rng(0).dirichlet(np.ones(40), 480) + 0.05 * np.eye(40)[Y]
    model = kurves.evaluate(Y, scores).to_dict()["models"]["model"]
    assert model["top5_accuracy"] == pytest.approx(top_k_accuracy_score(Y, scores, k=5))
    assert model["macro_f1"] == pytest.approx(f1_score(Y, scores.argmax(axis=1), average="macro"))
    by_class = f1_score(Y, scores.argmax(axis=1), average=None)
    assert by_class[list(map(int, model["worst_classes"]))].tolist() == pytest.approx(
        np.sort(by_class)[:10]
    )
    pair = model["most_confused"][0]
    cells = pd.crosstab(Y, scores.argmax(axis=1)).stack()
    assert (
        pair["rows"]
        == cells[int(pair["actual"]), int(pair["predicted"])]
        == max(n for (a, b), n in cells.items() if a != b)
    )


def test_classes_without_a_vote_share_the_places_that_are_left():
    scores = np.array([[0.5, 0.5, 0, 0, 0, 0, 0, 0]] * 2)
    assert class_scores.credit_within_the_top(scores, np.array([1, 7]), 5).tolist() == [1, 0.5]


def test_the_interval_of_macro_f1_covers():
    def judged(rows, seed):
        generator = np.random.default_rng(seed)
        y = generator.choice(3, rows, p=[0.7, 0.2, 0.1])
        model = kurves.evaluate(y, generator.normal(size=(rows, 3)) + 1.5 * np.eye(3)[y])._run.best
        return model.rates["macro_f1"]

    truth, runs = judged(200_000, 0).value, [judged(300, seed) for seed in range(1, 121)]
    assert np.mean([one.low < truth < one.high for one in runs]) > 0.9
    assert np.mean([one.high - one.low for one in runs]) < 4.6 * np.std([one.value for one in runs])


def test_a_nearly_perfect_class_has_no_wider_interval_than_a_worse_one():
    y = np.arange(2000) < 60
    one_slip, several = (
        np.where(np.arange(2000) == 0, 2000 - lost - 0.5, np.where(y, 9999, np.arange(2000)))
        for lost in (2, 200)
    )
    first, second = (kurves.evaluate(y, one)._run.best.auc for one in (one_slip, several))
    assert first.low >= second.low > 0.95


def test_two_thousand_classes(tmp_path):
    rows, y = reference.embeddings(rows=10_000, columns=8, classes=2000, noise=0.3)
    tracemalloc.start()
    result = kurves.baseline(
        {"v": rows}, y, k=[3, 9], holdout=0.4, metric="cosine", weights="smooth"
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 120e6  # One dense matrix of the tuning scores would be 192 MB.
    result.save(tmp_path)
    model = json.loads((tmp_path / "result.json").read_text())["models"]["knn"]
    assert (len(model["classes"]), model["confusion"]) == (2000, None)
    assert (tmp_path / "report.html").stat().st_size < 1_500_000
    written = pd.read_csv(tmp_path / "predictions.csv")
    assert (written.label == written.decision).mean() == pytest.approx(model["accuracy"])
    choices = written[["decision", *(f"choice_{rank}" for rank in range(2, 6))]]
    assert choices.eq(written.label, axis=0).any(axis=1).mean() == pytest.approx(
        model["top5_accuracy"], abs=0.005
    )
    loaded = kurves.load(result.save_model(tmp_path / "m.kurves"))
    assert (loaded.predict(rows[:300]) == y[:300]).mean() > 0.8


def test_more_classes_are_refused():
    with pytest.raises(kurves.InputError, match="2,001 classes, and the limit is 2,000"):
        kurves.baseline(np.zeros((6003, 1)), np.arange(6003) % 2001)


@pytest.mark.parametrize("wrong_share", [0, 0.15])
def test_overlap_among_many_classes_is_not_label_noise(wrong_share):
    rows, y = reference.embeddings(
        rows=2400, columns=10, classes=200, noise=0.4 if wrong_share else 0.8
    )
    generator = np.random.default_rng(1)
    y = np.where(generator.random(2400) < wrong_share, generator.permutation(y), y)
    found = kurves.baseline(rows, y, **SETTING).to_dict()
    assert ("label-noise" in [one["code"] for one in found["findings"]]) == bool(wrong_share)
    assert "go by accuracy" in found["verdict"] and "excellent" not in found["verdict"]


def test_numbered_classes_with_a_long_tail(quick):
    ids = 100_000 + 37 * np.append(np.arange(600) % 100, np.arange(100, 130))
    table = pd.DataFrame({"x": ids + np.random.default_rng(0).normal(size=630), "y": ids})
    with pytest.raises(kurves.InputError, match="store them as text, or for knn give"):
        kurves.baseline(table, target="y")
    one_of_each = table.drop_duplicates("y").assign(x=lambda rows: rows.x + 1)
    for source, options in ((table, {"categorical": "y"}), (table.astype({"y": str}), {})):
        found = kurves.baseline(source, target="y", test=one_of_each, **options, **quick).to_dict()
        assert len(found["labels"]) == 130 and "Over the 100 classes" in found["verdict"]
