"""The verdict says what a recount and the published values say."""

import itertools
import json
import re

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as sk

from kurves import InputError, baseline, evaluate

MARKERS = ["s100b", "ndka", "wfns"]
CELLS = ("tp", "fp", "fn", "tn")


def asah(data, score=MARKERS, **options):
    return evaluate(data / "aSAH.csv", target="outcome", positive="Poor", score=score, **options)


def scored(rows, *shifts, share=0.25, seed=0):
    generator = np.random.default_rng(seed)
    y = generator.random(rows) < share
    return y, [1 / (1 + np.exp(1 - shift * y - generator.normal(size=rows))) for shift in shifts]


@pytest.mark.parametrize(
    ("marker", "low", "high", "cut", "tp", "fp", "specificity", "npv"),
    [
        ("s100b", 0.6301182118, 0.8326189156, 0.22, 26, 14, 0.8055555556, 0.7945205479),
        ("ndka", 0.5012449993, 0.7226709899, 11.09, 29, 35, 0.5138888889, 0.7551020408),
        ("wfns", 0.7485348878, 0.8988228358, 4, 26, 12, 0.8333333333, 0.8),
    ],
)
def test_the_values_of_proc(data, marker, low, high, cut, tp, fp, specificity, npv):
    model = asah(data, youden=True, interval="delong").to_dict()["models"][marker]
    found = [model["decision"][key] for key in ("threshold", "tp", "fp", "specificity", "npv")]
    assert found == pytest.approx([cut, tp, fp, specificity, npv], abs=1e-9)
    assert [model["auc"]["low"], model["auc"]["high"]] == pytest.approx([low, high], abs=1e-9)


def test_the_calibration_of_glm(data):
    result = evaluate(data / "scores-two_class_example.csv", target="truth", score="Class1")
    model = result.to_dict()["models"]["Class1"]
    found = [model["calibration"]["slope"], model["calibration"]["intercept"], model["log_loss"]]
    assert found == pytest.approx([0.7624142153, -0.3715406567, 0.3283096499], abs=1e-8)


def test_the_counts_are_the_thresholds_and_the_estimate_stands_apart(data):
    document = asah(data, "ndka").to_dict()
    decision = document["models"]["ndka"]["decision"]
    assert (decision["threshold"], decision["tp"], decision["fp"]) == (11.09, 29, 35)
    assert decision["expected"]["fpr"]["value"] > 35 / 72
    assert decision["expected"]["recall"]["value"] < 29 / 41
    assert re.search(r"11\.09 or more.* 29 of the 41.* 35 of.*Expected on new", document["verdict"])


def test_the_order_of_the_models_changes_nothing(data):
    documents = [asah(data, list(order)).to_dict() for order in itertools.permutations(MARKERS)]
    assert len({document["verdict"] for document in documents}) == 1
    assert documents[0]["verdict"].startswith("wfns reaches")
    by_pair = {(one["model"], one["baseline"]): one for one in documents[0]["comparisons"]}
    assert list(by_pair) == [("ndka", "s100b"), ("wfns", "s100b"), ("wfns", "ndka")]
    assert [one["auc"]["p"] for one in by_pair.values()] == pytest.approx(
        [0.164295175223054, 0.0271757822291882, 0.005145579707]
    )
    assert by_pair["wfns", "ndka"]["outcome"] == "better"


@pytest.mark.parametrize("rule", [{}, {"max_fpr": 0.2}, {"cost_fp": 1, "cost_fn": 4}])
def test_words_and_intervals_agree(rule):
    outcomes = set()
    for seed in range(12):
        y, scores = scored(400, 0.7, 1.0, 1.3, 1.3, seed=seed)
        for one in evaluate(y, dict(zip("abcd", scores, strict=True)), **rule).to_dict()[
            "comparisons"
        ]:
            gaps = {key: gap for key, gap in one.items() if isinstance(gap, dict)}
            clear = [key for key, gap in gaps.items() if gap["low"] > 0 or gap["high"] < 0]
            assert clear == one["decided_by"] == [key for key in gaps if gaps[key]["p_holm"] < 0.05]
            assert bool(clear) == (one["outcome"] != "unclear")
            outcomes.add(one["outcome"])
    assert outcomes >= {"better", "unclear"}


