import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from kurves import InputError, evaluate
from kurves.metrics.areas import OneVsRest
from kurves.metrics.ranking import Area
from kurves.metrics.sample import Sample
from kurves.report import csv_files


def model(*arguments, **options):
    document = evaluate(*arguments, **options).to_dict()
    json.dumps(document, allow_nan=False)
    return next(iter(document["models"].values()))


def binormal(rows, seed=0):
    generator = np.random.default_rng(seed)
    y = (generator.random(rows) < 0.25).astype(int)
    return y, generator.normal(size=rows) + 1.3 * y


def test_proc_values(data):
    published = {
        "s100b": (0.731368563685637, 0.00266868245717244, 0.646091855655399),
        "ndka": (0.611957994579946, 0.0031908105493913, 0.530024247610897),
        "wfns": (0.823678861788618, 0.00146991470882363, 0.649693339038653),
    }
    table = pd.read_csv(data / "aSAH.csv")
    result = evaluate(
        data / "aSAH.csv", target="outcome", score=list(published), positive="Poor", max_fpr=0.1
    ).to_dict()
    for name, expected in published.items():
        folded = OneVsRest(
            Sample((table.outcome == "Poor").to_numpy(), table[name].to_numpy(float)), None
        )
        found = result["models"][name]
        assert (
            found["auc"]["value"],
            folded.variance(folded.influence(Area.AUC)),
            found["partial_auc"],
        ) == pytest.approx(expected, rel=1e-12)
    ndka, wfns, _ = (one["auc"] for one in result["comparisons"])
    assert (ndka["p"], wfns["p"]) == pytest.approx(
        (0.164295175223054, 0.0271757822291882), rel=1e-10
    )
    assert wfns["p_holm"] > 2 * wfns["p"]


def test_yardstick_values(data):
    for columns in (["Class1"], ["Class1", "Class2"]):
        two = model(
            data / "scores-two_class_example.csv", target="truth", score=columns, threshold=0.5
        )
        assert (two["auc"]["value"], two["ap"]["value"]) == pytest.approx(
            (0.939313857389967, 0.9465570239988341), rel=1e-12
        )
        assert two["brier"] == pytest.approx(0.10561859)
        assert [two["decision"][cell] for cell in ("tp", "fp", "fn", "tn")] == [227, 50, 31, 192]
    four = model(data / "scores-hpc_cv.csv", target="obs", score=["VF", "F", "M", "L"])
    assert (four["auc"]["value"], four["ap"]["value"]) == pytest.approx(
        (0.8692636277122696, 0.6235660786074309), rel=1e-12
    )
    assert np.sum(four["confusion"]) == 3467 and list(four["classes"]) == ["F", "L", "M", "VF"]


def test_small_cases():
    tied = evaluate([1, 0, 0, 0, 1, 0], [1, 1, 1, 1, 0, 0])
    assert csv_files.thresholds(tied._run)["threshold"].to_pylist() == [1, 0]
    unbounded = model([0, 1, 1], [98, 99, 100])
    assert (unbounded["auc"]["value"], unbounded["brier"]) == (1, None)
    backwards = evaluate([0, 0, 1, 1], [0.9, 0.8, 0.2, 0.1])
    assert backwards._run.models[0].auc.value == 0 and backwards._run.findings[0].code == "reversed"
    capped = model([1, 0] * 4, np.repeat([0.8, 0.6, 0.4, 0.2], 2), max_fpr=0.5, observed=True)[
        "decision"
    ]
    assert (capped["threshold"], capped["recall"]) == (0.6, 0.5)
    assert model([0, 0, 1, 1, 1], [0, 0.001, 0.002, 0.003, 1])["decision"]["threshold"] == 0.002
    assert model([0, 1, 0, 1], [0.1, 0.2, 0.8, 0.9], fold=[1, 1, 2, 2])["auc"]["value"] == 1
    assert model([0, 1, 0, 1, 0, 0], [1, 2, 3, 4, 5, 6], fold=[1, 1, 2, 2, 3, 3])["folds_used"] == 2
    perfect = model(np.arange(100_000) >= 50_000, np.arange(100_000))["auc"]
    assert perfect["value"] == perfect["high"] == 1 > perfect["low"]


def test_the_positive_class():
    scores, ill = [0.9, 0.8, 0.2, 0.1], ["cancer", "Cancer ", "healthy", "healthy"]
    assert model(list("正正负负"), scores)["auc"]["value"] == 1
    assert model(ill, scores, positive="CANCER")["auc"]["value"] == 1
    assert evaluate([0, 0, 1, 1], {"0": scores})._run.positive == "0"
    assert (
        model(["b", "b", "a", "a"], np.column_stack([1 - np.array(scores), scores]))["auc"]["value"]
        == 1
    )
    with pytest.raises(InputError, match="positive="):
        evaluate(ill, scores)
    with pytest.raises(InputError, match="named after labels"):
        evaluate(ill, {"cancer": scores}, positive="healthy")
    with pytest.raises(InputError, match="needs one positive class"):
        evaluate(list("abc"), np.eye(3), max_fpr=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"weight": [1, 2, -1]}, "row 3"),
        ({"scores": [1, np.nan, 3]}, "row 2"),
        ({"y": [1, 1, 1]}, "only one class"),
        ({"max_fpr": 0.1, "min_recall": 0.5}, "different threshold rules"),
        ({"cost_fp": 1}, "both cost_fp.* and cost_fn"),
        ({"max_fpr": 10}, "share from 0 to 1"),
    ],
)
def test_bad_input(options, message):
    with pytest.raises(InputError, match=message):
        evaluate(**{"y": [0, 1, 1], "scores": [1, 2, 3], **options})


