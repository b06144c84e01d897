"""What leave-one-out costs: one search, or a fit for each row."""

from collections.abc import Sequence

import numpy as np

from kurves.arrays import Ints
from kurves.errors import InputError, option, worded
from kurves.estimators.grid import Setting
from kurves.scaling.fitting import LEARNERS
from kurves.tables.features import Features

# The time of a fit for each row grows with the square of the rows. At these, it is minutes.
_MOST_ROWS, _MOST_ROWS_TO_LEARN = 20_000, 2_000


def takes_one_search(setting: Setting, features: Features, levels: Ints) -> bool:
    """Whether a row's coordinates owe nothing to other rows: no spread, median, level or n-gram."""
    has_text = any(one.is_text for one in features.vectors)
    learns = setting.scaling != "none" or has_text or levels.any()
    return not (learns or np.isnan(features.numbers).any())


def check_cost(
    settings: Sequence[Setting], features: Features, levels: Ints, rows: int, has_rivals: bool
) -> None:
    by_scaling = {setting.scaling: setting for setting in settings}
    refitted = {
        name for name, one in by_scaling.items() if not takes_one_search(one, features, levels)
    }
    if not (refitted or has_rivals):
        return
    is_slow = has_rivals or features.vectors or refitted & LEARNERS.keys()
    most = _MOST_ROWS_TO_LEARN if is_slow else _MOST_ROWS
    if rows > most:
        raise InputError(
            worded(
                "Leaving one out would fit a scaling or a rival again for each of {rows:,} rows, "
                "and the limit here is {most:,}. Give {folds}. One search serves any number of "
                "rows only under {scaling}, without gaps, categories, text or fitted rivals.",
                rows=rows,
                most=most,
                folds=option("folds", 10),
                scaling=option("scaling", "none"),
            )
        )