@pytest.mark.parametrize("share", [0.27, 0.3])
def test_measures_that_disagree_are_mixed(share):
    generator = np.random.default_rng(0)
    y = np.arange(6000) < 6000 * share
    sure_of_some = generator.normal(size=6000) + 8 * y * (generator.random(6000) < 0.45)
    broad = np.minimum(generator.normal(size=6000) + 1.2 * y, 0.8)
    result = evaluate(y, {"sure": sure_of_some, "broad": broad})
    [comparison] = result.to_dict()["comparisons"]
    assert comparison["outcome"] == "mixed" and comparison["decided_by"] == ["auc", "ap"]
    for measure, outcome, best in (("auc", "better", "broad"), ("ap", "worse", "sure")):
        pinned = evaluate(y, {"sure": sure_of_some, "broad": broad}, judge_by=measure).to_dict()
        assert (pinned["comparisons"][0]["outcome"], pinned["best_model"]) == (outcome, best)


@pytest.mark.parametrize(("costs", "measure"), [({}, "f1"), ({"cost_fp": 1, "cost_fn": 9}, "cost")])
def test_a_model_that_flags_nobody_is_worse(costs, measure):
    y, [old] = scored(1000, 1.5)
    document = evaluate(y, {"new": old / 3, "old": old}, threshold=0.35, **costs).to_dict()
    [comparison] = document["comparisons"]
    assert (comparison["outcome"], comparison["decided_by"]) == ("better", [measure])
    assert document["best_model"] == "old" and "old beats new" in document["verdict"]


def test_each_model_can_have_its_own_threshold(command):
    y, (a, b) = scored(300, 1, 1)
    pd.DataFrame({"y": y, "a": a, "b=c": 100 * b}).to_csv("t.csv", index=False)
    words = ["scores", "t.csv", "--target", "y", "--score", "a", "--score", "b=c", "--json"]
    document = json.loads(command(*words, "--threshold", 0.4, "--threshold", "b=c=60").stdout)
    in_python = evaluate(y, {"a": a, "b=c": 100 * b}, threshold={"a": 0.4, "b=c": 60}).to_dict()
    assert [model["decision"]["threshold"] for model in document["models"].values()] == [0.4, 60]
    assert document["models"] == in_python["models"]
    assert "given twice" in command(*words, "--threshold", 0.4, "--threshold", 60).stderr
    assert "one for each" in command(*words, "--threshold", "a=0.4").stderr


def test_a_difference_in_recall_has_the_paired_variance():
    y, (a, b) = scored(3000, 1.0, 1.3)
    [found] = evaluate(y, {"a": a, "b": b}, threshold=0.5, judge_by="recall").to_dict()[
        "comparisons"
    ]
    gains = (b[y] >= 0.5).astype(float) - (a[y] >= 0.5)
    margin = 1.96 * gains.std() / np.sqrt(len(gains))
    assert found["recall"]["value"] == pytest.approx(gains.mean())
    assert found["recall"]["high"] - gains.mean() == pytest.approx(margin, rel=0.01)


def test_the_luck_of_a_threshold_is_not_a_difference():
    def is_called_different(seed):
        y, (a, b) = scored(500, 1.2, 1.2, seed=seed)
        return evaluate(y, {"a": a, "b": b}, judge_by="recall")._run.comparisons[0].decided_by

    assert sum(bool(is_called_different(seed)) for seed in range(60)) <= 7


