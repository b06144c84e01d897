"""Ranking metrics with scikit-learn's arguments, on one sort of the scores."""

import importlib
import importlib.util
from typing import TYPE_CHECKING

from kurves.metrics.bootstrap import bootstrap
from kurves.metrics.confusion import confusion_matrix
from kurves.metrics.stand_ins import (
    auc,
    average_precision_score,
    precision_recall_curve,
    roc_auc_score,
    roc_curve,
)

if TYPE_CHECKING:
    from sklearn.exceptions import UndefinedMetricWarning

__all__ = [
    "UndefinedMetricWarning",
    "auc",
    "average_precision_score",
    "bootstrap",
    "confusion_matrix",
    "precision_recall_curve",
    "roc_auc_score",
    "roc_curve",
]


def __getattr__(name: str) -> object:
    """Any other name of `sklearn.metrics` is scikit-learn's own, and so is the warning."""
    # Python also asks for this package's modules before it imports them.
    if (
        name.isidentifier()
        and name[0] != "_"
        and not importlib.util.find_spec(f"{__name__}.{name}")
    ):
        home = "exceptions" if name == "UndefinedMetricWarning" else "metrics"
        found = getattr(importlib.import_module(f"sklearn.{home}"), name, None)
        if found is not None:
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
