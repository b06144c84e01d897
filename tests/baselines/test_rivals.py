import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_iris
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from kurves import InputError, baseline
from kurves.estimators.tuner import Tuner

FOLDS = np.arange(300) % 3


def table(labels=(0, 1)):
    generator = np.random.default_rng(0)
    codes = generator.integers(len(labels), size=300)
    return generator.normal(size=(300, 3)) + 0.8 * codes[:, None], np.array(labels)[codes]


def rival_scores(X, y, rival, **options):
    return (
        baseline(X, y, fold=FOLDS, against={"rival": rival}, **options)
        ._run.evidence.models[1]
        .values
    )


def scikit_learn_scores(X, y, model):
    pipeline = make_pipeline(StandardScaler(), model)
    scores = np.empty((len(y), 2))
    for fold in range(3):
        judged = fold == FOLDS
        scores[judged] = pipeline.fit(X[~judged], y[~judged]).predict_proba(X[judged])
    return scores


class OnlyCodes(LogisticRegression):
    """Like XGBoost, takes only the labels 0 to n - 1."""

    def fit(self, X, y):
        if np.unique(y).tolist() != list(range(len(np.unique(y)))):
            raise ValueError("Invalid classes inferred from unique values of `y`.")
        return super().fit(X, y)


class GivesNaN(LogisticRegression):
    def predict_proba(self, X):
        return np.full((len(X), 2), np.nan)


@pytest.mark.parametrize("labels", [(1, 2), (-1, 1), ("not spam", "spam"), (False, True)])
def test_class_weights_name_the_users_labels(quick, labels):
    X, y = table(labels)
    model = LogisticRegression(class_weight={labels[0]: 20})
    found = rival_scores(X, y, model, positive=labels[1], **quick)
    assert found == pytest.approx(scikit_learn_scores(X, y, model)[:, 1], abs=1e-6)


@pytest.mark.parametrize(
    ("labels", "positive", "key"), [((0, 1, 2), 0, 0), ((0, 1, 2), 2, 2), (("a", "b", "c"), "a", 1)]
)
def test_class_weights_of_one_against_the_rest(quick, labels, positive, key):
    X, y = table(labels)
    model = LogisticRegression(class_weight={key: 20})
    expected = scikit_learn_scores(X, y == positive, LogisticRegression(class_weight={True: 20}))
    found = rival_scores(X, y, model, positive=positive, **quick)
    assert found == pytest.approx(expected[:, 1], abs=1e-6)


@pytest.mark.parametrize("labels", [(1, 2), ("a", "b", "c")])
def test_an_estimator_that_takes_only_codes(quick, labels):
    X, y = table(labels)
    expected = rival_scores(X, y, LogisticRegression(), **quick)
    assert rival_scores(X, y, OnlyCodes(), **quick) == pytest.approx(expected)


def test_labels_are_not_renumbered_under_class_weights(quick):
    with pytest.raises(InputError, match="Invalid classes"):
        rival_scores(*table((1, 2)), OnlyCodes(class_weight={1: 20}), **quick)


def test_one_against_one_scores(quick):
    X, y = load_iris(return_X_y=True)
    pairwise = SVC(decision_function_shape="ovo")
    rivals = {"bare": pairwise, "piped": make_pipeline(StandardScaler(), pairwise), "usual": SVC()}
    _, bare, piped, usual = baseline(X, y, against=rivals, **quick)._run.models
    assert bare.auc.value == piped.auc.value == usual.auc.value > 0.95
    search = GridSearchCV(SVC(), {"decision_function_shape": ["ovo"]}, cv=2)
    with pytest.raises(InputError, match="pairs of classes"):
        baseline(X, y, against={"search": search}, **quick)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda members: VotingClassifier(members, voting="soft"),
        lambda members: StackingClassifier(members, cv=2),
        lambda members: GridSearchCV(VotingClassifier(members, voting="soft"), {}, cv=2),
    ],
)
def test_pipelines_in_an_ensemble_get_the_raw_columns(customers, quick, wrap):
    columns = make_column_transformer((OneHotEncoder(), ["plan"]), (StandardScaler(), ["age"]))
    ensemble = wrap([("only", make_pipeline(columns, LogisticRegression()))])
    result = baseline(customers, target="churn", folds=2, against={"all": ensemble}, **quick)
    assert result._run.models[1].auc.value > 0.85


@pytest.mark.parametrize(
    ("rival", "cause"), [(LogisticRegression(C=-1), "'C' parameter"), (GivesNaN(), "NaN")]
)
def test_a_failing_rival_is_named_before_any_tuning(monkeypatch, rival, cause):
    monkeypatch.setattr(Tuner, "sweep", lambda *_: pytest.fail("The tuning came first."))
    with pytest.raises(InputError, match=f"'mine'.*{cause}"):
        baseline(*table(), against={"mine": rival})


def test_the_stock_logistic_is_scikit_learns_on_heavy_tails(quick):
    X, y = table()
    X[:, 0] = np.exp(1.5 * X[:, 0])
    expected = scikit_learn_scores(X, y, LogisticRegression())[:, 1]
    assert rival_scores(X, y, "logistic", **quick) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("stock", ["logistic", "boosting"])
def test_a_wild_cell_does_not_wreck_a_stock_model(quick, stock):
    X, y = table()
    clean = pd.DataFrame({"telling": X[:, 0] + y, "weak": X[:, 1], "y": y})
    wild = clean.copy()
    wild.loc[np.argmin(y), "telling"] = 999999999
    before, after = (
        baseline(frame, target="y", folds=2, against=stock, **quick)._run.models[1].auc.value
        for frame in (clean, wild)
    )
    assert after == pytest.approx(before, abs=0.01)
