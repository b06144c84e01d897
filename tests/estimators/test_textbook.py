"""Leave-one-out, and tuning by accuracy or F1, beside scikit-learn."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine, make_classification
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, LeaveOneOut, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import kurves
from kurves import InputError, KNNClassifierCV
from kurves.estimators import tuner

X, Y = make_classification(70, 5, weights=[0.7], flip_y=0.1, random_state=0)
KS = [1, 3, 5, 9, 15]
LOO = {"folds": "loo", "k": 5, "weights": "distance", "p": 2}


def left_out(*steps, rows=X):
    return cross_val_predict(
        make_pipeline(*steps), rows, Y, cv=LeaveOneOut(), method="predict_proba"
    )[:, 1]


@pytest.mark.parametrize(
    ("rows", "labels", "scoring"),
    [(X, Y, "accuracy"), (X, Y, "f1"), (*load_wine(return_X_y=True), "f1_macro")],
)
def test_tuning_scores_are_those_of_a_grid_search(rows, labels, scoring):
    folds = StratifiedKFold(5, shuffle=True, random_state=42)
    pipeline = make_pipeline(StandardScaler(), KNeighborsClassifier())
    theirs = GridSearchCV(
        pipeline, {"kneighborsclassifier__n_neighbors": KS}, cv=folds, scoring=scoring
    ).fit(rows, labels)
    ours = KNNClassifierCV(KS, weights="uniform", p=2, scaling="standard", scoring=scoring).fit(
        rows, labels
    )
    found = ours.cv_results_[f"mean_test_{scoring.removesuffix('_macro')}"]
    np.testing.assert_allclose(found, theirs.cv_results_["mean_test_score"])
    assert ours.best_score_ == pytest.approx(theirs.best_score_)


@pytest.mark.parametrize("scaling", ["none", "standard"])
@pytest.mark.parametrize("gaps", [False, True])
def test_leave_one_out_gives_scikit_learns_scores(scaling, gaps):
    rows = np.where(gaps & (X > 1.8), np.nan, X)
    steps = [SimpleImputer(strategy="median"), *[StandardScaler()] * (scaling == "standard")]
    expected = left_out(*steps, KNeighborsClassifier(weights="distance"), rows=rows)
    result = kurves.baseline(rows, Y, scaling=scaling, **LOO)
    np.testing.assert_allclose(result._run.evidence.models[0].values, expected, atol=1e-9)
    found = result.to_dict()
    assert found["models"]["knn"]["auc"]["value"] == pytest.approx(roc_auc_score(Y, expected))
    assert (found["evaluation"]["scheme"], found["evaluation"]["folds"]) == ("loo", 70)
    assert "duplicates" not in [finding["code"] for finding in found["findings"]]
    voters = result.neighbors(7).to_pandas()
    assert 7 not in voters.neighbor.tolist()
    assert voters.vote[voters.label == 1].sum() == pytest.approx(expected[6])


def test_without_a_scaling_it_takes_one_search(monkeypatch):
    built, index_of = [], tuner.index_of
    monkeypatch.setattr(tuner, "index_of", lambda *given: built.append(1) or index_of(*given))
    monkeypatch.setattr(tuner, "search_here", None)
    model = KNNClassifierCV(
        KS, weights="uniform", p=2, scaling="none", cv=LeaveOneOut(), scoring="accuracy"
    )
    expected = [np.mean((left_out(KNeighborsClassifier(k)) > 0.5) == Y) for k in KS]
    np.testing.assert_allclose(model.fit(X, Y).cv_results_["mean_test_accuracy"], expected)
    assert len(built) == 2  # The other is the final model's.


def test_a_rival_leaves_one_out_too():
    result = kurves.baseline(
        X, Y, scaling="none", against={"r": make_pipeline(LogisticRegression())}, **LOO
    )
    np.testing.assert_allclose(
        result._run.evidence.models[1].values, left_out(LogisticRegression())
    )


def test_the_students_command(command):
    pd.DataFrame(X).add_prefix("x").assign(y=Y).to_csv("t.csv", index=False)
    ran = command(
        "knn",
        "t.csv",
        "--target",
        "y",
        "--folds",
        "LOO",
        "--select",
        "accuracy",
        "--save",
        "m.kurves",
    )
    assert ran.exit_code == 0 and "leave-one-out" in ran.stdout
    assert "Error rate against k" in Path("kurves-report/report.html").read_text(encoding="utf-8")
    model = kurves.load("m.kurves")
    assert (model.cv, model.scoring) == ("loo", "accuracy")
    assert model.best_score_ == model.cv_results_["mean_test_accuracy"].max()


def test_what_leave_one_out_cannot_do_is_refused():
    with pytest.raises(InputError, match="each decide the folds"):
        kurves.baseline(X, Y, folds="loo", group=np.arange(70) // 2)
    with pytest.raises(InputError, match="the limit here is 2,000"):
        kurves.baseline(
            np.tile(X, (30, 1)), np.tile(Y, 30), split="random", folds="loo", scaling="learned"
        )
    with pytest.raises(InputError, match="from 2 to 100, or loo"):
        kurves.baseline(X, Y, folds="all")
