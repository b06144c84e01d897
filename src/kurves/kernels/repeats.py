"""Find identical rows."""

import numpy as np

from kurves.arrays import Array, Floats, Ints
from kurves.kernels.jit import helper, kernel
from kurves.kernels.simd import float_bits

GOLDEN_STEP = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio: SplitMix64's step.


@helper
def scramble(word: np.uint64) -> np.uint64:
    """The finaliser of SplitMix64: every bit of the input moves every bit of the output."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@helper
def _hash_value(value: float, column_index: int) -> np.uint64:
    return scramble(float_bits(value) + np.uint64(column_index + 1))


@kernel
def _match(rows: Floats, labels: Array, hash_table: Array, first: Array, following: Array) -> None:
    """Link rows that have the same bits and the same label.

    Parameters
    ----------
    rows : float64 (n_rows, n_columns)
        The rows to compare.
    labels : int32 (n_rows,)
        Each row's class.
    hash_table : int32 (n_slots,)
        Scratch, starting as -1. `n_slots` is a power of two above `n_rows`.
    first, following : int32 (n_rows,)
        Output: the first row like each one, and the next (or -1).
    """
    last_slot = np.uint64(len(hash_table) - 1)
    for i in range(len(rows)):
        digest = np.uint64(labels[i])
        for j in range(rows.shape[1]):
            digest += _hash_value(rows[i, j], j)
        slot = scramble(digest) & last_slot
        first[i], following[i] = i, -1
        while hash_table[slot] >= 0:
            other = hash_table[slot]
            differences = int(labels[other] != labels[i])
            for j in range(rows.shape[1]):
                differences += float_bits(rows[other, j]) != float_bits(rows[i, j])
            if differences == 0:
                first[i], following[other] = first[other], i
                break
            slot = (slot + np.uint64(1)) & last_slot
        hash_table[slot] = i


def match_rows(rows: Floats, labels: Ints | None = None) -> tuple[Array, Array]:
    """For each row, the first and the next row (or -1) with the same bits and the same label."""
    count = len(rows)
    hash_table = np.full(2 << count.bit_length(), -1, np.int32)  # At most half full.
    first, following = np.empty((2, count), np.int32)
    codes = np.zeros(count, np.int32) if labels is None else labels.astype(np.int32)
    _match(
        rows=np.require(rows, np.float64, ["C", "A", "W"]),
        labels=codes,
        hash_table=hash_table,
        first=first,
        following=following,
    )
    return first, following


@kernel
def _hash_values(values: Floats, hashes: Array) -> None:
    """Hash the bits of each value together with its column index.

    Parameters
    ----------
    values : float64 (n_rows, n_columns)
        The values to hash.
    hashes : uint64 (n_rows, n_columns)
        Output.
    """
    for i in range(len(values)):
        for j in range(values.shape[1]):
            hashes[i, j] = _hash_value(values[i, j], j)


def hash_values(values: Floats) -> Array:
    """Return a 64-bit hash of each value. Their sum over any columns is a key of those columns."""
    hashes = np.empty(values.shape, np.uint64)
    _hash_values(np.require(values, np.float64, ["C", "A", "W"]), hashes)
    return hashes
