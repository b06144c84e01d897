"""Products whose sums run in a fixed order.

BLAS orders its sums by the processor and the number of threads. What is learned from these
products must be the same everywhere.
"""

import numpy as np

from kurves.arrays import Array
from kurves.kernels.jit import kernel

_TERMS_AT_ONCE = 4  # Each pass over a row of the output adds this many.


@kernel
def _multiply(left: Array, right: Array, out: Array) -> None:
    inner = right.shape[0]
    in_fours = inner - inner % _TERMS_AT_ONCE
    for k in range(0, in_fours, _TERMS_AT_ONCE):
        w, x, y, z = right[k], right[k + 1], right[k + 2], right[k + 3]
        for i in range(len(left)):
            a, b, c, d, total = left[i, k], left[i, k + 1], left[i, k + 2], left[i, k + 3], out[i]
            for j in range(len(total)):
                total[j] += (a * w[j] + b * x[j]) + (c * y[j] + d * z[j])
    for k in range(in_fours, inner):
        for i in range(len(left)):
            for j in range(out.shape[1]):
                out[i, j] += left[i, k] * right[k, j]


def multiply(left: Array, right: Array) -> Array:
    """`left @ right` in float32. It is fastest where `right` is wide."""
    out = np.zeros((len(left), right.shape[1]), np.float32)
    _multiply(np.ascontiguousarray(left, np.float32), np.ascontiguousarray(right, np.float32), out)
    return out
