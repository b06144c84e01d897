"""What detected groups do to folds, intervals and the output."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from kurves import InputError, baseline, evaluate


@pytest.fixture
def patients(make_subjects):
    table, subjects = make_subjects()
    return table.assign(who="P" + subjects.astype(str))


def get_auc(result):
    return result.to_dict()["models"]["knn"]["auc"]


def list_finding_codes(result):
    return [finding["code"] for finding in result.to_dict()["findings"]]


@pytest.mark.parametrize(
    "options",
    [{"noise": 0}, {"noise": 0.03}, {"is_shuffled": False}],
    ids=["copies", "near", "runs"],
)
def test_auc_interval_includes_chance_on_noise(make_subjects, quick, options):
    aucs = [
        get_auc(baseline(make_subjects(seed, **options)[0], target="y", **quick))
        for seed in range(20)
    ]
    assert np.mean([auc["low"] <= 0.5 <= auc["high"] for auc in aucs]) >= 0.95
    assert np.mean([auc["value"] for auc in aucs]) == pytest.approx(0.5, abs=0.05)


def test_detected_groups_give_the_result_of_declared_ones(patients):
    detected, declared = (
        baseline(patients, target="y", group=group).to_dict() for group in (None, "who")
    )
    assert detected["models"]["knn"].pop("random_split")["auc"] > 0.95
    assert detected["models"] == declared["models"]
    expected = {"source": "column", "column": "who", "group_count": 80}
    assert detected["evaluation"]["grouping"] == declared["evaluation"]["grouping"] == expected


@pytest.mark.parametrize(("lang", "opening"), [("en", "Related rows"), ("zh", "检测到相关样本")])
def test_verdict_opens_with_the_groups_and_the_random_split(patients, quick, lang, opening):
    result = baseline(patients, target="y", lang=lang, **quick)
    random_auc = get_auc(baseline(patients, target="y", split="random", **quick))["value"]
    assert result.to_dict()["models"]["knn"]["random_split"]["auc"] == pytest.approx(random_auc)
    assert result.to_dict()["verdict"].startswith(opening)
    assert f"{random_auc:.2f}" in repr(result)
    assert result.to_html().count(f">{opening}") == 1


def test_predictions_keep_each_group_in_one_fold(patients, quick, tmp_path):
    baseline(patients, target="y", out=tmp_path, **quick)
    by_group = pd.read_csv(tmp_path / "predictions.csv").groupby("group")[["fold", "who"]].nunique()
    assert len(by_group) == 80
    assert (by_group == 1).all(axis=None)


@pytest.mark.parametrize(
    ("options", "code"), [({"noise": 0}, "duplicates"), ({"is_shuffled": False}, "ordered")]
)
def test_random_split_gives_scikit_learns_folds_and_a_finding(make_subjects, quick, options, code):
    table, _ = make_subjects(**options)
    result = baseline(table, target="y", split="random", **quick)
    model = make_pipeline(StandardScaler(), KNeighborsClassifier(7, weights="distance"))
    folds = StratifiedKFold(5, shuffle=True, random_state=42)
    expected = cross_val_score(model, table.drop(columns="y"), table.y, cv=folds, scoring="roc_auc")
    assert get_auc(result)["value"] == pytest.approx(expected.mean(), abs=1e-3)
    assert result.to_dict()["evaluation"]["grouping"] is None
    assert code in list_finding_codes(result)


def test_group_option_overrides_detection(patients, quick):
    result = baseline(
        patients.assign(batch=patients.index // 2), target="y", group="batch", **quick
    )
    assert result.to_dict()["evaluation"]["grouping"]["column"] == "batch"
    assert "who" in result.to_dict()["features"]
    assert "repeated-id" in list_finding_codes(result)


@pytest.mark.parametrize(
    ("option", "is_grouped"), [("drop", True), ("keep", False), ("categorical", False)]
)
def test_only_a_column_that_is_kept_as_a_feature_forms_no_groups(
    patients, quick, option, is_grouped
):
    grouping = baseline(patients, target="y", **{option: "who"}, **quick).to_dict()["evaluation"][
        "grouping"
    ]
    assert ((grouping or {}).get("column") == "who") == is_grouped


def test_unique_group_column_is_rejected_and_its_prefix_offered(patients):
    table = patients.assign(who=patients.who + "_" + patients.groupby("who").cumcount().astype(str))
    with pytest.raises(InputError, match=r"different value in every row.*prefix forms 80 groups"):
        baseline(table, target="y", group="who")
    with pytest.raises(InputError, match=r"every row.*related rows share"):
        evaluate(patients.assign(row=patients.index), target="y", score="x0", group="row")


def test_group_conflicts_with_a_random_split(patients):
    with pytest.raises(InputError, match="Give only one"):
        baseline(patients, target="y", group="who", split="random")


def test_leave_one_out_gives_way_to_grouped_folds(patients, quick):
    results = [baseline(patients, target="y", folds=folds, **quick) for folds in ("loo", 5)]
    assert results[0].to_dict()["models"] == results[1].to_dict()["models"]


def test_test_table_stands_and_unseen_subjects_are_scored_beside_it(patients, quick):
    is_unseen = patients.who.str[1:].astype(int) >= 50
    is_test = is_unseen | (patients.index % 3 == 0)
    training, test = patients[~is_test], patients[is_test]
    result = baseline(training, target="y", test=test, **quick)
    knn = result.to_dict()["models"]["knn"]
    assert result.to_dict()["evaluation"]["rows"] == len(test)
    unseen = baseline(training, target="y", test=patients[is_unseen], group="who", **quick)
    assert knn["unseen_groups"]["auc"] == pytest.approx(get_auc(unseen))
    assert knn["unseen_groups"]["rows"] == is_unseen.sum()
    assert knn["decision"]["threshold"] == unseen.model.threshold_
    assert "drift" not in list_finding_codes(result)


def test_test_rows_that_copy_training_rows_are_named(make_subjects, quick):
    table, _ = make_subjects(count=600, size=1)
    result = baseline(table[:400], target="y", test=table[300:], **quick)
    assert result.to_dict()["models"]["knn"]["unseen_groups"]["rows"] == 200
    assert result.model.threshold_ == baseline(table[:400], target="y", **quick).model.threshold_


def test_test_identifiers_that_restart_are_not_subjects(make_subjects, quick):
    table = make_subjects(count=600, size=1)[0].assign(id=np.arange(600) % 300)
    document = baseline(table[:300], target="y", test=table[300:], **quick).to_dict()
    assert document["evaluation"]["grouping"] is None


def test_fold_column_stands_and_groups_choose_the_threshold(patients, quick):
    result = baseline(patients, target="y", fold=np.arange(480) % 4, **quick)
    grouped, knn = baseline(patients, target="y", **quick), result.to_dict()["models"]["knn"]
    assert result.to_dict()["evaluation"]["folds"] == 4
    assert knn["auc"]["value"] > 0.75
    assert knn["unseen_groups"]["auc"] == pytest.approx(get_auc(grouped))
    assert knn["decision"]["expected"] == grouped.to_dict()["models"]["knn"]["decision"]["expected"]


@pytest.mark.parametrize("group", [None, "who"])
def test_time_keeps_the_past_and_segments_new_and_returning_groups(patients, quick, group):
    options = {"target": "y", "time": np.arange(480), **quick}
    result = baseline(patients, group=group, **options)
    ungrouped = get_auc(baseline(patients.drop(columns="who"), split="random", **options))
    assert get_auc(result)["value"] == ungrouped["value"]
    assert get_auc(result)["low"] < ungrouped["low"]
    assert [segment["value"] for segment in result.to_dict()["segments"]] == ["new", "returning"]
    assert "do not hold for new subjects" in str(result.to_dict()["verdict"])


def test_scores_use_a_repeated_identifier_for_intervals(make_subjects):
    table, subjects = make_subjects(noise=0.1)
    table = table.assign(id=subjects, x0=table.x0 + table.y)
    detected, declared, independent = (
        evaluate(table, target="y", score="x0", **options).to_dict()
        for options in ({}, {"group": "id"}, {"split": "random"})
    )
    assert detected["models"] == declared["models"]
    assert detected["models"]["x0"]["auc"]["low"] < independent["models"]["x0"]["auc"]["low"] - 0.03


def test_check_uses_the_subject_column_of_training(patients, make_subjects, quick):
    model, (new, subjects) = baseline(patients, target="y", **quick).model, make_subjects(1)
    document = model.check(new.assign(who="Q" + subjects.astype(str))).to_dict()
    assert document["evaluation"]["grouping"] == {
        "source": "column",
        "column": "who",
        "group_count": 80,
    }


def test_new_subjects_are_not_remote_from_copied_training_rows(make_subjects, quick):
    model = baseline(make_subjects(noise=0.01, size=15)[0], target="y", **quick).model
    findings = model.check(make_subjects(1, count=300, size=1)[0])._run.findings
    assert "remote" not in [finding.kind for finding in findings]


def test_estimator_fit_detects_no_groups(patients, quick):
    model = clone(baseline(patients, target="y", **quick).model)
    assert "who" in model.fit(patients.drop(columns="y"), patients.y)._schema.names


@pytest.mark.parametrize(
    "wrap",
    [
        lambda frozen: frozen,
        CalibratedClassifierCV,
        lambda frozen: make_pipeline(StandardScaler(), CalibratedClassifierCV(frozen)),
        lambda frozen: GridSearchCV(
            Pipeline([("model", LogisticRegression())]), {"model": [frozen]}
        ),
    ],
)
def test_frozen_estimator_needs_a_test_table(make_subjects, quick, wrap):
    table, _ = make_subjects(count=200, size=1)
    X, y = table.drop(columns="y").to_numpy(), table.y.to_numpy()
    against = {"frozen": wrap(FrozenEstimator(LogisticRegression().fit(X[:100], y[:100])))}
    with pytest.raises(InputError, match=r"FrozenEstimator.*scores"):
        baseline(X, y, against=against, **quick)
    result = baseline(X[:100], y[:100], test=(X[100:], y[100:]), against=against, **quick)
    assert list(result.to_dict()["models"]) == ["knn", "frozen"]


@pytest.mark.parametrize(
    ("path", "target", "source", "group_count"),
    [
        ("panels/pbcseq.parquet", "target", "column", 312),
        ("panels/nlswork.parquet", "target", "column", 4150),
        ("panels/ohio.parquet", "target", "column", 537),
        ("parkinsons.data", "status", "prefix", 32),
    ],
)
def test_real_panels_get_their_true_groups(data, quick, path, target, source, group_count):
    grouping = baseline(data / path, target=target, **quick).to_dict()["evaluation"]["grouping"]
    assert (grouping["source"], grouping["group_count"]) == (source, group_count)


@pytest.mark.parametrize("name", ["rowIndex", ".row", "row_ids", "Unnamed: 0"])
def test_scores_group_by_a_row_number_only_if_its_repeats_share_a_label(name):
    generator, labels = np.random.default_rng(0), np.tile(np.arange(100) < 30, 5)
    table = {name: np.arange(500) % 100, "y": labels, "score": generator.random(500) + labels}
    repeated, concatenated = (
        evaluate(table | {"y": y}, target="y", score="score").to_dict()["evaluation"]["grouping"]
        for y in (labels, generator.permutation(labels))
    )
    assert repeated["group_count"] == 100 and concatenated is None


def test_summary_says_when_test_rows_contradict_the_rule(make_subjects, quick):
    table = make_subjects(count=1200, size=1)[0]
    training, test = table[:600].assign(x0=table.x0 + 4 * table.y), table[600:]
    summaries = [
        str(baseline(training, target="y", test=rows, min_recall=0.8, **quick).to_dict()["verdict"])
        for rows in (test, test.assign(x0=test.x0 + 4 * test.y))
    ]
    assert ["contradict" in summary for summary in summaries] == [True, False]


def test_summary_says_when_the_threshold_flags_every_row():
    result = evaluate([0, 1] * 20, np.linspace(0.1, 0.9, 40), threshold=0)
    assert "Every row is flagged" in str(result.to_dict()["verdict"])


def test_copies_do_not_make_every_column_a_leak(make_subjects, quick):
    table = make_subjects(noise=0)[0]
    findings = baseline(table.assign(outcome=table.y), target="y", **quick).to_dict()["findings"]
    assert [each["evidence"]["column"] for each in findings if each["code"] == "leak"] == [
        "outcome"
    ]
