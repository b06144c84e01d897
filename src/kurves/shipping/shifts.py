"""The finding `drift`, without labels: how new rows differ from those that a model learned."""

import math
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from kurves.arrays import Floats, Ints
from kurves.evaluation.evidence import Detail, Finding
from kurves.shipping.profile import ColumnProfile, remoteness, typical_values
from kurves.shipping.shipment import Shipment
from kurves.tables.columns.column import Column
from kurves.tables.features import Features
from kurves.tables.schema import Schema

FEWEST_ROWS = 20  # Fewer say nothing about a column's shape.
_MOST_ROWS, _MOST_CELLS = 20_000, 4_000_000  # Of more, a sample is compared.
_MOST_ROWS_WITH_VECTORS = 2000  # They take room, and a second search.
_RISK = 0.03  # That an unchanged table has any column called moved.
_TESTS_OF_A_COLUMN = 3
# Beyond chance, this share of the rows must have moved in a column of average weight or more.
# A lighter column must have moved that much further.
_SMALLEST_MOVE = 0.05
_KUIPER_MARGIN = 0.5  # Kuiper's statistic is a sum of two of Smirnov's, and needs this much more.
_MUCH_FARTHER, _SMALLEST_REMOTE_SHARE, _FEWEST_REMOTE_ROWS = 1.5, 0.05, 6
_FLAGGED_DEVIATIONS, _FLAGGED_RATIO = 4, 1.3  # A refit alone moves the share flagged a little.
_SMALLEST_SEEN_SHARE = 0.1
_LISTED_ROWS = 5
_LAST_DATE = 2.5e11  # In seconds. Python's calendar ends there.


