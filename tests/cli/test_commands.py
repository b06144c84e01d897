import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

FILES = {"report.html", "result.json", "curves.png", "curves.svg", "thresholds.csv", "metrics.csv"}


@pytest.fixture
def knn(command, customers):
    customers.to_csv("t.csv", index=False)
    return lambda *words: command("knn", "t.csv", "--target", "churn", *words)


def test_the_main_job(knn, customers):
    customers.drop(columns="churn").assign(score="=old")[::-1].to_csv("new.csv", index=False)
    run = knn("--json", "--predict", "new.csv", "--explain", 3, "--max-fpr", 0.2)
    out = Path("kurves-report")
    assert run.exit_code == 0 and run.stdout_bytes == (out / "result.json").read_bytes()
    assert {own.name for own in out.iterdir()} == FILES | {
        "predictions.csv",
        "scored.csv",
        "neighbors.csv",
    }

    decision, rows = (
        json.loads(run.stdout)["models"]["knn"]["decision"],
        pd.read_csv(out / "predictions.csv"),
    )
    assert list(rows) == ["row", "customer", "label", "fold", "score", "decision", "nested_score"]
    assert ((rows.label == "yes") & (rows.decision == "yes")).sum() == decision["tp"]
    scored = pd.read_csv(out / "scored.csv")
    assert list(scored.customer) == list(customers.customer[::-1]) and set(
        scored["score (input)"]
    ) == {"'=old"}


def test_a_file_that_is_set_aside_is_named(knn):
    knn("--k", 5, "--predict", "t.csv")
    assert "earlier: scored.csv" in knn("--k", 5).stderr


def test_the_summary_fits_a_screen_and_is_plain_in_a_pipe(knn):
    summary = knn("--against", "logistic").stdout
    assert len(summary.splitlines()) <= 40 and "\x1b" not in summary
    assert all(
        words in summary for words in ("positive class “yes”", "majority", "identifier  customer")
    )


def test_scores_on_a_baselines_predictions(knn, command):
    own = json.loads(knn("--json").stdout)["models"]["knn"]
    options = ("--target", "label", "--score", "nested_score", "--fold", "fold", "--json")
    run = command("scores", "kurves-report/predictions.csv", *options, "--out", "again")
    again = json.loads(run.stdout)["models"]["nested_score"]
    assert (again["auc"], again["ap"]) == (own["auc"], own["ap"])


@pytest.mark.parametrize(
    ("content", "words", "message"),
    [
        (None, [], "no such file"),
        ("", [], "empty"),
        ("a,churn\n" + "1,x\n2,x\n" * 9, [], "only one class"),
        ("a,churn\n1,x\n2,y\n", [], "too few rows"),
        ("a,chrun\n1,x\n2,y\n", [], "Did you mean 'chrun'"),
        (..., ["--k", "500"], "k is 500, but there are only 192"),
        (..., ["--k", "five"], "'five'"),
        (..., ["--positive", "maybe"], "'no', 'yes'"),
        (..., ["--against", "logistc"], "logistc"),
        (..., ["--holdout", "30"], "between 0 and 1"),
        (..., ["--drop", "churn"], "is the target"),
        (..., ["--lang", "fr"], "en or zh"),
        (..., ["--out", "t.csv"], "not a writable folder"),
    ],
)
def test_bad_input_exits_with_2(knn, content, words, message):
    if content is None:
        Path("t.csv").unlink()
    elif content is not ...:
        Path("t.csv").write_text(content)
    run = knn(*words)
    assert (run.exit_code, run.stdout) == (2, "") and message in run.stderr
    assert not Path("kurves-report").exists()


def test_an_input_is_never_overwritten(knn, command):
    Path("predictions.csv").write_bytes(before := Path("t.csv").read_bytes())
    run = command("knn", "predictions.csv", "--target", "churn", "--out", ".")
    assert run.exit_code == 2 and "overwritten" in run.stderr
    assert Path("predictions.csv").read_bytes() == before


def test_help_imports_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "kurves", "knn", "--help"], capture_output=True
    )
    assert b"--target" in run.stdout and b"numpy" not in run.stderr


def test_a_locale_that_is_not_utf_8(knn):
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run(
        [sys.executable, "-m", "kurves", "demo", "--lang", "zh"],
        env=ascii_only,
        check=True,
        capture_output=True,
    )
    assert "结论" in Path("kurves-report/report.html").read_text(encoding="utf-8")
