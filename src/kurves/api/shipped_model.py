"""The model that a baseline ships, and kurves.load."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self, Unpack, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from kurves import threads
from kurves.api.checking import run_check
from kurves.api.knn_baseline import baseline
from kurves.api.result import Result
from kurves.api.scoring import warn_of
from kurves.arrays import Array, ColumnLike, Floats, Matrix, TableLike
from kurves.calls import WrittenCall
from kurves.estimators.classifier_cv import KNNClassifierCV, Scoring
from kurves.estimators.goals import GOALS
from kurves.estimators.predictor import decisions
from kurves.estimators.storage import Plain
from kurves.matrices import dense
from kurves.options import CheckOptions, Columns, Folder, RuleOptions, defaults, with_keywords
from kurves.shipping import model_file
from kurves.shipping.shipment import Keyword, Shipment
from kurves.shipping.watch import Watch
from kurves.tables.drift import refuse_unusable

_RULE_KEYWORDS = (*defaults(RuleOptions), "positive", "judge_by")


class ShippedModel(KNNClassifierCV):
    """A tuned KNN with its calibration, its threshold, and what was expected of it.

    Get one from `Result.model` or `kurves.load`. It is a `KNNClassifierCV` whose `predict` obeys
    the run's rule. Fitting it, or a clone, tunes, calibrates and chooses the threshold afresh.

    Parameters
    ----------
    n_neighbors, weights, p, scaling, metric, text, scoring, n_jobs
        As for `KNNClassifierCV`.
    cv
        The number of folds, or "loo".
    random_state
        The seed of the folds and of the learned scaling.
    calibrate
        "isotonic", "sigmoid" or None.
    rule
        The keywords of `kurves.baseline` that choose the threshold, `positive` among them.

    Attributes
    ----------
    threshold_
        Scores at or above it are flagged. It is infinite if the rule could not be met, and None
        with more than two classes.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> import kurves
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = kurves.baseline(X, y, positive=1, min_recall=0.95).model
    >>> bool(((model.predict_proba(X)[:, 1] >= model.threshold_) == model.predict(X)).all())
    True
    """

    __module__ = "kurves"  # The name that pickles hold, so that this file can move.

    def __init__(
        self,
        n_neighbors: int | str | Sequence[int] | None = None,
        *,
        weights: str | Sequence[str] | None = None,
        p: float | str | Sequence[float] | None = None,
        scaling: str | Sequence[str] | None = None,
        metric: str | Sequence[str] | None = None,
        text: Columns = None,
        cv: int | str = 5,
        scoring: Scoring | None = None,
        random_state: int = 42,
        n_jobs: int | None = None,
        calibrate: str | None = None,
        rule: Mapping[str, Keyword] | None = None,
    ) -> None:
        super().__init__(
            n_neighbors,
            weights=weights,
            p=p,
            scaling=scaling,
            metric=metric,
            text=text,
            cv=cv,
            scoring=scoring,
            random_state=random_state,
            n_jobs=n_jobs,
        )
        self.calibrate = calibrate
        self.rule = rule

    @classmethod
    def _of(cls, shipment: Shipment) -> Self:
        options: Plain = shipment.papers.options
        texts = [one.name for one in shipment.papers.schema.vectors if one.kind == "words"]
        model = cls(
            options.get("k"),
            weights=options.get("weights"),
            p=options.get("p"),
            scaling=options.get("scaling"),
            cv=options["folds"],
            metric=options.get("metric"),
            text=texts or None,
            scoring=cast(Scoring, GOALS[options["select"]].scoring),
            random_state=options["seed"],
            calibrate=options.get("calibrate"),
            rule={name: options[name] for name in _RULE_KEYWORDS if name in options},
        )
        return model._carry(shipment)

    def _carry(self, shipment: Shipment) -> Self:
        papers = shipment.papers
        self._shipment, self.threshold_ = shipment, papers.threshold
        tuning = papers.tried, papers.tuning_means, papers.tuning_stds
        return self._adopt(shipment.predictor, papers.schema, *tuning)

    def fit(self, X: TableLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Run `kurves.baseline` on these rows, and become its model.

        Parameters
        ----------
        X
            An array or a data frame, with a row for each case.
        y
            Each row's label.
        groups
            Rows with the same value stay in one fold.

        Returns
        -------
        ShippedModel
            This estimator.
        """
        select = None if self.scoring is None else self._goal(classes=2).key
        options: Plain = {"k": self.n_neighbors, "select": select, **(self.rule or {})}
        options |= {"metric": self.metric, "text": self.text}
        options |= {"weights": self.weights, "p": self.p, "scaling": self.scaling, "group": groups}
        options |= {"folds": self.cv, "seed": self._seed(), "calibrate": self.calibrate}
        options["split"] = "random" if groups is None else "auto"  # Estimators never detect groups.
        labels: ColumnLike = y  # type: ignore[assignment]
        return self._carry(baseline(X, labels, jobs=self.n_jobs, **options)._shipment)

    def predict_proba(self, X: TableLike, *, allow_drift: bool = False) -> Floats:
        """Each class's score, calibrated if that was asked for.

        Parameters
        ----------
        X
            Rows like those of training. If they have drifted, it warns.
        allow_drift
            Score them even though a column is unusable.

        Returns
        -------
        ndarray
            A row for each of X, and a column for each of `classes_`.
        """
        return dense(self._by_class(X, allow_drift))

    def _by_class(self, X: TableLike, allow_drift: bool) -> Matrix:
        check_is_fitted(self, "_shipment")
        table, watch = self._shipment.papers.schema.read(X), Watch(self._shipment, "predict")
        features = watch.read(table)
        if not allow_drift:
            refuse_unusable(watch.tally.drifts(), table)
        warn_of(watch.columns(), "en")
        with threads.limit(self.n_jobs):
            return self._predictor.by_class(features)

    def predict(self, X: TableLike, *, allow_drift: bool = False) -> Array:
        """The decision at the threshold or, of more than two classes, the highest score's.

        Parameters
        ----------
        X
            Rows like those of training. If they have drifted, it warns.
        allow_drift
            Score them even though a column is unusable.

        Returns
        -------
        ndarray
            A label for each row.
        """
        by_class = self._by_class(X, allow_drift)
        scores = self._problem.scores(by_class)
        return np.asarray(self.classes_[decisions(self._problem, scores, self.threshold_)])

    @with_keywords(CheckOptions)
    def check(
        self, table: TableLike, y: ColumnLike | None = None, **options: Unpack[CheckOptions]
    ) -> Result:
        """Judge the model on new, labelled rows, and say whether it has got worse.

        Parameters
        ----------
        table
            A path or a table, with the columns of training and the labels.
        y
            The labels, if the table does not hold them.
        {options}

        Returns
        -------
        Result
            The usual figures and report, at the shipped threshold.
        """
        check_is_fitted(self, "_shipment")
        given = {"table": table, "y": y}
        call = WrittenCall.of_function("model.check", given, options, defaults(CheckOptions))
        return run_check(self._shipment, table, y, options, call)

    def save(self, path: Folder) -> Path:
        """Write the model's file, which holds its training rows.

        Parameters
        ----------
        path
            Its name, such as churn.kurves.

        Returns
        -------
        Path
            That path.
        """
        check_is_fitted(self, "_shipment")
        model_file.save(self._shipment, Path(path).expanduser())
        return Path(path)

    def __getstate__(self) -> Plain:
        """A pickle holds the model's file, so there is one stored format."""
        file = io.BytesIO()
        if hasattr(self, "_shipment"):
            model_file.write(self._shipment, file)
        return {"parameters": self.get_params(), "file": file.getvalue()}

    def __setstate__(self, state: Plain) -> None:
        ShippedModel.__init__(self, **state["parameters"])
        if state["file"]:
            self._carry(model_file.read(io.BytesIO(state["file"]), "The pickle"))


def load(path: Folder) -> ShippedModel:
    """Open a model that `--save` or `Result.save_model` wrote. No code in the file is run.

    Parameters
    ----------
    path
        The model's file.

    Returns
    -------
    ShippedModel
        The model, with its threshold.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> import kurves
    >>> X, y = load_iris(return_X_y=True)
    >>> path = kurves.baseline(X, y).save_model("iris.kurves")
    >>> kurves.load(path).predict(X[:2]).tolist()
    [0, 0]
    """
    return ShippedModel._of(model_file.load(Path(path).expanduser()))