def test_accuracy_can_judge_more_than_two_classes():
    generator = np.random.default_rng(0)
    y = np.arange(900) % 3
    models = {
        name: generator.random((900, 3)) + gain * np.eye(3)[y]
        for name, gain in (("a", 0.2), ("b", 0.5))
    }
    models = {name: scores / scores.sum(axis=1, keepdims=True) for name, scores in models.items()}
    document = evaluate(y, models, judge_by="accuracy").to_dict()
    assert document["comparisons"][0]["decided_by"] == ["accuracy"]
    best = document["models"][document["best_model"]]
    assert best["log_loss"] == pytest.approx(sk.log_loss(y, models["b"]))
    assert best["balanced_accuracy"] == pytest.approx(
        sk.balanced_accuracy_score(y, models["b"].argmax(axis=1))
    )
    with pytest.raises(InputError, match="judge_by='recall' needs one positive class"):
        evaluate(y, models, judge_by="recall")


@pytest.mark.parametrize("weighted", [False, True])
def test_every_measure_matches_scikit_learn(weighted):
    y, [scores] = scored(800, 1.5)
    weights = np.random.default_rng(1).random(800) if weighted else None
    result = evaluate(pd.Series(y), scores, weight=weights, threshold=0.4, cost_fp=2, cost_fn=7)
    table, flagged = result.metrics().set_index("measure"), scores >= 0.4
    same = {"sample_weight": weights}
    positive, negative = sk.class_likelihood_ratios(y, flagged, **same)
    expected = {
        "sensitivity": sk.recall_score(y, flagged, **same),
        "specificity": sk.recall_score(~y, ~flagged, **same),
        "ppv": sk.precision_score(y, flagged, **same),
        "npv": sk.precision_score(~y, ~flagged, **same),
        "lr_positive": positive,
        "lr_negative": negative,
        "mcc": sk.matthews_corrcoef(y, flagged, **same),
        "balanced_accuracy": sk.balanced_accuracy_score(y, flagged, **same),
        "cost": np.average(2 * (flagged & ~y) + 7 * (~flagged & y), weights=weights),
        "log_loss": sk.log_loss(y, scores, **same),
        "brier": sk.brier_score_loss(y, scores, **same),
    }
    assert table.value[list(expected)].to_dict() == pytest.approx(expected)
    with_intervals = table.drop(["threshold", *CELLS])
    assert (with_intervals.low < with_intervals.value).all()
    assert (with_intervals.value < with_intervals.high).all()


def test_the_intervals_of_probabilities_cover():
    measures = ["log_loss", "brier", "calibration_slope", "calibration_intercept"]

    def figures(rows, seed):
        y, [scores] = scored(rows, 1.5, seed=seed)
        return (
            evaluate(pd.Series(y), scores, threshold=0.5)
            .metrics()
            .set_index("measure")
            .loc[measures]
        )

    truth = figures(300_000, 999).value
    runs = [figures(500, seed) for seed in range(100)]
    covered = np.mean([(run.low < truth) & (truth < run.high) for run in runs], axis=0)
    assert covered.min() >= 0.9
    spreads = np.std([run.value for run in runs], axis=0)
    assert (np.mean([run.high - run.low for run in runs], axis=0) < 5.5 * spreads).all()


def test_scores_that_separate_the_classes_have_no_slope_and_no_finite_ratio():
    model = evaluate([0, 0, 1, 1], [0.1, 0.2, 0.8, 0.9]).to_dict()["models"]["model"]
    assert model["calibration"]["slope"] is None and model["decision"]["lr_positive"] is None
    assert 0 < model["decision"]["intervals"]["lr_positive"]["low"] < 1


def test_specificity_is_the_clinical_name_of_a_cap_on_fpr():
    y, [scores] = scored(1000, 1.5)
    clinical, plain = (
        evaluate(y, scores, observed=True, **rule).to_dict()["models"]["model"]
        for rule in ({"min_specificity": 0.9}, {"max_fpr": 0.1})
    )
    assert clinical["decision"].pop("rule") != plain["decision"].pop("rule") and clinical == plain


