"""A k-nearest-neighbour baseline, and an honest judge of any classifier."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kurves import metrics, plots
    from kurves.api.evaluation import evaluate
    from kurves.api.knn_baseline import baseline
    from kurves.api.result import Result
    from kurves.api.shipped_model import ShippedModel, load
    from kurves.errors import DriftWarning, InputError
    from kurves.estimators.classifier import KNeighborsClassifier, KNNClassifier
    from kurves.estimators.classifier_cv import KNNClassifierCV

__version__ = "0.2.0"
__all__ = [
    "DriftWarning",
    "InputError",
    "KNNClassifier",
    "KNNClassifierCV",
    "KNeighborsClassifier",
    "Result",
    "ShippedModel",
    "baseline",
    "evaluate",
    "load",
    "metrics",
    "plots",
]

_HOMES = {
    "DriftWarning": "errors",
    "InputError": "errors",
    "KNNClassifier": "estimators.classifier",
    "KNNClassifierCV": "estimators.classifier_cv",
    "KNeighborsClassifier": "estimators.classifier",
    "Result": "api.result",
    "ShippedModel": "api.shipped_model",
    "baseline": "api.knn_baseline",
    "evaluate": "api.evaluation",
    "load": "api.shipped_model",
}


def __getattr__(name: str) -> object:
    # Imported on first use, so that `kurves --help` starts at once.
    if name in _HOMES:
        value = globals()[name] = getattr(importlib.import_module(f"kurves.{_HOMES[name]}"), name)
        return value
    if name in __all__:
        return importlib.import_module(f"kurves.{name}")
    raise AttributeError(f"module 'kurves' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
