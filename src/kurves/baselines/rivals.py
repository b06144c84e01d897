"""Other classifiers, fitted on the baseline's own folds."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from threadpoolctl import threadpool_limits

from kurves import progress, threads
from kurves.arrays import Floats, Ints, Matrix, TableLike
from kurves.baselines.checks.outliers import Fence, learn_fences
from kurves.baselines.nested_folds import NestedFolds
from kurves.baselines.raw_columns import raw_rows
from kurves.baselines.rival_labels import fit_on_labels
from kurves.errors import InputError, option, worded
from kurves.estimators.calibrator import Calibrator
from kurves.estimators.splits import Split, digest
from kurves.problem import Problem
from kurves.scaling.fitting import plain_scaling
from kurves.scaling.space import Space
from kurves.scaling.transform import Scaling
from kurves.scaling.vectors import vector_scaling
from kurves.tables.dataset import Dataset
from kurves.tables.features import Features

STOCK = ("logistic", "boosting")

Rivals = dict[str, BaseEstimator | str]  # By name: an estimator, or the name of a column of scores.


def stock_model(name: str) -> BaseEstimator:
    if name == "logistic":
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(max_iter=2000)
    from sklearn.ensemble import HistGradientBoostingClassifier

    return HistGradientBoostingClassifier()


def gives_probabilities(estimator: object) -> bool:
    # A stack shows the predict_proba of its default last step only once it is fitted.
    is_default_stack = getattr(estimator, "final_estimator", False) is None
    return is_default_stack or hasattr(estimator, "predict_proba")


def check_estimator(name: str, estimator: object) -> None:
    scores = gives_probabilities(estimator) or hasattr(estimator, "decision_function")
    if isinstance(estimator, type):
        raise InputError(
            worded(
                "against[{name!r}] is a class. Give an instance: {class_name}().",
                name=name,
                class_name=estimator.__name__,
            )
        )
    if not (scores and hasattr(estimator, "get_params")):
        raise InputError(
            worded(
                "against[{name!r}] is not a scikit-learn classifier with predict_proba or "
                "decision_function. Give one, a column's name, 'logistic' or 'boosting'.",
                name=name,
            )
        )


def _contains_frozen_estimator(value: object) -> bool:
    if isinstance(value, FrozenEstimator):
        return True
    if hasattr(value, "get_params") and not isinstance(value, type):
        value = value.get_params(deep=False)
    children = value.values() if isinstance(value, dict) else value
    return isinstance(value, dict | list | tuple) and any(map(_contains_frozen_estimator, children))  # type: ignore[call-overload]


def validate_refittable(name: str, estimator: object) -> None:
    """Raise if any part of `estimator` keeps an earlier fit, which may have seen the evaluated rows."""
    if _contains_frozen_estimator(estimator):
        raise InputError(
            worded(
                "against[{name!r}] contains a FrozenEstimator, which is not refitted in each fold "
                "and may have seen the evaluated rows. Give its out-of-sample scores as an array, "
                "give the unfitted estimator, or evaluate on new rows with {option}.",
                name=name,
                option=option("test"),
            )
        )


def wants_raw_columns(estimator: object) -> bool:
    """A Pipeline prepares its own columns, also inside a search, a calibrator or an ensemble."""
    if isinstance(estimator, Pipeline):
        return True
    if isinstance(estimator, list | tuple):  # An ensemble's members, each with its name.
        return any(map(wants_raw_columns, estimator))
    parts = [getattr(estimator, name, None) for name in ("estimator", "estimators")]
    return any(wants_raw_columns(part) for part in parts if part is not None)


@dataclass(frozen=True, kw_only=True)
class _StandardColumns:
    """Outliers beyond the `fences` are gaps: one would squeeze the rest of its column into a point."""

    fences: dict[int, Fence]
    space: Space

    @classmethod
    def fit(cls, data: Dataset, train: Ints, mend: bool) -> "_StandardColumns":
        fences = learn_fences(data, train) if mend else {}
        features, levels = data.features[train], data.schema.levels
        scaling = Scaling()
        if len(levels):
            scaling = plain_scaling("standard", _mended(features.numbers, fences), levels)
        # To standardise sparse columns would let the rarest ones rule.
        vectors = (
            vector_scaling("none" if one.is_sparse else "standard", one, data.labels[train])
            for one in features.vectors
        )
        return cls(fences=fences, space=Space(scaling, tuple(vectors)))

    def __call__(self, features: Features) -> Matrix:
        return self.space.transform(
            replace(features, numbers=_mended(features.numbers, self.fences))
        )


def _mended(numbers: Floats, fences: dict[int, Fence]) -> Floats:
    numbers = numbers.copy()
    for column, fence in fences.items():
        numbers[fence.excludes(numbers[:, column]), column] = np.nan
    return numbers


def _raw_columns(data: Dataset, originals: list[TableLike]) -> Callable[[Ints], TableLike]:
    """Rows as the user passed them, less the label and the columns that have other roles."""
    training, *test = (
        raw_rows(original, data.schema.read(table), data.schema)
        for original, table in zip(originals, data.tables, strict=True)
    )
    row_numbers = data.row_numbers

    def take(rows: Ints) -> TableLike:
        in_test = data.is_test is not None and data.is_test[rows[0]]
        return (test[0] if in_test else training)(row_numbers[rows])

    return take


def _is_boosting(estimator: BaseEstimator) -> bool:
    return type(estimator).__name__ == "HistGradientBoostingClassifier"


def _prepared(estimator: BaseEstimator, labels: Ints, seed: int) -> BaseEstimator:
    """An unfitted copy that is seeded, and gives a score for each class."""
    fresh = clone(estimator)
    for name, value in fresh.get_params().items():
        if name.endswith("random_state") and value is None:
            fresh.set_params(**{name: seed})
        if name.endswith("decision_function_shape"):  # The fit is the same under either shape.
            fresh.set_params(**{name: "ovr"})
    if _is_boosting(fresh) and 1 in np.bincount(labels):  # It cannot hold out part of one row.
        fresh.set_params(early_stopping=False)
    return fresh


def _predict(model: BaseEstimator, places: Ints, rows: TableLike, classes: int) -> Floats:
    """A column for each class. `places` are those of the classes that the model has seen."""
    if hasattr(model, "predict_proba"):
        found, missing = np.asarray(model.predict_proba(rows)), 0.0
    else:
        searched = getattr(model, "best_params_", {}).values()
        if len(places) > 2 and "ovo" in map(str, searched):
            raise InputError(worded("It scores pairs of classes. Leave 'ovo' out of its search."))
        found = model.decision_function(rows)
        found = np.column_stack([-found, found]) if found.ndim == 1 else found
        missing = found.min() - 1
    if found.shape[1] != len(places):
        raise InputError(
            worded(
                "It gives {count} scores a row for {classes} classes.",
                count=found.shape[1],
                classes=len(places),
            )
        )
    if not np.isfinite(found).all():
        raise InputError(worded("Some of its scores are NaN or infinite."))
    scores = np.full((len(found), classes), missing)
    scores[:, places] = found
    return scores


@dataclass(frozen=True, kw_only=True)
class FittedRival:
    """`places` are those of the classes that it has seen. Of only one, there is no `model`."""

    model: BaseEstimator | None
    places: Ints
    problem: Problem
    prepare: _StandardColumns | None  # None if it takes the columns as they are.
    calibrator: Calibrator | None = None

    def scores(self, features: Features, as_they_are: Callable[[], TableLike]) -> Floats:
        classes = len(self.problem.classes)
        if self.model is None:
            return self.problem.scores(np.eye(classes)[self.places.repeat(len(features))])
        rows = as_they_are() if self.prepare is None else self.prepare(features)
        scores = self.problem.scores(_predict(self.model, self.places, rows, classes))
        return self.calibrator(scores) if self.calibrator else scores


def _fit(
    estimator: BaseEstimator,
    data: Dataset,
    train: Ints,
    raw: Callable[[Ints], TableLike],
    seed: int,
) -> FittedRival:
    labels, problem, prepare = data.labels[train].astype(int), data.rows.problem, None
    if not np.ptp(labels):
        return FittedRival(model=None, places=labels[:1], problem=problem, prepare=None)
    if not wants_raw_columns(estimator):
        # Trees take no harm from an outlier, and can learn from a code for "unknown".
        prepare = _StandardColumns.fit(data, train, mend=not _is_boosting(estimator))
    rows = raw(train) if prepare is None else prepare(data.features[train])
    model, places = fit_on_labels(_prepared(estimator, labels, seed), rows, labels, data)
    return FittedRival(model=model, places=places, problem=problem, prepare=prepare)


def rival_scores(
    name: str,
    estimator: BaseEstimator,
    data: Dataset,
    folds: NestedFolds,
    originals: list[TableLike],
) -> tuple[Callable[[Split], Floats], FittedRival]:
    """Fit once for each distinct training set. Returns the scores by split, and the final fit."""
    final_key = digest(folds.plan.training)
    by_training: dict[bytes, list[Split]] = {final_key: []}
    parts = {
        split: list(map(split.of_row, split.test)) if split.leaves_one_out else [split]
        for split in dict.fromkeys(folds.all_splits)
    }
    for part in dict.fromkeys(itertools.chain(*parts.values())):
        by_training.setdefault(part.train_key, []).append(part)
    progress.current().stage("rivals", len(by_training))
    raw_columns, found = cache(partial(_raw_columns, data, originals)), {}

    def raw(rows: Ints) -> TableLike:
        return raw_columns()(rows)

    def fit(key: bytes) -> FittedRival | None:
        train = folds.plan.training if key == final_key else by_training[key][0].train
        with threadpool_limits(1, "openmp"):  # OpenMP's threads hang after a fork.
            rival = _fit(estimator, data, train, raw, folds.seed)
            for split in by_training[key]:
                found[split] = rival.scores(data.features[split.test], partial(raw, split.test))
        progress.current().advance(1)
        return rival if key == final_key else None

    try:
        # The same seed must give the same bits: so one BLAS thread, and one fit at a time for
        # models that may share a random generator.
        with threadpool_limits(1, "blas"), threads.limit(None if _is_boosting(estimator) else 1):
            [final] = filter(None, threads.run(fit, list(by_training)))
    except MemoryError:
        raise
    except Exception as error:  # The user's estimator can raise anything.
        cause = error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        cause = str(cause).strip().rstrip(".。")
        given = worded("prepared numbers")
        if wants_raw_columns(estimator):
            given = worded("the columns as they are, since it has a Pipeline")
        raise InputError(
            worded(
                "The rival {name!r} cannot be judged. {cause}. It was given {given}. "
                "Correct its settings, or leave it out.",
                name=name,
                cause=cause,
                given=given,
            )
        ) from error
    return lambda split: np.concatenate([found[part] for part in parts[split]]), final
