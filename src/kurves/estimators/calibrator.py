"""Maps from raw votes to probabilities."""

from dataclasses import dataclass

import numpy as np
import scipy  # Its parts load on first use, which scoring new rows seldom comes to.

from kurves.arrays import Floats, Ints, Mask, Matrix
from kurves.matrices import dense
from kurves.problem import Problem


@dataclass(frozen=True, kw_only=True)
class Isotonic:
    scores: Floats
    frequencies: Floats

    @classmethod
    def fit(cls, truth: Mask, scores: Floats) -> "Isotonic":
        from sklearn.isotonic import IsotonicRegression

        fitted = IsotonicRegression().fit(scores, truth)
        return cls(scores=fitted.X_thresholds_, frequencies=fitted.y_thresholds_)

    def __call__(self, scores: Floats) -> Floats:
        return np.asarray(np.interp(scores, self.scores, self.frequencies))


@dataclass(frozen=True, kw_only=True)
class Sigmoid:
    slope: float
    intercept: float

    @classmethod
    def fit(cls, truth: Mask, scores: Floats) -> "Sigmoid":
        """Platt's method: logistic regression on targets moved a little away from 0 and 1."""
        from scipy.optimize import minimize

        hits, misses = truth.sum(), (~truth).sum()
        targets = np.where(truth, (hits + 1) / (hits + 2), 1 / (misses + 2))

        def loss_and_gradient(line: Floats) -> tuple[float, Floats]:
            log_odds = line[0] * scores + line[1]
            errors = scipy.special.expit(log_odds) - targets
            loss = (np.logaddexp(0, log_odds) - targets * log_odds).mean()
            return loss, np.array([(errors * scores).mean(), errors.mean()])

        start = [0.0, np.log((hits + 1) / (misses + 1))]
        found = minimize(loss_and_gradient, start, jac=True, method="BFGS", options={"gtol": 1e-9})
        return cls(slope=float(found.x[0]), intercept=float(found.x[1]))

    def __call__(self, scores: Floats) -> Floats:
        return np.asarray(scipy.special.expit(self.slope * scores + self.intercept))


METHODS: dict[str, type[Isotonic | Sigmoid]] = {"isotonic": Isotonic, "sigmoid": Sigmoid}


@dataclass(frozen=True, kw_only=True)
class Calibrator:
    """One map for two classes; for more, one for each class, with the results scaled to sum to 1."""

    maps: tuple[Isotonic | Sigmoid, ...]

    @classmethod
    def fit(cls, method: str, labels: Ints, scores: Matrix, problem: Problem) -> "Calibrator":
        by_label = problem.one_vs_rest(dense(scores)).items()
        return cls(maps=tuple(METHODS[method].fit(labels == c, column) for c, column in by_label))

    def __call__(self, scores: Matrix) -> Floats:
        scores = dense(scores)
        if len(self.maps) == 1:
            return self.maps[0](scores)
        pairs = zip(self.maps, scores.T, strict=True)
        mapped = np.column_stack([calibrate(column) for calibrate, column in pairs])
        mapped[~mapped.any(axis=1)] = 1
        return np.asarray(mapped / mapped.sum(axis=1, keepdims=True))
