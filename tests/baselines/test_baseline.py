import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

from kurves import InputError, KNNClassifierCV, baseline
from kurves.baselines import nested_folds
from kurves.metrics.ranking import Area

FOLDS = StratifiedKFold(5, shuffle=True, random_state=42)
TEXTBOOK = {
    1: (0.858973, 0.021391, 0.662692, 0.045081, 0.891127, 0.699421, 483, 18, 18, 81),
    5: (0.920291, 0.016117, 0.862576, 0.030715, 0.932337, 0.882466, 498, 3, 22, 77),
    15: (0.944992, 0.012388, 0.900325, 0.024749, 0.951793, 0.911194, 499, 2, 28, 71),
    30: (0.946217, 0.012153, 0.908735, 0.023941, 0.957298, 0.926003, 500, 1, 30, 69),
}


@pytest.mark.parametrize("k", TEXTBOOK)
def test_the_textbook_table(textbook, quick, k):
    folded, held = (
        baseline(*textbook, **quick | {"k": k}, holdout=own, threshold=0.5).to_dict()["models"][
            "knn"
        ]
        for own in (None, 0.3)
    )
    found = [folded[metric][part] for metric in ("auc", "ap") for part in ("value", "std")]
    found += [
        held["auc"]["value"],
        held["ap"]["value"],
        *(held["decision"][c] for c in ("tn", "fp", "fn", "tp")),
    ]
    assert found == pytest.approx(TEXTBOOK[k], abs=5e-7)


def test_the_demo_shows_the_textbook_table(command):
    folded, held = command("demo").stdout, command("demo", "--holdout", 0.3).stdout
    for figures in TEXTBOOK.values():
        assert "{:.6f} ± {:.6f}  {:.6f} ± {:.6f}".format(*figures) in folded
        assert (
            "{4:.6f}  {5:.6f}".format(*figures) in held
            and "{6}, {7}, {8}, {9}".format(*figures) in held
        )


@pytest.mark.parametrize("calibrate", [None, "isotonic", "sigmoid"])
def test_nothing_is_learned_from_the_rows_being_judged(customers, calibrate):
    table = customers.assign(fold=np.arange(len(customers)) % 4)
    inside = np.array(table.fold == 0)
    changed = table.assign(churn=np.where(inside, table.churn[::-1], table.churn))
    changed.loc[0, ["age", "income"]] = 9000
    inside[0] = False
    first, second = (
        baseline(rows, target="churn", fold="fold", calibrate=calibrate, against="logistic")._run
        for rows in (table, changed)
    )
    for place in range(2):  # The baseline, and its rival.
        scores = [run.evidence.models[place].values for run in (first, second)]
        np.testing.assert_array_equal(scores[0][inside], scores[1][inside])
        assert (scores[0] != scores[1]).any()
    assert first.tuning.by_fold[0] == second.tuning.by_fold[0]


def test_noise_is_not_flattered():
    generator = np.random.default_rng(0)
    results = [baseline(generator.normal(size=(200, 5)), np.arange(200) < 50) for _ in range(25)]
    assert np.mean([own._run.models[0].auc.value for own in results]) == pytest.approx(
        0.5, abs=0.03
    )
    assert np.mean([own._run.tuning.sweep.means[:, Area.AUC].max() for own in results]) > 0.52


def test_the_estimator_and_the_baseline_agree(customers):
    result = baseline(customers, target="churn")
    alone = KNNClassifierCV().fit(customers.drop(columns="churn"), customers.churn)
    assert alone.best_params_ == result.model.best_params_
    restored = pickle.loads(pickle.dumps(result.model))
    np.testing.assert_array_equal(
        alone.predict_proba(customers[:20]), restored.predict_proba(customers[:20])
    )


def test_threads_and_at_change_nothing(customers):
    result = baseline(customers, target="churn", jobs=1)
    assert (
        result.at(max_fpr=0.2).to_dict()
        == baseline(customers, target="churn", max_fpr=0.2, jobs=3).to_dict()
    )


def test_rivals_get_the_same_folds(customers, textbook, quick):
    scores = textbook[0][:, 0]
    rivals = {"logistic": "logistic", "svm": LinearSVC(), "given": scores, "boosting": "boosting"}
    result = baseline(
        textbook[0][:500], textbook[1][:500], against=rivals | {"given": scores[:500]}, **quick
    )
    for name, estimator in (("logistic", LogisticRegression()), ("svm", LinearSVC())):
        expected = cross_val_score(
            make_pipeline(StandardScaler(), estimator),
            textbook[0][:500],
            textbook[1][:500],
            cv=FOLDS,
            scoring="roc_auc",
        )
        assert result._run.named(name).auc.value == pytest.approx(expected.mean())
    assert len(result._run.features) == 20
    assert (
        "out-of-sample" in result.to_dict()["verdict"]
        and "check first" in result.to_dict()["verdict"]
    )

    raw = make_pipeline(
        make_column_transformer((OneHotEncoder(), ["plan"]), (StandardScaler(), ["age"])),
        LogisticRegression(),
    )
    expected = cross_val_score(raw, customers, customers.churn, cv=FOLDS, scoring="roc_auc").mean()
    assert baseline(customers, target="churn", against={"raw": raw}, **quick)._run.models[
        1
    ].auc.value == pytest.approx(expected)


