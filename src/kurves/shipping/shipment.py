"""Everything that a shipped model is."""

from dataclasses import dataclass

from kurves.arrays import Floats, Ints
from kurves.estimators.grid import Setting
from kurves.estimators.predictor import Predictor
from kurves.metrics.intervals import Estimate
from kurves.shipping.profile import Profile
from kurves.tables.schema import Schema

Keyword = bool | int | float | str


@dataclass(frozen=True, kw_only=True)
class Papers:
    """What a model carries beside its rows and its distance."""

    version: str  # Of the kurves that made it.
    schema: Schema
    target: str | None  # The name of the label column, if it had one.
    written_classes: tuple[str, ...]  # As the table had them, before any were merged as "the rest".
    threshold: float | None  # None for multiclass. An infinite one flags nothing, or everything.
    options: dict[str, Keyword]  # Those of `baseline` that would fit it again.
    figures: dict[str, Estimate]  # By measure: what was expected of it on new rows.
    flagged_share: float  # Of the judged rows, or NaN.
    judged_rows: int
    profile: Profile
    tried: tuple[Setting, ...]
    tuning_means: Floats  # As [setting, goal].
    tuning_stds: Floats


@dataclass(frozen=True, kw_only=True)
class Shipment:
    predictor: Predictor
    data_rows: Ints  # Each training row's number in its table, from 1.
    papers: Papers
