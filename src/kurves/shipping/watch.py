"""All the findings about one table of new rows."""

from collections.abc import Iterator

import numpy as np

from kurves.arrays import Matrix
from kurves.estimators.predictor import decisions
from kurves.evaluation.evidence import Finding, unusable_findings
from kurves.problem import Binary
from kurves.shipping import shifts
from kurves.shipping.shipment import Shipment
from kurves.shipping.vector_drift import moved_vectors
from kurves.tables.drift import Tally
from kurves.tables.features import Features
from kurves.tables.table import Table


class Watch:
    """Finds how one table, which may come in parts, differs from training.

    `kind` is "predict" or, for a table that is judged, "test". `tally` is what reads its rows.
    """

    def __init__(self, shipment: Shipment, kind: str, tally: Tally | None = None) -> None:
        self._shipment, self._kind = shipment, kind
        self.tally = tally or Tally(shipment.papers.schema)
        self._sample = shifts.Reservoir(shipment.papers.schema)
        self.decided = np.zeros(len(shipment.predictor.classes), np.int64)  # Rows, by decision.

    def read(self, table: Table) -> Features:
        features = self.tally.read(table)
        self.see(features)
        return features

    def see(self, features: Features) -> None:
        self._sample.add(features)

    def count(self, scores: Matrix) -> None:
        places = decisions(
            self._shipment.predictor.problem, scores, self._shipment.papers.threshold
        )
        self.decided += np.bincount(places, minlength=len(self.decided))

    def _moved_vectors(self) -> Iterator[Finding]:
        papers, scalings = self._shipment.papers, self._shipment.predictor.space.vectors
        each = (
            papers.schema.vectors,
            papers.profile.vectors,
            self._sample.features.vectors,
            scalings,
        )
        for column, main_axes, vectors, scaling in zip(*each, strict=True):
            if scaling.weight:
                yield from moved_vectors(column, main_axes, vectors, self._kind)

    def columns(self) -> list[Finding]:
        """Those that are unusable, and then those that have moved."""
        unusable, new_levels = self.tally.drifts(), self.tally.new_levels()
        moved = shifts.moved_columns(self._shipment, self._sample.features, new_levels, self._kind)
        moved = [*self._moved_vectors(), *moved]
        named = {drift.column for drift in unusable}
        others = [finding for finding in moved if finding.evidence["column"] not in named]
        return [*unusable_findings(unusable, self._kind), *others]

    def findings(self) -> list[Finding]:
        """Once every row is seen, and its decision counted."""
        shipment, problem = self._shipment, self._shipment.predictor.problem
        findings = self.columns()
        findings += shifts.remote_rows(shipment, self._sample, self._kind)
        if isinstance(problem, Binary):
            flagged, rows = int(self.decided[problem.positive]), int(self.decided.sum())
            findings += shifts.share_flagged(shipment, flagged, rows, self._kind)
        return findings
