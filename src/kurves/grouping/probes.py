"""Class-balanced samples of rows, on which the detectors measure a leak."""

import numpy as np

from kurves.arrays import Floats, Ints

_MIN_CLASS_SIZE = 10  # A class with fewer sampled rows has less weight, as its mean is noisy.


def draw_balanced_sample(labels: Ints, max_size: int) -> Ints:
    """Return the indices of up to `max_size` rows, about equally many from each class."""
    size = min(max_size, len(labels))
    priorities = np.random.default_rng(1).random(len(labels)) * np.bincount(labels)[labels]
    return np.argpartition(priorities, size - 1)[:size]


def compute_class_weights(labels: Ints) -> Floats:
    """Return row weights that sum to 1, and count each class alike."""
    weights = 1 / np.bincount(labels).clip(_MIN_CLASS_SIZE)[labels]
    return np.asarray(weights / weights.sum())
