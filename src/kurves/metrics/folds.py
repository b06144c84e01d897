"""Stratified folds of rows or of whole groups.

scikit-learn's StratifiedGroupKFold is a hundred times slower on many groups, and slow to import.
"""

import numpy as np

from kurves.arrays import Ints

# Shuffling within blocks of this many rows is as fair as one shuffle, and stays in the cache.
_SHUFFLED_AT_ONCE = 5 << 18


def group_order(labels: Ints, groups: Ints, seed: int) -> Ints:
    """For each row, its group's place in an order that keeps like groups together.

    Groups are alike in the rarest class that they hold, in their rows of it, and in size.
    """
    _, groups, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    commonness = np.bincount(labels).argsort(kind="stable").argsort()[labels]
    rarest_held = np.full(len(sizes), commonness.max())
    np.minimum.at(rarest_held, groups, commonness)
    rows_of_rarest = np.bincount(groups, commonness == rarest_held[groups])
    tie_breaks = np.random.default_rng(seed).random(len(sizes))
    order = np.lexsort([tie_breaks, -sizes, -rows_of_rarest, rarest_held])
    return np.asarray(order.argsort()[groups])


def stratified_folds(labels: Ints, groups: Ints | None, count: int, seed: int) -> Ints:
    """Each row's fold. Every fold gets its share of each class, and no group is divided."""
    if groups is not None:
        # Back and forth, so that the first fold does not always get the larger group.
        rounds, places = np.divmod(group_order(labels, groups, seed), count)
        return np.where(rounds % 2, count - 1 - places, places)
    folds, generator = np.empty(len(labels), np.int8), np.random.default_rng(seed)
    for label in range(int(labels.max()) + 1):
        members = labels == label
        size = int(np.count_nonzero(members))
        block = generator.permutation(min(size, _SHUFFLED_AT_ONCE)) % count
        folds[members] = np.resize(block.astype(np.int8), size)
    return folds
