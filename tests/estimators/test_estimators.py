import itertools
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import reference
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_iris
from sklearn.metrics import average_precision_score, brier_score_loss
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    StratifiedKFold,
    cross_val_predict,
    train_test_split,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from kurves import InputError, KNNClassifier, KNNClassifierCV, baseline


@parametrize_with_checks([KNNClassifier(), KNNClassifierCV()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "chebyshev", "cosine", "minkowski"])
@pytest.mark.parametrize("columns", [3, 20])
def test_equals_scikit_learn_with_text_labels(textbook, metric, columns):
    X, y = textbook[0][:, :columns], np.array(["健康", "患病"])[textbook[1]]
    options = {"weights": "distance", "metric": metric, "p": 1.5 if metric == "minkowski" else 2}
    ours, theirs = (
        make(7, **options).fit(X[99:], y[99:]) for make in (KNNClassifier, KNeighborsClassifier)
    )
    np.testing.assert_allclose(ours.predict_proba(X[:99]), theirs.predict_proba(X[:99]), atol=1e-8)
    np.testing.assert_array_equal(ours.predict(X[:99]), theirs.predict(X[:99]))
    np.testing.assert_array_equal(ours.kneighbors()[1], theirs.kneighbors()[1])


def test_cosine_with_rows_of_zeros():
    X, y = np.array([[0, 0], [1, 2], [3, 6], [-1, 0.0]]), np.array([0, 1, 0, 1])
    model = pickle.loads(pickle.dumps(KNNClassifier(4, metric="cosine").fit(X, y)))
    expected = [np.sort(reference.distances(X, query, "cosine")) for query in X]
    np.testing.assert_allclose(model.kneighbors(X)[0], expected, atol=1e-15)


def test_errors_name_the_cause():
    frame = pd.DataFrame({"age": [1.0, 2, 3], "income": [1, np.inf, 3]})
    with pytest.raises(InputError, match="inf in column 'income'"):
        KNNClassifier(1).fit(frame, [0, 1, 0])
    model = KNNClassifier(7).fit(np.eye(3), [0, 1, 0])
    with pytest.raises(InputError, match=r"k is 7.*only 3"):
        model.predict(np.eye(3))
    with pytest.raises(InputError, match="NaN in column 2"):
        model.kneighbors([[0, 0, np.nan]], 1)
    for options in ({"p": 0.5}, {"weights": "near"}, {"metric": "jaccard"}, {"n_neighbors": 0}):
        with pytest.raises(InputError, match=next(iter(options))):
            KNNClassifier(**options).fit(np.eye(3), [0, 1, 0])


def test_read_only_strided_and_mapped_arrays(textbook, tmp_path):
    X, y = textbook
    expected = KNNClassifier().fit(X, y).predict_proba(X[:50] + 1)
    np.save(tmp_path / "X.npy", X)
    for form in (
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        np.asfortranarray(X),
        X.repeat(2, 1)[:, ::2],
    ):
        np.testing.assert_array_equal(
            KNNClassifier().fit(form, y).predict_proba(form[:50] + 1), expected
        )


def test_calibrated_as_published(textbook):
    X, new_X, y, new_y = train_test_split(
        *textbook, test_size=0.3, stratify=textbook[1], random_state=42
    )
    scaler = StandardScaler().fit(X)
    model = CalibratedClassifierCV(KNNClassifier(weights="distance"), method="isotonic", cv=3)
    scores = model.fit(scaler.transform(X), y).predict_proba(scaler.transform(new_X))[:, 1]
    assert brier_score_loss(new_y, scores) == pytest.approx(0.036426, abs=1e-6)


@pytest.mark.parametrize("cv", [5, GroupKFold(3)])
def test_the_sweep_equals_a_grid_search(textbook, cv):
    (X, y), groups = textbook, None if cv == 5 else np.arange(2000) // 7
    ours = KNNClassifierCV([1, 9], scaling=["standard"], cv=cv).fit(X, y, groups=groups)
    theirs = GridSearchCV(
        make_pipeline(StandardScaler(), KNeighborsClassifier()),
        [
            {f"kneighborsclassifier__{n}": [own[n]] for n in ("n_neighbors", "weights", "p")}
            for own in ours.cv_results_["params"]
        ],
        cv=StratifiedKFold(5, shuffle=True, random_state=42) if cv == 5 else cv,
        scoring=["roc_auc", "average_precision"],
        refit="average_precision",
    ).fit(X, y, groups=groups)
    for key in set(ours.cv_results_) - {"params"}:
        np.testing.assert_allclose(ours.cv_results_[key], theirs.cv_results_[key], atol=1e-9)
    np.testing.assert_allclose(ours.predict_proba(X[:30] + 1), theirs.predict_proba(X[:30] + 1))


def test_equal_scores_go_to_the_larger_k_and_a_default_grid_stops_lower():
    X, y = np.arange(40.0)[:, None] + 1000 * (np.arange(40) >= 20)[:, None], np.arange(40) >= 20
    assert KNNClassifierCV(p=[1, 2]).fit(X, y).best_params_ == {
        "n_neighbors": 8,
        "weights": "uniform",
        "p": 1,
        "scaling": "standard",
    }