def test_calibration_shows_before_and_after(textbook, quick):
    plain = baseline(*textbook, **quick | {"k": 30}).to_dict()["models"]["knn"]
    for method in ("isotonic", "sigmoid"):
        own = baseline(*textbook, **quick | {"k": 30}, calibrate=method).to_dict()["models"]["knn"]
        assert own["uncalibrated"]["brier"] == plain["brier"] > own["brier"]


def test_predict_matches_columns_by_name_and_keeps_the_rows(customers):
    result = baseline(customers, target="churn")
    new = customers.drop(columns="churn").iloc[::-7, ::-1]
    scored = result.predict(new)
    assert scored.index.equals(new.index)
    np.testing.assert_array_equal(scored.score, result.predict(customers).score[::-7])
    np.testing.assert_array_equal(
        scored.decision == "yes", scored.score >= result._run.models[0].decision.threshold
    )
    assert result.predict(pl.from_pandas(new))["score"].to_list() == scored.score.tolist()
    with pytest.raises(InputError, match="lacks the columns 'age'"):
        result.predict(new.drop(columns="age"))
    with pytest.raises(InputError, match="'old' is not a number"):
        result.predict(new.assign(age="old"))


def test_the_neighbours_add_up_to_the_score(customers):
    table = customers[["age", "plan", "churn"]]
    result = baseline(table, target="churn")
    for row in (1, 100):
        found = result.neighbors(row).to_pandas()
        assert found.vote[found.label == "yes"].sum() == pytest.approx(
            result._run.evidence.models[0].decision_values[row - 1]
        )
        assert row not in set(found.neighbor) and list(found.label) == list(
            table.churn[found.neighbor - 1]
        )
    found = result.neighbors(table[:3])
    np.testing.assert_allclose(
        (found.vote * (found.label == "yes")).groupby(found.row).sum(),
        result.predict(table[:3]).score,
    )


def test_a_test_table(customers, quick):
    train, test = customers[:160], customers[160:]
    result = baseline(train, target="churn", test=test, **quick)
    np.testing.assert_array_equal(result._run.evidence.models[0].values, result.predict(test).score)
    apart = baseline(train.iloc[:, :-1], train.churn, test=(test.iloc[:, :-1], test.churn), **quick)
    assert apart.to_dict()["models"] == result.to_dict()["models"]
    with pytest.raises(InputError, match=r"'no', 'yes'.*'no\.', 'yes\.'"):
        baseline(train, target="churn", test=test.assign(churn=test.churn + "."))


def test_more_than_two_classes(customers):
    table = customers.assign(
        churn=pd.cut(customers.age, [0, 35, 60, 99], labels=["young", "middle", "old"]).astype(str)
    )
    table.loc[:1, "churn"] = "rare"
    result = baseline(table, target="churn", calibrate="sigmoid", against="logistic")
    document = result.to_dict()
    assert document["positive"] is None and np.sum(document["models"]["knn"]["confusion"]) == 240
    assert "not in the means over classes: rare" in result.to_html()
    assert (result.predict(table).decision == table.churn).mean() > 0.9
    assert baseline(table, target="churn", positive="old", max_fpr=0.1).to_dict()[
        "labels"
    ].keys() == {"not old", "old"}


def test_tuning_on_a_sample_still_judges_every_row(textbook, monkeypatch):
    monkeypatch.setattr(nested_folds, "TUNING_SAMPLE", nested_folds.SampleSize(500, 50))
    result = baseline(*textbook, scaling="standard")
    assert 400 < result.to_dict()["tuning_sample"] < 600 and "random sample" in repr(result)
    assert (
        len(result._run.evidence.models[0].values)
        == len(result._run.evidence.models[0].selection.sample.scores)
        == 2000
    )


def test_codes_match_however_another_program_wrote_them(customers, quick):
    table = customers.assign(plan=customers.plan.map({"basic": "01", "plus": "02", "café": "03"}))
    result = baseline(table, target="churn", categorical="plan", **quick)
    assert result.predict(table.astype({"plan": float})).equals(result.predict(table))
    with pytest.raises(InputError, match="percent signs"):
        result.predict(table.assign(rate="5%"))


def test_rivals_with_a_test_table_and_of_one_class(customers, quick):
    train, test = customers[:160], customers[160:]
    assert (
        len(
            baseline(
                train, target="churn", test=test, against={"age": test.age}, **quick
            )._run.models
        )
        == 2
    )
    assert (
        len(
            baseline(
                train, target="churn", against=[LinearSVC(), LinearSVC(C=0.1)], **quick
            )._run.models
        )
        == 3
    )
    with pytest.raises(InputError, match="in training too"):
        baseline(train, target="churn", test=test, group="age")


def test_a_level_of_a_judged_row_teaches_nothing(customers):
    train, test = customers[:160].assign(fold=np.arange(160) % 4), np.arange(160) % 4 == 0
    scores = [
        baseline(own, target="churn", fold="fold", scaling="learned")
        ._run.evidence.models[0]
        .values[test][1:]
        for own in (train, train.assign(plan=["aaa", *train.plan[1:]]))
    ]
    np.testing.assert_array_equal(*scores)