def test_rules_that_cannot_be_met():
    y, scores = np.arange(1000) < 260, binormal(1000)[1]
    result = evaluate(y, scores, min_recall=0.99)
    decision = result.to_dict()["models"]["model"]["decision"]
    assert (decision["met"], decision["rows_needed"], decision["fn"], decision["tn"]) == (
        False,
        299,
        0,
        0,
    )
    assert "299" in repr(result) and "--observed" in repr(result)
    for rule in ({"max_fpr": 0.001}, {"min_precision": 0.9}):
        other = result.at(**rule)
        decision = other.to_dict()["models"]["model"]["decision"]
        assert (decision["met"], decision["threshold"], decision["precision"]) == (
            False,
            None,
            None,
        )
        assert "nothing is flagged" in other.to_html()


def test_the_expected_figures_come_from_other_rows():
    decisions = [model(*binormal(60, seed))["decision"] for seed in range(30)]
    gaps = [decision["f1"] - decision["expected"]["f1"]["value"] for decision in decisions]
    assert np.mean(gaps) > 0.03


def test_prevalence_reweights_precision_and_leaves_roc():
    y, scores = binormal(2000)
    plain, rare = model(y, scores), model(y, scores, prevalence=0.01, threshold=1)
    weights = np.where(y, 0.01 / y.mean(), 0.99 / (1 - y.mean()))
    assert rare["ap"]["value"] == pytest.approx(
        average_precision_score(y, scores, sample_weight=weights)
    )
    assert rare["decision"]["precision"] == pytest.approx(
        np.average(y[scores >= 1], weights=weights[scores >= 1])
    )
    assert rare["auc"] == plain["auc"]


def test_weights_and_copies_are_not_sample_sizes():
    y, scores = binormal(400)
    plain = model(y, scores, max_fpr=0.1)
    heavy = model(y, scores, max_fpr=0.1, weight=np.full(400, 1000))
    copied = model(y.repeat(9), scores.repeat(9), max_fpr=0.1, group=np.arange(400).repeat(9))
    for other in (heavy, copied):
        assert other["auc"]["low"] == pytest.approx(plain["auc"]["low"], abs=0.003)
        assert other["decision"]["threshold"] == pytest.approx(
            plain["decision"]["threshold"], abs=0.05
        )


def test_the_verdict_on_two_models():
    y, scores = binormal(1500)
    result = evaluate(
        y, {"a": scores, "same": scores, "noisy": scores + 2 * binormal(1500, 1)[1]}
    ).to_dict()
    assert [one["outcome"] for one in result["comparisons"]] == ["unclear", "worse", "worse"]
    assert result["comparisons"][0]["ap"].items() >= {"low": 0, "high": 0, "p_holm": 1}.items()
    assert "a beats noisy" in result["verdict"]


def test_a_long_table_of_thresholds_keeps_the_chosen_row():
    y, scores = binormal(260_000)
    table = pd.DataFrame(csv_files.thresholds(evaluate(y, scores, max_fpr=0.6)._run))
    assert len(table["threshold"]) == 100_000 and (np.diff(table["threshold"]) < 0).all()
    for row in (*np.flatnonzero(table["chosen"]), 5, 70_000):
        assert table["tp"][row] == y[scores >= table["threshold"][row]].sum()
    assert table["chosen"].sum() == 1


def test_numbered_models_are_not_classes_and_the_winner_gets_its_threshold():
    y, scores = binormal(600)
    result = evaluate(y, {"score_0": binormal(600, 1)[1], "score_1": scores}, cost_fp=1, cost_fn=5)
    assert "With score_1: Flag rows" in result.to_dict()["verdict"]


def test_the_names_of_the_classes_do_not_matter():
    generator, y = np.random.default_rng(0), np.repeat([0, 1, 2], [3, 200, 200])
    models = {
        name: generator.normal(size=(403, 3)) + shift * np.eye(3)[y]
        for name, shift in (("a", 1), ("b", 2))
    }
    forward = evaluate(y, models)
    backward = evaluate(2 - y, {name: scores[:, ::-1] for name, scores in models.items()})
    assert backward._run.models[0].ap.low == pytest.approx(forward._run.models[0].ap.low)
    ours, theirs = (result._run.comparisons[0].differences["ap"] for result in (backward, forward))
    assert vars(ours) == pytest.approx(vars(theirs))
