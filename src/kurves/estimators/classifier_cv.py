"""KNNClassifierCV: prepare the columns, tune, and refit."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import BaseCrossValidator, LeaveOneOut
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from kurves import threads
from kurves.arrays import Array, Floats, Ints, Matrix, TableLike
from kurves.errors import InputError
from kurves.estimators import leaving_one_out
from kurves.estimators.goals import Goal
from kurves.estimators.grid import GridOptions, Setting, checked_choice, checked_k, settings_to_try
from kurves.estimators.predictor import Predictor
from kurves.estimators.splits import LEAVE_ONE_OUT, USUAL_FOLDS, Split, Splitter
from kurves.estimators.storage import Plain, StoredPlainly
from kurves.estimators.tuner import Contest, Tuner
from kurves.estimators.validation import encode_labels, numeric_rows
from kurves.matrices import dense, is_sparse, tidy
from kurves.metrics.class_scores import winners
from kurves.options import Columns, as_list
from kurves.scaling.space import Space
from kurves.search.index import UnusableValueError
from kurves.search.sparse_index import check_usable
from kurves.tables.dataset import default_problem
from kurves.tables.embeddings import is_an_embedding, is_sparse_vector
from kurves.tables.features import Features, Vectors
from kurves.tables.rows import Rows
from kurves.tables.schema import Asked, Schema, infer
from kurves.tables.sources import library_of, read

Scoring = Literal["average_precision", "roc_auc", "accuracy", "f1", "f1_macro"]
_GOALS = {goal.scoring: goal for goal in Goal} | {"f1_macro": Goal.F1}


def _parameters(setting: Setting) -> dict[str, object]:
    return {"n_neighbors" if name == "k" else name: one for name, one in setting.by_name().items()}


def _as_features(rows: Matrix, is_vector: bool) -> Features:
    if is_vector and not isinstance(rows, np.ndarray):
        check_usable(rows)
        return Features(np.empty((rows.shape[0], 0)), (Vectors(rows),))
    numbers = dense(rows)
    if np.isinf(numbers).any():
        raise UnusableValueError.within(np.where(np.isnan(numbers), 0, numbers))
    if is_vector:
        return Features(np.empty((len(numbers), 0)), (Vectors(np.nan_to_num(numbers)),))
    return Features(numbers.astype(np.float64, copy=False))


def _is_table(X: TableLike) -> bool:
    """A data frame, or an array that holds text."""
    if library_of(X) or isinstance(X, Mapping) or is_sparse(X):
        return not is_sparse(X)
    cells = np.asarray(X)
    return cells.dtype.kind in "OU" and any(isinstance(cell, str | None) for cell in cells.flat)


class KNNClassifierCV(StoredPlainly, ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A KNN classifier that chooses k, the weighting, p and the scaling by cross-validation.

    It takes tables with text, gaps and vectors, and sparse matrices. By default it tries a smooth
    vote at up to six values of k, in two or three spaces. If you name `weights`, `p`, `scaling` or
    `metric`, it tries every combination.

    Parameters
    ----------
    n_neighbors
        The values of k to try. By default 5 to 900, as the rows allow.
    weights
        The weightings to try: "uniform", "distance" and "smooth".
    p
        The Minkowski powers to try, from 1 to infinity.
    scaling
        The scalings to try: "standard", "rank", "learned", "combined" and "none".
    metric
        The distances to try, such as "cosine". By default that is tried for vectors.
    text
        The columns whose words are a feature.
    cv
        A number of stratified folds, "loo", a scikit-learn splitter, or pairs of training and test
        rows.
    scoring
        What tuning maximises: "average_precision", "roc_auc", "accuracy" or "f1". By default it is
        the first or, with more than 30 classes, the mean F1.
    random_state
        The seed of the folds and of the learned scaling.
    n_jobs
        Threads. None uses every core.

    Attributes
    ----------
    classes_
        The sorted labels.
    best_params_
        The winning `n_neighbors`, `weights`, `p` and `scaling`, and `metric` if that is cosine.
    best_score_
        Its tuning score, which runs high. For an honest figure use `kurves.baseline`.
    cv_results_
        Every setting's `params`, and the mean and standard deviation of each score.
    column_weights_
        Each column's share of the distance if that was learned, and otherwise None.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from kurves import KNNClassifierCV
    >>> X, y = load_iris(return_X_y=True)
    >>> model = KNNClassifierCV([1, 15], scaling="standard").fit(X, y)
    >>> model.best_params_["n_neighbors"]
    15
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
        cv: int | str | BaseCrossValidator | Iterable[tuple[Ints, Ints]] | None = USUAL_FOLDS,
        scoring: Scoring | None = None,
        random_state: int | np.random.RandomState | None = 42,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.p = p
        self.scaling = scaling
        self.metric = metric
        self.text = text
        self.cv = cv
        self.scoring = scoring
        self.random_state = random_state
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _goal(self, classes: int) -> Goal:
        if self.scoring is None:
            return Goal.usual(classes)
        return _GOALS[checked_choice("scoring", self.scoring, _GOALS)]

    def _seed(self) -> int:
        if isinstance(self.random_state, Integral):
            return int(self.random_state)
        return int(check_random_state(self.random_state).randint(2**31))

    def _matrix(self, X: TableLike, reset: bool) -> Matrix:
        rows = numeric_rows(self, X, reset)
        return rows if isinstance(rows, np.ndarray) else tidy(rows)

    def _training_data(
        self, X: TableLike, y: ArrayLike
    ) -> tuple[Schema | None, Features, Array, Ints]:
        may_gather = self.scaling is None
        if not _is_table(X):
            rows = self._matrix(X, reset=True)
            classes, labels = encode_labels(self, y, rows.shape[0])
            if is_sparse(rows):
                return None, _as_features(rows, is_sparse_vector(rows)), classes, labels
            is_vector = may_gather and is_an_embedding(rows, len(classes))
            return None, _as_features(rows, is_vector), classes, labels
        table = read(X)
        classes, labels = encode_labels(self, y, table.rows)
        asked = Asked(text=list(map(table.find, as_list(self.text))), may_gather=may_gather)
        schema, features, _ = infer(table, table.names, asked, len(classes))
        if not isinstance(X, Mapping):  # For `feature_names_in_`.
            validate_data(self, X, skip_check_array=True)
        return schema, features, classes, labels

    def _splits(
        self, X: TableLike, y: ArrayLike, groups: ArrayLike | None, tuner: Tuner
    ) -> list[Split]:
        every = np.arange(len(tuner.labels))
        cv = USUAL_FOLDS if self.cv is None else self.cv
        if type(cv) is LeaveOneOut:
            cv, groups = LEAVE_ONE_OUT, None
        if isinstance(cv, int | np.integer | str):
            codes = (
                None if groups is None else np.unique(np.asarray(groups), return_inverse=True)[1]
            )
            rows = Rows(problem=tuner.problem, labels=tuner.labels, groups=codes)
            splits = Splitter.of(rows, cv, tuner.seed, "cv").for_tuning(every)
        else:
            pairs = cv.split(X, y, groups) if hasattr(cv, "split") else cv
            splits = [Split(train=every[train], test=every[test]) for train, test in pairs]
        if not splits:
            raise InputError(
                f"There are too few rows or groups to cross-validate (n_samples = {len(every)})."
            )
        return splits

    def fit(self, X: TableLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Try every setting, and fit the best on all rows.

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
        KNNClassifierCV
            This estimator.
        """
        schema, features, classes, labels = self._training_data(X, y)
        if len(classes) < 2:
            raise InputError(f"y has only one class, {classes[0]}. Tuning needs two.")
        tuner = Tuner(
            features=features,
            levels=np.zeros(features.numbers.shape[1], int) if schema is None else schema.levels,
            labels=labels,
            problem=default_problem(list(map(str, classes)), np.bincount(labels).tolist()),
            seed=self._seed(),
            goal=self._goal(len(classes)),
        )
        splits = self._splits(X, y, groups, tuner)
        given = GridOptions(
            k=self.n_neighbors,
            weights=self.weights,
            p=self.p,
            scaling=self.scaling,
            metric=self.metric,
            k_keyword="n_neighbors",
        )
        fewest_rows = min((split.train for split in splits), key=len)
        settings = settings_to_try(given, features, labels[fewest_rows], splits[0].leaves_one_out)
        if splits[0].leaves_one_out:
            leaving_one_out.check_cost(
                settings, features, tuner.levels, len(labels), has_rivals=False
            )
        with threads.limit(self.n_jobs):
            [sweep] = tuner.sweep([Contest(splits, settings)], keep_scores=False)
            if len(settings) > 1 and not sweep.is_judged:
                raise InputError(
                    "The rows that cv scores are all of one class, so no setting can be chosen. "
                    "Give a cv whose test rows hold two classes, such as cv=5."
                )
            predictor = tuner.predictor(np.arange(len(labels)), sweep.best(tuner.goal), classes)
        return self._adopt(predictor, schema, sweep.settings, sweep.means, sweep.stds)

    def _adopt(
        self,
        predictor: Predictor,
        schema: Schema | None,
        tried: Sequence[Setting],
        means: Floats,
        stds: Floats,
    ) -> Self:
        """Become this predictor. The tuning scores are [setting, goal]."""
        self.classes_ = predictor.classes
        self.best_index_ = tried.index(predictor.setting)
        self.best_score_ = float(means[self.best_index_, self._goal(len(self.classes_))])
        parameters = list(map(_parameters, tried))
        self.cv_results_: dict[str, object] = {"params": parameters}
        for goal in list(Goal)[: means.shape[1]]:
            self.cv_results_[f"mean_test_{goal.scoring}"] = means[:, goal]
            self.cv_results_[f"std_test_{goal.scoring}"] = stds[:, goal]
        self.best_params_ = parameters[self.best_index_]

        self._schema, self._problem = schema, predictor.problem
        if schema is not None:
            self.n_features_in_ = (
                schema.vectors[0].width if schema.is_one_vector else len(schema.inputs)
            )
        self._scaling, self._vectors = predictor.space.scaling, predictor.space.vectors
        self._index, self._calibrator = predictor.index, predictor.calibrator
        self.column_weights_: dict[str | int, float] | None = None
        if (weights := predictor.space.column_weights) is not None:
            names = range(len(weights)) if schema is None else schema.names
            self.column_weights_ = dict(zip(names, weights.tolist(), strict=True))
        return self

    @property
    def _predictor(self) -> Predictor:
        """Its parts are kept apart, as a pickle stores them so."""
        best: Plain = dict(self.best_params_)
        return Predictor(
            space=Space(self._scaling, self._vectors),
            index=self._index,
            setting=Setting(k=best.pop("n_neighbors"), **best),
            problem=self._problem,
            classes=self.classes_,
            calibrator=self._calibrator,
        )

    def _features(self, X: TableLike) -> Features:
        check_is_fitted(self, "_index")
        if self._schema is None:
            return _as_features(self._matrix(X, reset=False), is_vector=bool(self._vectors))
        return self._schema.encode(self._schema.read(X))

    def predict_proba(self, X: TableLike) -> Floats:
        """Each class's share of the vote.

        Parameters
        ----------
        X
            Rows like those of training. A data frame's columns are matched by name.

        Returns
        -------
        ndarray
            A row for each of X, and a column for each of `classes_`.
        """
        features = self._features(X)
        with threads.limit(self.n_jobs):
            return dense(self._predictor.by_class(features))

    def predict(self, X: TableLike) -> Array:
        """The class with the largest share of the vote.

        Parameters
        ----------
        X
            Rows like those of training.

        Returns
        -------
        ndarray
            A label for each row.
        """
        features = self._features(X)
        with threads.limit(self.n_jobs):
            return np.asarray(self.classes_[winners(self._predictor.by_class(features))])

    def kneighbors(
        self, X: TableLike, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Floats, Ints] | Ints:
        """The nearest training rows under the winning scaling, by distance and then by row.

        Parameters
        ----------
        X
            Rows like those of training.
        n_neighbors
            How many to list; by default as many as vote.
        return_distance
            Whether to give the distances too.

        Returns
        -------
        tuple of ndarray, or ndarray
            The distances and the rows' positions, each with a row for each query.
        """
        features = self._features(X)
        k = checked_k("n_neighbors", n_neighbors or self._predictor.setting.k)
        with threads.limit(self.n_jobs):
            distances, rows = self._index.nearest(self._predictor.queries(features), k)
        return (distances, rows) if return_distance else rows
