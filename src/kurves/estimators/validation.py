"""Check X and y as scikit-learn does, with a short way for plain arrays."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import assert_all_finite, column_or_1d, validate_data

from kurves.arrays import Array, Ints
from kurves.errors import InputError

_LARGEST_COUNTED_LABEL = 1000


def encode_labels(estimator: BaseEstimator, y: ArrayLike | None, rows: int) -> tuple[Array, Ints]:
    """The sorted classes, and each row's place among them."""
    if y is None:
        raise InputError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None."
        )
    are_integers = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "iu"
    labels = np.asarray(y) if are_integers else column_or_1d(y, warn=True)
    if not are_integers:
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
    if len(labels) != rows:
        raise InputError(
            f"X has {rows:,} rows, but y has {len(labels):,}: inconsistent numbers of samples."
        )
    if are_integers and labels.min() >= 0 and labels.max() < _LARGEST_COUNTED_LABEL:
        is_present = np.bincount(labels.astype(np.intp, copy=False)) > 0  # Counting beats sorting.
        codes = labels if is_present.all() else (np.cumsum(is_present) - 1)[labels]
        return np.flatnonzero(is_present).astype(labels.dtype), codes
    classes, codes = np.unique(labels, return_inverse=True)
    return classes, codes


def numeric_rows(estimator: BaseEstimator, X: object, reset: bool) -> Array | sparse.csr_array:
    """NaN and infinity are left to the caller."""
    # The full check costs more than a query.
    has_names = hasattr(estimator, "feature_names_in_")
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.char in "fd" and not has_names:
        if reset:
            estimator.n_features_in_ = X.shape[1]
        if X.shape[1] == estimator.n_features_in_:
            return X
    return validate_data(
        estimator,
        X,
        reset=reset,
        accept_sparse="csr",
        dtype=[np.float64, np.float32],
        ensure_all_finite=False,
    )
