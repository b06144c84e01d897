"""A finished run: its judgement, and what else the report and the figures tell of it."""

from dataclasses import dataclass, field

from kurves.baselines.tuning import Tuning
from kurves.calls import WrittenCall
from kurves.errors import InputError
from kurves.evaluation.records import Assessment
from kurves.tables.columns.column import FEATURE_KINDS, Column
from kurves.tables.table import Reading

NAME = "knn"  # Of the baseline, among a run's models.


@dataclass(frozen=True, kw_only=True, repr=False)
class Run(Assessment):
    """A run on given scores has no `columns` and no `tuning`."""

    lang: str
    call: WrittenCall
    source: str | None  # The name of the file.
    target: str | None  # The name of the label column, if the user gave one.
    reading: Reading
    columns: list[Column] = field(default_factory=list)
    tuning: Tuning | None = None

    @property
    def features(self) -> list[str]:
        return [column.name for column in self.columns if column.kind in FEATURE_KINDS]


class Plottable:
    """What the figures need of a `kurves.Result`."""

    def __init__(self, run: Run) -> None:
        self._run = run


def run_of(result: Plottable) -> Run:
    if not isinstance(result, Plottable):
        raise InputError(
            f"Expected a result of kurves.baseline or kurves.evaluate, but got {type(result).__name__}."
        )
    return result._run
