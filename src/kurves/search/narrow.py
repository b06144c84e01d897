"""The filter for wide rows, in 16-bit or 8-bit integers. docs/methods.md derives its bound."""

import math

import numpy as np

from kurves.arrays import Array, Floats
from kurves.kernels import scan
from kurves.kernels.exact import BLOCK
from kurves.kernels.products import multiply
from kurves.kernels.simd import narrow_bits
from kurves.kernels.tile import BYTE_BIAS, BYTES
from kurves.search.filters import Sizes, TileFilter, centre_of, float32_errors

_WORD_BITS = 32
_FLOAT_STEPS = 8  # Roundings to float32 around the tile's exact sum.
_UNDERFLOW = 1e-12  # More than a row loses by being taken to be on the centre.
_LARGEST_VALUE = 1e100  # Its squares are summed before they are scaled.
# Where a narrow tile pays. These affect only speed.
_FEWEST_ROWS, _FEWEST_COLUMNS = 2048, 32
_SAMPLED_ROWS, _PROBES, _NEAREST = 256, 16, 4
_FLOAT32_SCANS_FOR_A_MEASURE = 80  # The time to measure a row exactly, in that of scanning one.


def _most_steps(bits: int) -> int:
    return (1 << (bits - 1)) - 1


class NarrowFilter(TileFilter):
    """Compares each query with every row in integers, for p=2. Expects scrambled rows.

    Its `p` is the number of bits, which names the tile.
    """

    @property
    def _depth(self) -> int:
        return 2 + math.ceil(len(self.centre) * self.p / _WORD_BITS)

    def _pack_into(self, packed: Array, rows: Floats, are_queries: bool) -> Sizes:
        (norms, moves), words = np.zeros((2, len(rows))), np.zeros(self._depth - 2, np.float32)
        scan.pack_narrow(
            rows=rows,
            centre=self.centre,
            scale=self.scale,
            factor=-2.0 if are_queries else 1.0,
            most=_most_steps(self.p),
            bias=BYTE_BIAS if self.p == BYTES and not are_queries else 0,
            packed=packed,
            norms=norms,
            moves=moves,
            values=np.zeros(math.ceil(len(self.centre) / BLOCK) * BLOCK),
            whole=words.view(f"int{self.p}"),
            words=words,
        )
        return Sizes(starts=np.where(norms < np.inf, norms, 0), norms=norms, moves=moves)

    def _errors(self, queries: Sizes) -> tuple[Floats, float]:
        slacks, error = float32_errors(queries.norms, terms=_FLOAT_STEPS)
        by_rows = np.sqrt(queries.starts) * self.largest_move
        by_query = queries.moves * (math.sqrt(self.largest_norm) + self.largest_move)
        return slacks + 2 * (1 + error) * (by_rows + by_query) + _UNDERFLOW, error


def quickest_bits(rows: Floats, p: float, largest: float, k: int) -> int | None:
    """For these scrambled rows, or None if float32 is. Fewer bits leave more rows to measure."""
    count, columns = rows.shape
    is_large = count >= _FEWEST_ROWS and columns >= _FEWEST_COLUMNS
    if not (p == 2 and is_large and 1 / _LARGEST_VALUE < largest < _LARGEST_VALUE):
        return None
    centre = centre_of(rows)
    sample = ((rows[:_SAMPLED_ROWS] - centre) / largest).astype(np.float32)
    norms = np.einsum("ij,ij->i", sample, sample)
    distances = norms[:_PROBES, None] + norms - 2 * multiply(sample[:_PROBES], sample.T)
    nearest = np.sort(distances, axis=1)[:, 1 : 1 + _NEAREST]
    # A far row that the sample lacks widens every slack too.
    unseen = 1 - float(np.abs(centre).max()) / largest
    length, peak = max(math.sqrt(norms.max()), unseen), max(float(np.abs(sample).max()), unseen)

    def time(bits: int | None) -> float:
        if bits is None:
            return count
        step = max(peak / _most_steps(bits), length / scan.NARROW_LENGTH)
        reach = 4 * step * math.sqrt(columns / 12) * (math.sqrt(np.median(norms)) + length)
        # Near the k-th row, the rows within a distance are taken to grow as they do in the sample.
        growth = math.log(_NEAREST) / max(float(np.median(nearest[:, -1] - nearest[:, 0])), 1e-30)
        further = k * math.expm1(min(growth * reach, math.log(count)))
        return count * bits / _WORD_BITS + _FLOAT32_SCANS_FOR_A_MEASURE * further

    return min([None, *narrow_bits()], key=time)