def test_a_few_candidates_by_default_and_a_named_grid_in_full(textbook):
    def tried(**named):
        model = KNNClassifierCV(**named).fit(textbook[0][:500, :4], textbook[1][:500])
        keys = ("n_neighbors", "weights", "p", "scaling")
        return {tuple(params[key] for key in keys) for params in model.cv_results_["params"]}

    spaces = [(1, "learned"), (2, "combined")]
    assert tried() == {(k, "smooth", *space) for k in (5, 15, 30, 90, 200) for space in spaces}
    assert tried(n_neighbors=7) == {(7, "smooth", *space) for space in spaces}
    grid = {"n_neighbors": [3, 7], "weights": ["smooth"], "p": [1, 2], "scaling": ["rank", "none"]}
    assert tried(**grid) == set(itertools.product(*grid.values()))


def test_tables_with_text_and_gaps(customers):
    model = KNNClassifierCV().fit(customers.drop(columns="churn"), customers.churn)
    model = pickle.loads(pickle.dumps(model))
    shuffled = customers[customers.columns[::-1]]
    np.testing.assert_array_equal(model.predict_proba(shuffled), model.predict_proba(customers))
    assert model.score(customers.assign(plan="never seen", income=np.nan), customers.churn) > 0.7


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_every_scaling_takes_extreme_values(textbook, scale):
    X, y = textbook[0][:300, :5], textbook[1][:300]
    plain, scaled = (
        KNNClassifierCV(9).fit(X * own, y).cv_results_["mean_test_roc_auc"] for own in (1, scale)
    )
    np.testing.assert_allclose(scaled, plain, atol=0.03)


@pytest.mark.parametrize(
    "path", sorted(Path(__file__).parents[1].glob("stored/*.pickle")), ids=lambda own: own.name
)
def test_models_stored_by_each_release_still_score_the_same(path):
    for model, rows, scores in pickle.loads(path.read_bytes()):
        np.testing.assert_allclose(model.predict_proba(rows), scores, atol=1e-12)


FIXED = {"weights": "uniform", "p": 2, "scaling": "none"}


def test_leave_one_out_pools_its_scores():
    X, y = load_iris(return_X_y=True)
    model = KNNClassifierCV([1, 5, 15, 100], cv=LeaveOneOut(), **FIXED).fit(X, y)
    k = model.best_params_["n_neighbors"]
    votes = cross_val_predict(KNNClassifier(k), X, y, cv=LeaveOneOut(), method="predict_proba")
    assert k in (5, 15)
    assert model.best_score_ == pytest.approx(average_precision_score(np.eye(3)[y], votes))


def test_groups_of_one_class_pool_their_scores():
    X, y = load_iris(return_X_y=True)
    model = KNNClassifierCV([5, 85], cv=LeaveOneGroupOut(), **FIXED)
    model.fit(X[50:], y[50:], groups=np.arange(100) // 10)
    assert model.best_params_["n_neighbors"] == 5 and model.best_score_ > 0.9


def test_scored_rows_of_one_class_cannot_tune():
    X, y = load_iris(return_X_y=True)
    with pytest.raises(InputError, match="all of one class"):
        KNNClassifierCV([1, 5], cv=[(np.arange(10, 150), np.arange(10))]).fit(X, y)


def test_no_cv_is_five_folds():
    X, y = load_iris(return_X_y=True)
    unset, five = (KNNClassifierCV([1, 5], cv=cv, **FIXED).fit(X, y) for cv in (None, 5))
    assert unset.best_score_ == five.best_score_


def test_an_inner_sweep_of_one_class_takes_the_plain_recipe():
    rows = np.arange(240)
    y = ((rows < 8) | (rows >= 40)) & (rows % 2 == 1)
    X = np.random.default_rng(0).normal(size=(240, 2)) + y[:, None]
    result = baseline(X, y, time=rows, k=[1, 5, 15], scaling="standard")
    assert result._run.tuning.by_fold[0] == (5, "distance", 2, "standard", "minkowski")


def test_inner_sweeps_pool_folds_of_one_class():
    X, y = load_iris(return_X_y=True)
    fold = np.arange(100) // 10
    fold[[0, 1, 98, 99]] = 10
    tuning = baseline(X[50:], y[50:], fold=fold, k=[5, 85], **FIXED)._run.tuning
    assert {setting.k for setting in tuning.by_fold} == {5}


def test_a_rare_class_can_win_the_default_vote():
    y = np.repeat([0, 1, 2], [500, 480, 20])
    centres = 4 * np.eye(3)[y]
    X, new = centres + np.random.default_rng(0).normal(size=(2, *centres.shape))
    model = KNNClassifierCV().fit(X, y)
    assert max(params["n_neighbors"] for params in model.cv_results_["params"]) == 64
    assert model.score(new[y == 2], y[y == 2]) >= 0.8
