"""The expected rates are those of the final model at the threshold that it ships with."""

import numpy as np
import pandas as pd
import pytest
import reference
from scipy.special import ndtr
from sklearn.metrics import roc_auc_score

from kurves import baseline, evaluate
from kurves.metrics import optimism
from kurves.metrics.rules import BestF1, MaxFpr, Youden
from kurves.metrics.sample import Sample
from kurves.search.local import index_of

PREVALENCE, SHIFT = 0.2, 1.2
GRID = {"k": [5, 30, 80], "weights": "smooth", "p": 2, "scaling": "standard"}


def draw_rows(row_count, seed, column_count=1, shift=SHIFT):
    generator = np.random.default_rng(seed)
    y = generator.random(row_count) < PREVALENCE
    noise = generator.normal(size=(row_count, column_count))
    return noise + shift / np.sqrt(column_count) * y[:, None], y


def compute_true_rates(recall, fpr):
    tp, fp = PREVALENCE * recall, (1 - PREVALENCE) * fpr
    rates = {"recall": recall, "specificity": 1 - fpr, "precision": tp / (tp + fp)}
    return rates | {"cost": fp + 5 * (PREVALENCE - tp)}


def check_coverage(decision, true_rates):
    expected = decision["expected"]
    return {
        name: expected[name]["low"] <= true_rates[name] <= expected[name]["high"]
        for name in true_rates.keys() & expected.keys()
    }


@pytest.mark.parametrize("rule", [{}, {"youden": True}, {"cost_fp": 1, "cost_fn": 5}])
def test_intervals_cover_the_rates_of_given_scores(rule):
    covered = []
    for seed in range(300):
        X, y = draw_rows(300, seed)
        decision = evaluate(y, X[:, 0], **rule).to_dict()["models"]["model"]["decision"]
        rates = compute_true_rates(*ndtr(np.array([SHIFT, 0]) - decision["threshold"]))
        covered.append(check_coverage(decision, rates))
    assert pd.DataFrame(covered).mean().between(0.92, 0.985).all()


@pytest.mark.parametrize("options", [{}, {"time": np.arange(500)}], ids=["folds", "time"])
def test_intervals_cover_the_rates_of_the_final_model(options):
    (new_X, new_y), covered = draw_rows(8000, 999, 3), []
    for seed in range(80):
        result = baseline(*draw_rows(500, seed, 3), youden=True, **GRID, **options)
        is_flagged = result.model.predict(new_X)
        rates = compute_true_rates(is_flagged[new_y].mean(), is_flagged[~new_y].mean())
        covered.append(check_coverage(result.to_dict()["models"]["knn"]["decision"], rates))
    assert pd.DataFrame(covered).mean().min() >= 0.9


@pytest.mark.parametrize(
    "rule", [BestF1(), Youden(youden=True), MaxFpr(max_fpr=0.3, observed=True)]
)
def test_optimism_matches_a_bootstrap_of_the_rows(rule, monkeypatch):
    monkeypatch.setattr(optimism, "_RESAMPLE_COUNT", 1000)
    y, scores = reference.binormal(40, 80, 1, seed=0)
    sample, generator, excesses = Sample(y, scores), np.random.default_rng(0), []
    for _ in range(1000):
        resample = sample[generator.integers(120, size=120)]
        threshold = rule.choose(resample).threshold
        apparent, actual = resample.ranking.at(threshold), sample.ranking.at(threshold)
        excesses.append([apparent.recall - actual.recall, apparent.fpr - actual.fpr])
    estimate = optimism.estimate_optimism(rule, sample, rule.choose(sample).threshold, seed=0)
    assert [estimate.recall, estimate.fpr] == pytest.approx(np.mean(excesses, axis=0), abs=0.007)


def test_row_order_does_not_change_the_expected_rates():
    X, y = draw_rows(500, 0)
    first, second = (
        evaluate(y[::step], X[::step, 0]).to_dict()["models"]["model"] for step in (1, -1)
    )
    assert first["decision"]["expected"] == second["decision"]["expected"]


