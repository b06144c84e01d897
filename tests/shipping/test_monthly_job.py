"""Scoring new rows, drift, checks and gates."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from kurves import DriftWarning, InputError, baseline, evaluate
from kurves.tables.files import columnar, parts

SCORED = Path("kurves-scored/scored.csv")


def month(rows, seed, signal=1.0):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": [f"C{seed}-{i}" for i in range(rows)],
            "tenure": generator.integers(1, 72, rows),
            "bill": generator.normal(70, 20, rows).round(2),
            "refund": generator.lognormal(3, 0.5, rows).round(2) * (generator.random(rows) < 0.1),
            "plan": generator.choice(["basic", "plus", "pro"], rows),
            "noise": generator.normal(size=rows).round(3),
        }
    )
    risk = 1 - table.tenure / 15 + (table.bill - 70) / 20 + 1.5 * (table.plan == "basic")
    risk += table.refund / 8
    return table.assign(
        churn=np.where(signal * risk + generator.logistic(size=rows) > 0.5, "yes", "no")
    )


@pytest.fixture(scope="module")
def result():
    return baseline(month(3000, 0), target="churn", min_recall=0.8)


@pytest.fixture(scope="module")
def fitted_months():
    """For each of many seeds, a baseline and a later table from the same distribution."""
    options = {"k": [15, 60], "weights": "smooth", "p": 2, "scaling": "standard"}
    return [
        (baseline(month(400, seed), target="churn", **options), month(600, 1000 + seed))
        for seed in range(60)
    ]


@pytest.fixture
def predict(result, command):
    result.save_model("m.kurves")
    return lambda *words: command("predict", "m.kurves", *words)


def drift_in(predict, table):
    table.to_csv("new.csv", index=False)
    return [one["evidence"] for one in json.loads(predict("new.csv", "--json").stdout)["findings"]]


def test_the_command_scores_and_explains(result, predict):
    new = month(200, 1).drop(columns="churn")
    new.to_csv("new.csv", index=False)
    assert "No drift" in predict("new.csv", "--explain", 7).stdout
    scored, votes = pd.read_csv(SCORED), pd.read_csv("kurves-scored/neighbors.csv")
    pd.testing.assert_frame_equal(scored, new.join(result.predict(new)), check_dtype=False)
    assert set(votes.row) == {7} and votes.vote[votes.label == "yes"].sum() == pytest.approx(
        scored.score[6]
    )
    assert votes.label.tolist() == month(3000, 0).churn[votes.neighbor - 1].tolist()
    assert "from 1 to 200" in predict("new.csv", "--explain", 201).stderr


@pytest.mark.parametrize("form", ["csv", "gbk", "utf-16", "gzip", "parquet"])
def test_a_file_in_parts_gives_the_same_bytes(predict, monkeypatch, form):
    new = month(900, 1).assign(note="plain")
    new.loc[600:, "note"] = ['第一行，说明\n"第二行"', "逾期未缴费的客户"] * 150
    new.loc[:399, "noise"] = None  # One part alone would lack this column.
    text = "Exported in March\n" + new.to_csv(index=False, sep=";", lineterminator="\r\n")
    if form == "parquet":
        new.set_axis(pd.RangeIndex(5, 905, name="n")).to_parquet("new", row_group_size=400)
    else:
        content = text.encode(form if form in ("gbk", "utf-16") else "utf-8")
        Path("new").write_bytes(gzip.compress(content) if form == "gzip" else content)
    whole = predict("new", "--explain", 850)
    files = {path: path.read_bytes() for path in SCORED.parent.iterdir()}
    monkeypatch.setattr(parts, "PART_BYTES", 4000)
    monkeypatch.setattr(columnar, "_CELLS_IN_A_PART", 900)
    assert predict("new", "--explain", 850).stdout == whole.stdout and whole.exit_code == 0
    assert {path: path.read_bytes() for path in files} == files and len(files) == 3


def test_a_fault_in_a_late_part_is_named_and_loses_nothing(predict, monkeypatch):
    month(900, 1).to_csv("new.csv", index=False)
    predict("new.csv")
    before = SCORED.read_bytes()
    monkeypatch.setattr(parts, "PART_BYTES", 4000)
    month(900, 1).astype({"bill": object}).assign(
        bill=lambda t: t.bill.where(t.index != 800, "high")
    ).to_csv("new.csv", index=False)
    assert "'bill', data row 801" in predict("new.csv").stderr
    Path("new.csv").write_text(month(900, 1).to_csv(index=False) + "cut,short\n", encoding="utf-8")
    assert "line 902" in predict("new.csv").stderr
    month(900, 1).assign(tenure=None).to_csv("new.csv", index=False)
    assert predict("new.csv").exit_code == 2 and SCORED.read_bytes() == before
    assert "is empty in 100%" in predict("new.csv", "--allow-drift").stdout


def test_scores_written_into_a_reports_folder_set_the_report_aside(result, predict):
    month(50, 1).to_csv("new.csv", index=False)
    report = {path.name for path in result.save("out").parent.iterdir()}
    predict("new.csv", "--out", "out")
    assert {path.name for path in Path("out/earlier").iterdir()} == report
    assert {path.name for path in Path("out").iterdir()} == {"earlier", "scored.csv", "result.json"}


@pytest.mark.parametrize(
    ("column", "change", "key"),
    [
        ("tenure", lambda cells: 30 * cells, "typical"),
        ("bill", lambda cells: cells / 7.2, "typical"),
        ("refund", lambda cells: 100 * cells, "share"),
        ("bill", lambda cells: cells.where(cells.index % 2 == 0), "training_share"),
        ("plan", lambda cells: cells.replace("basic", "starter"), "new_levels"),
        ("plan", lambda cells: cells.replace(["pro", "plus"], "basic"), "level"),
    ],
)
def test_drift_names_the_column(predict, column, change, key):
    new = month(500, 2)
    new[column] = change(new[column])
    [named] = (evidence for evidence in drift_in(predict, new) if "column" in evidence)
    assert named["column"] == column and key in named


def test_unchanged_rows_and_a_column_that_does_not_matter_are_quiet(predict):
    assert not [size for size in (5, 50, 500, 30_000) if drift_in(predict, month(size, size))]
    new = month(2000, 3)
    assert not drift_in(predict, new.assign(noise=new.noise + 0.7))


def test_new_combinations_are_remote_and_the_share_flagged_is_watched(command):
    generator = np.random.default_rng(0)
    x, other = generator.normal(size=(2, 2000))
    table = pd.DataFrame({"a": x, "b": x + other / 20, "y": other > 1})
    baseline(table, target="y", k=15, p=2, scaling="standard", save="m.kurves")
    remote, flagged = drift_in(
        lambda *words: command("predict", "m.kurves", *words),
        table.assign(b=table.b[::-1].to_numpy()),
    )
    assert remote["share"] > 0.5 and len(remote["rows"]) == 5
    assert abs(flagged["share"] - flagged["training_share"]) > 0.1


def test_python_warns_of_drift(result, quick):
    days = month(300, 1).assign(tenure=lambda table: 30 * table.tenure)
    for score in (result.predict, result.model.predict, result.model.predict_proba):
        with pytest.warns(DriftWarning, match="“tenure” has moved") as caught:
            score(days)
        assert caught[0].filename == __file__
    run = baseline(month(500, 0), target="churn", predict=days, **quick).at(youden=True).to_dict()
    assert [one["evidence"].get("column") for one in run["findings"]].count("tenure") == 1


@pytest.mark.parametrize(
    "rule", [{}, {"youden": True}, {"min_recall": 0.8}, {"cost_fp": 1, "cost_fn": 4}]
)
def test_check_calls_an_unchanged_model_worse_in_at_most_5_percent_of_runs(fitted_months, rule):
    outcomes = [
        result.at(**rule).model.check(new).to_dict()["since_shipping"]["outcome"]
        for result, new in fitted_months
    ]
    assert outcomes.count("worse") <= 0.05 * len(outcomes)


def test_a_check_says_whether_it_has_got_worse(result, tmp_path):
    same = month(1500, 4)
    document = result.model.check(same, out=tmp_path, by="plan").to_dict()
    decision, decided = document["models"]["knn"]["decision"], result.model.predict(same) == "yes"
    assert decision["threshold"] == result.model.threshold_
    assert decision["tp"] == (decided & (same.churn == "yes")).sum()
    assert pd.read_csv(tmp_path / "predictions.csv").id.tolist() == same.id.tolist()

    worse = result.model.check(month(1500, 4, signal=0.3)).to_dict()
    assert worse["verdict"].startswith("The model is worse than when it was shipped: AUC")
    auc = worse["since_shipping"]["auc"]
    assert auc["low"] < auc["now"] - auc["then"] < auc["high"] < 0
    assert result.model.check(month(3000, 0)).to_dict()["verdict"].startswith("Do not trust")


def test_fewer_positives_or_another_threshold_do_not_make_a_model_worse(result):
    new = month(4000, 4)
    rare = new[(new.churn == "no") | (new.index % 4 == 0)]
    for checked in (result.model.check(rare), result.model.check(new).at(max_fpr=0.01)):
        assert checked.to_dict()["since_shipping"]["outcome"] == "unclear"


def test_a_pinned_measure_hides_no_other_loss(result):
    flags_all = month(1500, 4).assign(bill=lambda table: 10 * table.bill, tenure=1)
    verdict = result.model.check(flags_all, judge_by="recall").to_dict()["verdict"]
    assert verdict.startswith("The model is worse") and "specificity is" in verdict


def test_training_rows_pass_no_gate(result):
    gate = result.model.check(month(3000, 0), judge_by="auc", fail_below=0.5).to_dict()["gate"]
    assert not gate["passed"] and gate["checks"][0]["outcome"] == "seen"


def test_the_model_refuses_an_unusable_column(result):
    lost = month(100, 1).assign(tenure=None)
    with pytest.raises(InputError, match="allow_drift=True"):
        result.model.predict(lost)
    with pytest.warns(DriftWarning, match="is empty in 100%"):
        assert len(result.model.predict(lost, allow_drift=True)) == 100


def test_a_check_finds_its_labels(result):
    new = month(400, 5)
    expected = result.model.check(new).to_dict()["models"]
    rows, labels = new.drop(columns="churn"), new[["id", "churn"]][::-1]
    assert (
        result.model.check(rows, new.churn.map({"yes": "Y", "no": "N"})).to_dict()["models"]
        == expected
    )
    assert result.model.check(rows, labels=labels, id="id").to_dict()["models"] == expected
    with pytest.raises(InputError, match="no column 'churn'"):
        result.model.check(rows)


@pytest.mark.parametrize("options", [{}, {"positive": "pro"}])
def test_a_check_of_several_classes(options, quick):
    model = baseline(month(400, 0), target="plan", **quick, **options).model
    assert model.check(month(300, 1)).to_dict()["since_shipping"]["outcome"] == "unclear"


@pytest.mark.parametrize(
    ("rows", "signal", "status", "words"),
    [
        (4000, 1, 0, "Gate passed"),
        (40, 1, 1, "too few rows"),
        (4000, 0.3, 1, "is worse than it was"),
    ],
)
def test_a_gate_needs_a_loss_to_be_ruled_out(result, command, rows, signal, status, words):
    result.save_model("m.kurves")
    month(rows, 6, signal).to_csv("new.csv", index=False)
    ran = command("check", "m.kurves", "new.csv", "--judge-by", "auc", "--fail-if-worse-by", 0.04)
    gate = json.loads(Path("kurves-check/result.json").read_bytes())["gate"]
    assert (ran.exit_code, gate["passed"]) == (status, not status)
    assert words in gate["checks"][0]["message"] and Path("kurves-check/report.html").exists()


def test_gates_on_given_scores():
    table = month(2000, 0)
    y, good = table.churn == "yes", -table.tenure / 72 + table.bill / 100
    models = {"good": good, "poor": good + table.noise}

    def passes(*names, **gate):
        return evaluate(y, {name: models[name] for name in names}, **gate).to_dict()["gate"][
            "passed"
        ]

    for measure in ({"judge_by": "auc"}, {"judge_by": "cost", "cost_fp": 1, "cost_fn": 2}):
        assert passes("poor", "good", fail_if_worse_by=0.01, **measure)
        assert not passes("good", "poor", fail_if_worse_by=0.01, **measure)
    assert passes("poor", "good", judge_by="auc", fail_below=0.75)
    assert not passes("poor", judge_by="auc", fail_below=0.75)
    for gate, message in [
        ({"fail_below": 0.8}, "needs a measure"),
        ({"fail_below": 80, "judge_by": "auc"}, "out of range"),
        ({"fail_if_worse_by": 0.1, "judge_by": "auc"}, "needs two models"),
    ]:
        with pytest.raises(InputError, match=message):
            passes("good", **gate)


def test_a_baseline_that_fails_its_gate_is_not_saved(command):
    month(300, 0).to_csv("t.csv", index=False)
    options = ["--target", "churn", "--k", 15, "--save", "m.kurves", "--judge-by", "auc"]
    ran = command("knn", "t.csv", *options, "--fail-below", 0.99)
    assert ran.exit_code == 1 and not Path("m.kurves").exists() and "not saved" in ran.stderr
    assert command("knn", "t.csv", *options, "--fail-below", 0.6).exit_code == 0
    assert Path("m.kurves").exists()


def test_a_rival_scores_new_rows_at_its_own_threshold(quick):
    table, new = month(600, 0), month(100, 1)
    numbers = make_column_transformer((StandardScaler(), ["tenure", "bill"]))
    own = make_pipeline(numbers, LogisticRegression())
    rivals = {"own": own, "stock": "logistic", "column": table.bill}
    result = baseline(table, target="churn", against=rivals, youden=True, **quick)
    threshold = result.to_dict()["models"]["own"]["decision"]["threshold"]
    expected = own.fit(table, table.churn).predict_proba(new)[:, 1]
    scored = result.predict(new[new.columns[::-1]], model="own")
    np.testing.assert_allclose(scored.score, expected)
    assert (scored.decision == "yes").tolist() == (expected >= threshold).tolist()
    assert roc_auc_score(new.churn == "yes", result.predict(new, model="stock").score) > 0.8
    with pytest.raises(InputError, match="not fitted here"):
        result.predict(new, model="column")
