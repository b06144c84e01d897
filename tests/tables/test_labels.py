import numpy as np
import pandas as pd
import pytest

from kurves import InputError, baseline, evaluate
from kurves.labels import conventional_positive
from kurves.tables.sources import read
from kurves.tables.target import read_target


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["F", "M"], ("F", "M")),
        (["EU", "NA", "US", ""], ("EU", "NA", "US")),
        (["007", "7"], ("007", "7")),
        (["A", "A-", "-1", "1"], ("-1", "1", "A", "A-")),
        (["N", "F", "T"], ("F", "N", "T")),
        (["Yes", "Yes", " yes", "'YES'", "No", "NA"], ("No", "Yes")),
        (["yes", "yes", "Y", "no", "no", "N"], ("no", "yes")),
        ([1.0, 0.0, np.nan], ("0", "1")),
        (["on fire", "no fire", "no fire", "no  fire"], ("no fire", "on fire")),
        (["very_low", "Very Low", "very_low", "very-low"], ("very_low",)),
        (["１", "1", "1", "0"], ("0", "1")),
    ],
)
def test_what_is_one_class(cells, classes):
    assert read_target(read({"y": cells}), "y").classes == classes


@pytest.mark.parametrize(
    ("no", "yes"),
    [
        ("tested_negative", "tested_positive"),
        ("not fire", "fire"),
        ("no-recurrence-events", "recurrence-events"),
        ("nonspam", "spam"),
        ("Did not respond", "respond"),
        ("未患病", "患病"),
        ("无糖尿病", "有糖尿病"),
        ("检测阴性", "检测阳性"),
    ],
)
def test_a_negated_label_is_not_the_positive_one(customers, quick, no, yes):
    table = customers.assign(churn=customers.churn.map({"yes": no, "no": yes}))
    assert baseline(table, target="churn", **quick)._run.positive == yes


@pytest.mark.parametrize("pair", [("合格", "不合格"), ("normal", "not normal"), ("note", "te")])
def test_some_labels_only_look_negated(pair):
    assert conventional_positive(pair) is None


@pytest.mark.parametrize("strays", [["yse"], ["yse", "yse", "unsure"]])
@pytest.mark.parametrize("positive", [None, "yes"])
def test_a_stray_label_is_left_out_and_named(customers, quick, strays, positive):
    table = pd.concat([customers, customers[: len(strays)].assign(churn=strays)])
    result = baseline(table, target="churn", positive=positive, drop="customer", **quick)
    assert (
        result.to_dict()["models"]
        == baseline(customers, target="churn", **quick).to_dict()["models"]
    )
    assert result.to_dict()["stray_labels"]["yse"][0] == 241
    assert "“yse” is too rare to be a class: data row 241" in result.to_html()


def test_a_stray_label_among_scores_and_numbers(tmp_path):
    labels, scores = ["0", "1"] * 20 + ["unsure"], np.arange(41) % 2 * 0.8
    pd.DataFrame({"y": labels, "p0": 1 - scores, "p1": scores}).to_csv(tmp_path / "t.csv")
    for columns in (["p1"], ["p0", "p1"]):
        found = evaluate(tmp_path / "t.csv", target="y", score=columns).to_dict()
        assert (found["labels"], found["stray_labels"]) == ({"0": 20, "1": 20}, {"unsure": [41]})


def test_a_class_too_rare_to_judge_enters_no_mean(quick):
    labels = np.repeat(["a", "b", "c", "rare"], [40, 40, 40, 2])
    X = np.random.default_rng(0).normal(size=(122, 3)) + 20 * (labels[:, None] == list("abc"))
    found = baseline(X, labels, **quick | {"k": [3, 7]}).to_dict()
    assert found["models"]["knn"]["auc"]["value"] == pytest.approx(1, abs=0.01)
    assert found["sweep"][0]["auc"] == pytest.approx(1, abs=0.01)
    assert found["models"]["knn"]["classes"]["rare"]["auc"] is None and found["rows"] == 122


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("kind", [bool, float, int])
def test_decisions_have_the_type_of_the_labels(customers, quick, tmp_path, suffix, kind):
    table = customers.assign(churn=(customers.churn == "yes").astype(kind))
    getattr(table, "to_csv" if suffix == "csv" else "to_excel")(
        tmp_path / f"t.{suffix}", index=False
    )
    from_file, from_frame = (
        baseline(source, target="churn", **quick) for source in (tmp_path / f"t.{suffix}", table)
    )
    assert from_file.to_dict() == from_frame.to_dict()
    assert from_file.predict(table).decision.tolist() == from_frame.predict(table).decision.tolist()
    assert (from_file.predict(table).decision.dtype == bool) == (kind is bool)


def test_pandas_objects_in_different_orders_are_refused(customers, quick):
    X, y, shuffled = customers.drop(columns="churn"), customers.churn, customers[::-1]
    for call in (
        lambda: baseline(X, shuffled.churn),
        lambda: baseline(X, y, group=shuffled.plan),
        lambda: baseline(X, y, against={"age": shuffled.age}),
        lambda: baseline(X[:99], y[:99], test=(X[99:], y[99:][::-1])),
        lambda: evaluate(y, shuffled.age),
        lambda: evaluate(y, {"a": customers.age, "b": shuffled.age}),
    ):
        with pytest.raises(InputError, match=r"reindex.*to_numpy"):
            call()
    unrelated = customers.age.set_axis(customers.index + 1000)
    assert evaluate(y, unrelated).to_dict() == evaluate(y, customers.age).to_dict()
