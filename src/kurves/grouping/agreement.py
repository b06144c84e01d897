"""Agreement of the labels among rows that share a value (Fleiss's kappa)."""

from functools import cached_property

import numpy as np
import scipy

from kurves.arrays import Floats, Ints
from kurves.grouping.proposal import MISSING

_KAPPA_RANGE = (1e-4, 0.9)  # The Dirichlet-multinomial model degenerates at 0 and at 1.


class LabelAgreement:
    """The contingency table of `codes` and `labels`, stored as its non-zero entries."""

    def __init__(self, codes: Ints, labels: Ints) -> None:
        self._row_count, self._class_count = len(codes), int(labels.max()) + 1
        is_present = codes != MISSING
        codes, labels = codes[is_present].astype(np.int64), labels[is_present]
        self._keys, self._counts = np.unique(codes * self._class_count + labels, return_counts=True)
        self._codes, classes = np.divmod(self._keys, self._class_count)
        self._level_sizes = np.bincount(codes)
        self._sizes = self._level_sizes[self._codes]
        self._priors = np.bincount(labels)[classes] / len(labels)
        self._related_counts = self._counts * (self._sizes > 1)

    @property
    def related_fraction(self) -> float:
        """The fraction of all rows that share their value with another row."""
        return float(self._related_counts.sum() / self._row_count)

    @property
    def median_level_size(self) -> float:
        """The median, over the rows, of the number of rows with the same value."""
        return float(np.median(self._sizes.repeat(self._counts)))

    def _compute_kappa(self, match_probabilities: Floats) -> float:
        observed = self._related_counts @ match_probabilities
        expected = self._related_counts @ self._priors
        maximum = self._related_counts.sum()
        return float((observed - expected) / (maximum - expected)) if maximum > expected else 0.0

    @cached_property
    def kappa(self) -> float:
        """Between rows with the same value: 0 at chance level, and 1 for constant labels."""
        return self._compute_kappa((self._counts - 1) / (self._sizes - 1).clip(1))

    @cached_property
    def adjacent_kappa(self) -> float:
        """Between rows with consecutive codes. It is high for a smooth, predictive feature."""
        matches, sizes = np.zeros((2, len(self._keys)))
        for step in (-1, 1):
            keys = self._keys + step * self._class_count
            indices = np.searchsorted(self._keys, keys).clip(max=len(keys) - 1)
            matches += self._counts[indices] * (self._keys[indices] == keys)
            sizes += np.pad(self._level_sizes, 1)[self._codes + 1 + step]
        return max(0.0, self._compute_kappa(np.where(sizes, matches / sizes.clip(1), self._priors)))

    def _compute_log_likelihood(self, kappa: float) -> float:
        concentration = 1 / np.clip(kappa, *_KAPPA_RANGE) - 1
        alphas, log_gamma = concentration * self._priors, scipy.special.gammaln
        by_level = log_gamma(concentration) - log_gamma(concentration + self._level_sizes)
        return float(by_level.sum() + (log_gamma(alphas + self._counts) - log_gamma(alphas)).sum())

    def compute_log_likelihood_ratio(self, null_kappa: float = 0.0) -> float:
        """Compare `kappa` with `null_kappa` in a Dirichlet-multinomial model.

        Unlike a chi-squared statistic, the ratio stays valid for a rare class in small groups.
        """
        if self.kappa <= null_kappa:
            return 0.0
        return self._compute_log_likelihood(self.kappa) - self._compute_log_likelihood(null_kappa)