def test_leave_one_out_votes_of_some_rows_match_those_of_all():
    X, y = draw_rows(200, 0, 2)
    index, row_indices = index_of(X.round(), y.astype(int), 2), np.array([150, 3, 77, 4])
    vote = [9], ["uniform"], 2
    expected = [
        index_of(np.delete(X.round(), row, 0), np.delete(y, row).astype(int), 2).shares(
            X.round()[[row]], *vote
        )[0]
        for row in row_indices
    ]
    np.testing.assert_allclose(index.shares(X.round()[row_indices], *vote, row_indices), expected)


def test_threshold_is_chosen_and_counted_on_the_scores_of_the_final_setting(tmp_path):
    X, y = draw_rows(400, 0, 3)
    tuned = baseline(X, y, out=tmp_path / "tuned", **GRID).to_dict()
    assert any(setting != tuned["best"] for setting in tuned["best_by_fold"])
    fixed = baseline(X, y, out=tmp_path / "fixed", **tuned["best"]).to_dict()
    rows, fixed_rows = (
        pd.read_csv(tmp_path / name / "predictions.csv") for name in ("tuned", "fixed")
    )
    pd.testing.assert_frame_equal(rows.drop(columns="nested_score"), fixed_rows)
    for key in ("threshold", "tp", "fp"):
        assert tuned["models"]["knn"]["decision"][key] == fixed["models"]["knn"]["decision"][key]
    aucs = [roc_auc_score(fold.label, fold.nested_score) for _, fold in rows.groupby("fold")]
    assert tuned["models"]["knn"]["auc"]["value"] == pytest.approx(np.mean(aucs))


def test_held_out_rows_show_one_figure():
    X, y = draw_rows(600, 0, 3)
    result = baseline(X[:400], y[:400], test=(X[400:], y[400:]), **GRID)
    for each in (result, result.model.check(X[400:], y[400:])):
        assert each.to_dict()["models"]["knn"]["decision"]["basis"] == "plain"
        assert "Expected on new rows" not in repr(each) + each.to_html()


def test_precision_constraint_that_barely_holds_keeps_its_recall():
    differences = []
    for seed in range(30):
        X, y = draw_rows(300, seed, shift=4)
        decision = evaluate(y, X[:, 0], min_precision=0.88).to_dict()["models"]["model"]["decision"]
        if decision["met"]:
            differences.append(
                decision["expected"]["recall"]["value"] - ndtr(4 - decision["threshold"])
            )
    assert len(differences) >= 10
    assert np.abs(differences).mean() < 0.04


@pytest.mark.parametrize("seed", range(15))
def test_cost_difference_agrees_with_the_costs_of_both_models(seed):
    (X, y), generator = draw_rows(1000, seed, shift=2.5), np.random.default_rng(seed)
    scores = {"weak": X[:, 0] + generator.normal(size=1000), "strong": X[:, 0]}
    document = evaluate(
        y, scores, min_precision=0.8, cost_fp=1, cost_fn=20, judge_by="cost"
    ).to_dict()
    weak, strong = (document["models"][name]["decision"]["expected"]["cost"] for name in scores)
    [comparison] = document["comparisons"]
    assert comparison["cost"]["value"] == pytest.approx(strong["value"] - weak["value"])
    combined_width = weak["high"] - weak["low"] + strong["high"] - strong["low"]
    assert comparison["cost"]["high"] - comparison["cost"]["low"] <= combined_width
    assert comparison["outcome"] == "better" or strong["high"] >= weak["low"]


def test_equal_models_rarely_differ_where_a_precision_is_barely_provable():
    outcomes = []
    for seed in range(120):
        X, y = draw_rows(1000, seed, column_count=2, shift=SHIFT * np.sqrt(2))
        result = evaluate(y, {"a": X[:, 0], "b": X[:, 1]}, min_precision=0.5)
        outcomes += [each["outcome"] for each in result.to_dict()["comparisons"]]
    assert outcomes.count("unclear") >= 0.9 * 120