class Reservoir:
    """A fair sample of rows that come in parts. It does not depend on where they are cut."""

    def __init__(self, schema: Schema) -> None:
        self._most = min(_MOST_ROWS, _MOST_CELLS // max(1, len(schema.columns)))
        if schema.vectors:
            self._most = min(self._most, _MOST_ROWS_WITH_VECTORS)
        self._generator, self._draws = np.random.default_rng(0), np.empty(0)
        self._kept: list[Features] = []
        self.data_rows: Ints = np.empty(0, np.int64)
        self.rows_seen = 0

    @property
    def features(self) -> Features:
        """Once some rows have been added."""
        return self._kept[0]

    def add(self, features: Features) -> None:
        draws = self._generator.random(len(features))
        is_full = len(self._draws) == self._most
        new = np.flatnonzero(draws < (self._draws.max() if is_full else 1))
        new = new[np.argsort(draws[new])[: self._most]]
        draws = np.append(self._draws, draws[new])
        kept = np.argsort(draws)[: self._most]
        self._draws, self._kept = draws[kept], [Features.join([*self._kept, features[new]])[kept]]
        self.data_rows = np.append(self.data_rows, self.rows_seen + new + 1)[kept]
        self.rows_seen += len(features)


class _Move(NamedTuple):
    kind: str
    share: float  # Of the rows that have moved, less what chance could explain.
    evidence: dict[str, Detail]


def _noise(then: Ints, now: Ints) -> float:
    return math.sqrt(1 / then.sum() + 1 / now.sum())


def _move_in_share(
    then: Ints, now: Ints, place: int, limit: float
) -> tuple[float, dict[str, Detail]]:
    """Of one bin. `limit` is in units of Hoeffding's bound, whose largest spread is a half."""
    before, after = float(then[place] / then.sum()), float(now[place] / now.sum())
    middle = (before + after) / 2
    chance = 2 * limit * math.sqrt(middle * (1 - middle)) * _noise(then, now)
    return abs(after - before) - chance, {"share": after, "training_share": before}


def _move_in_levels(column: Column, then: Ints, now: Ints, limit: float) -> _Move:
    """By the total variation, less what it would be by chance."""
    changes = now / now.sum() - then / then.sum()
    pooled = (then + now) / (then.sum() + now.sum())
    usual = float(np.sqrt(pooled * (1 - pooled) / (2 * math.pi)).sum())
    # A level that was renamed falls by as much as the unseen ones rise, and they say more.
    place = 0 if 2 * changes[0] > np.abs(changes).max() else int(np.abs(changes).argmax())
    _, evidence = _move_in_share(then, now, place, limit)
    moved = np.abs(changes).sum() / 2 - (usual + limit) * _noise(then, now)
    if place == 0:
        return _Move("unseen", moved, evidence)
    return _Move("mix", moved, evidence | {"level": column.levels[place - 1]})


def _written(column: Column, values: Floats) -> list[str]:
    if column.kind == "date":
        moments = (datetime.fromtimestamp(value, UTC) for value in values.clip(0, _LAST_DATE))
        return [moment.date().isoformat() for moment in moments]
    return [f"{value:.6g}" for value in values]


def _move_in_range(then: Ints, now: Ints, limit: float) -> float:
    """By Kuiper's statistic, which sees a change of spread as well as one of place."""
    if not (then.any() and now.any()):
        return 0.0
    gaps = np.cumsum(now) / now.sum() - np.cumsum(then) / then.sum()
    return float(np.ptp(gaps) - (limit + _KUIPER_MARGIN) * _noise(then, now))


def _moves(column: Column, profile: ColumnProfile, cells: Floats, limit: float) -> Iterator[_Move]:
    then, now = profile.counts, profile.counts_of(cells)
    yield _Move("gaps", *_move_in_share(then, now, -1, limit))
    then, now = then[:-1], now[:-1]
    if not (then.any() and now.any()):
        return
    if column.kind == "category":
        yield _move_in_levels(column, then, now, limit)
        return
    if column.kind == "boolean":
        moved, evidence = _move_in_share(then, now, int(np.searchsorted(profile.edges, 1)), limit)
        yield _Move("mix", moved, evidence | {"level": column.levels[1]})
        return
    described: dict[str, Detail] = {"typical": _written(column, typical_values(cells))}
    described["training_typical"] = _written(column, profile.typical)
    yield _Move("range", _move_in_range(then, now, limit), described)
    if 2 * then.max() > then.sum():  # A column that is mostly 0 has its range in the other rows.
        others = np.arange(len(then)) != then.argmax()
        outside = float((now[0] + now[-1]) / now.sum())
        moved = _move_in_range(then[others], now[others], limit)
        yield _Move("tail", moved, {"share": outside})


def moved_columns(
    shipment: Shipment, features: Features, new_levels: dict[str, list[str]], table: str
) -> list[Finding]:
    """From the one that matters most. `table` is "test" or "predict"."""
    papers, weights = shipment.papers, shipment.predictor.space.column_weights
    columns = papers.schema.columns
    if len(features) < FEWEST_ROWS or not columns:
        return []
    if weights is None:
        weights = np.full(len(columns), 1 / len(papers.schema.features))
    limit = math.sqrt(math.log(2 * _TESTS_OF_A_COLUMN * len(columns) / _RISK) / 2)
    found = []
    for column, profile, weight, cells in zip(
        columns,
        papers.profile.columns,
        weights[: len(columns)].tolist(),
        features.numbers.T,
        strict=True,
    ):
        heed = min(1, weight * len(papers.schema.features))
        moves = _moves(column, profile, cells, limit)
        move = next((move for move in moves if move.share * heed >= _SMALLEST_MOVE), None)
        if move is not None:
            evidence: dict[str, Detail] = {"column": column.name, "table": table, "weight": weight}
            if move.kind == "unseen":
                evidence["new_levels"] = new_levels[column.name]
            found.append(
                (move.share * weight, Finding("drift", evidence | move.evidence, move.kind))
            )
    return [finding for _, finding in sorted(found, key=lambda pair: -pair[0])]


def _deviations(share: float, rows: int, expected: float, its_rows: int) -> float:
    """On the arcsine scale, where the spread of a share does not depend on it."""
    gap = math.asin(math.sqrt(share)) - math.asin(math.sqrt(expected))
    return 2 * gap / math.sqrt(1 / rows + 1 / its_rows)


def remote_rows(shipment: Shipment, sample: Reservoir, table: str) -> list[Finding]:
    """Rows that are far from all training rows and, in a table to judge, rows that are among them."""
    profile, findings = shipment.papers.profile, []
    nearest, tenth = remoteness(shipment.predictor, sample.features)
    is_remote = tenth > _MUCH_FARTHER * profile.usual_remoteness
    if is_remote.sum() >= max(_FEWEST_REMOTE_ROWS, _SMALLEST_REMOTE_SHARE * len(tenth)):
        rows = sample.data_rows[np.argsort(-tenth, kind="stable")[:_LISTED_ROWS]].tolist()
        evidence: dict[str, Detail] = {
            "table": table,
            "share": float(is_remote.mean()),
            "rows": rows,
        }
        findings.append(Finding("drift", evidence, "remote"))
    twins = float(np.mean(nearest == 0))
    surprise = _deviations(twins, len(nearest), profile.twin_share, shipment.predictor.index.size)
    is_seen = twins - profile.twin_share >= _SMALLEST_SEEN_SHARE and surprise > _FLAGGED_DEVIATIONS
    if table == "test" and is_seen:
        findings.append(Finding("duplicates", {"share": twins}, "seen"))
    return findings


def share_flagged(shipment: Shipment, flagged: int, rows: int, table: str) -> list[Finding]:
    before, share = shipment.papers.flagged_share, flagged / rows
    if math.isnan(before):
        return []
    nearest_usual = float(np.clip(share, before / _FLAGGED_RATIO, before * _FLAGGED_RATIO))
    surprise = _deviations(share, rows, min(1, nearest_usual), shipment.papers.judged_rows)
    if abs(surprise) < _FLAGGED_DEVIATIONS or rows < FEWEST_ROWS:
        return []
    return [Finding("drift", {"table": table, "share": share, "training_share": before}, "flagged")]