@pytest.mark.parametrize(
    ("top", "rows"), [(50, 50), ("50", 50), ("10%", 70), (0.07, 49), (9999, 700), (1, 1)]
)
def test_top_flags_at_most_so_many(top, rows):
    y, [scores] = scored(700, 1.5)
    models = evaluate(y, {"fine": scores, "tied": scores.round(1)}, top=top).to_dict()["models"]
    fine, tied = (model["decision"]["tp"] + model["decision"]["fp"] for model in models.values())
    sizes = [np.count_nonzero(scores.round(1) >= cut) for cut in np.unique(scores.round(1))]
    assert fine == rows and tied == max((size for size in sizes if size <= rows), default=0)


@pytest.mark.parametrize("top", [0, -3, 2.5, "120%", "many", float("inf")])
def test_a_top_that_makes_no_sense(top):
    with pytest.raises(InputError, match="number of rows such as 500"):
        evaluate([0, 1], [0.1, 0.9], top=top)


def test_lift_by_decile():
    y, [scores] = scored(1000, 1.5)
    lift = pd.DataFrame(evaluate(y, scores).to_dict()["models"]["model"]["lift"])
    by_tenth = y[np.argsort(-scores)].reshape(10, -1)
    np.testing.assert_allclose(lift.lift, by_tenth.mean(axis=1) / y.mean())
    np.testing.assert_allclose(lift.gain, by_tenth.sum(axis=1).cumsum() / y.sum())


@pytest.mark.parametrize("rule", [{"youden": True}, {"threshold": 60}])
def test_a_low_score_can_mean_positive(rule, tmp_path):
    y, [scores] = scored(500, 1.5)
    level = (100 - 100 * scores).round(1)
    result = evaluate({"y": y, "level": level}, target="y", lower="level", out=tmp_path, **rule)
    document = result.to_dict()
    model, cut = document["models"]["level"], document["models"]["level"]["decision"]["threshold"]
    assert model["auc"]["value"] == pytest.approx(sk.roc_auc_score(y, -level))
    assert model["decision"]["tp"] == np.count_nonzero(y & (level <= cut))
    assert f"at most {cut:g} " in document["verdict"] and cut == rule.get("threshold", cut)
    assert pd.read_csv(tmp_path / "thresholds.csv").query("chosen == 1").threshold.tolist() == [cut]


def test_a_rule_that_cannot_be_proved_gives_the_observed_best_too(data):
    verdict = asah(data, "s100b", min_precision=0.9).to_dict()["verdict"]
    assert "best provable precision is 40.2%; the best observed is 100.0%" in verdict


def test_a_grade_gets_no_advice_about_k(data):
    findings = {one["code"]: one["message"] for one in asah(data, "wfns").to_dict()["findings"]}
    assert "grade" in findings["coarse-scores"] and " k " not in findings["coarse-scores"]


def test_a_rare_class_is_quoted_with_its_own_interval():
    generator = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [300, 300, 12])
    document = evaluate(y, generator.random((612, 3)) + np.eye(3)[y] / 2).to_dict()
    [evidence] = (one["evidence"] for one in document["findings"] if one["code"] == "few-positives")
    own = document["models"]["model"]["classes"]["2"]["ap"]
    assert (evidence["low"], evidence["high"]) == (own["low"], own["high"])


def test_the_rows_to_review_agree_with_the_predictions(data, tmp_path):
    result = baseline(data / "german.csv", target=-1, holdout=0.3, min_recall=0.8, out=tmp_path)
    review = pd.DataFrame(result.to_dict()["review"]).set_index("row")
    rows = pd.read_csv(tmp_path / "predictions.csv").set_index("row").loc[review.index]
    assert (rows.decision != rows.label).all()
    np.testing.assert_allclose(review.score, rows.score)
