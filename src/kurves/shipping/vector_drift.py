"""The finding `drift` for vectors and text: gaps, and embeddings that another model has made."""

from dataclasses import dataclass

import numpy as np

from kurves import threads
from kurves.arrays import Floats, Matrix
from kurves.evaluation.evidence import Finding
from kurves.matrices import are_empty, dense, unit_rows
from kurves.scaling.vectors import has_a_direction
from kurves.tables.columns.column import Column
from kurves.tables.features import Vectors

_AXES, _COLUMNS_FOR_AN_AXIS, _FEWEST_ROWS = 16, 4, 40
_MOST_CELLS = 1 << 20
# A vector is foreign if its share along the axes is under half of what 95% of training's reach.
_LOW_QUANTILE, _FAR_BELOW = 0.05, 0.5
_FEWEST_FOREIGN_ROWS, _SMALLEST_FOREIGN_SHARE = 6, 0.1
_MORE_GAPS = 3  # Times their share in training.


def _directions(rows: Matrix) -> Floats:
    return dense(unit_rows(rows[~are_empty(rows)], spare_axes=0))


def _shares_along(axes: Floats, directions: Floats) -> Floats:
    return np.asarray((np.einsum("ij,aj->ia", directions, axes) ** 2).sum(axis=1))


@dataclass(frozen=True, kw_only=True)
class MainAxes:
    """Those along which training's dense vectors mostly lie. Another model's lie elsewhere."""

    axes: Floats  # As [axis, coordinate].
    low_share: float

    @classmethod
    def of(cls, vectors: Vectors) -> "MainAxes | None":
        width = vectors.rows.shape[1]
        if vectors.is_sparse or not has_a_direction(vectors):
            return None
        directions = _directions(vectors.rows[: _MOST_CELLS // width + _FEWEST_ROWS])
        if len(directions) < _FEWEST_ROWS:
            return None
        learned, held_out = np.array_split(directions, 2)
        with threads.one_for_blas():
            axes = np.linalg.svd(learned, full_matrices=False)[2]
        axes = axes[: min(_AXES, width // _COLUMNS_FOR_AN_AXIS)]
        low_share = float(np.quantile(_shares_along(axes, held_out), _LOW_QUANTILE))
        return cls(axes=axes, low_share=low_share)


def moved_vectors(
    column: Column, main: MainAxes | None, vectors: Vectors, table: str
) -> list[Finding]:
    findings, rows = [], vectors.rows.shape[0]
    gaps, before = float(are_empty(vectors.rows).mean()), column.gaps / max(1, column.rows)
    if gaps > _MORE_GAPS * before and (not before or gaps * rows >= _FEWEST_FOREIGN_ROWS):
        evidence = {"share": gaps, "training_share": before}
        findings.append(
            Finding("drift", {"column": column.name, "table": table, **evidence}, "blank")
        )
    if main is not None:
        shares = _shares_along(main.axes, _directions(vectors.rows))
        foreign = int((shares < _FAR_BELOW * main.low_share).sum())
        if foreign >= max(_FEWEST_FOREIGN_ROWS, _SMALLEST_FOREIGN_SHARE * rows):
            evidence = {"share": foreign / rows}
            findings.append(
                Finding("drift", {"column": column.name, "table": table, **evidence}, "foreign")
            )
    return findings
