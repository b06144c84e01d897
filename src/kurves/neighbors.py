"""Open pickles of release 0.1.0, which name private classes in modules under `kurves.neighbors`.

This module stands in for all of those modules. Its classes only collect their attributes.
"""

import importlib
import sys
from dataclasses import asdict
from types import SimpleNamespace
from typing import Any

Plain = dict[str, Any]

_OLD_MODULES = "calibrator classifier coordinates index learned scaling tuned"
_OLD_RECORDS = (
    "Calibrator _Isotonic _Sigmoid Coordinate LearnedScaling _Linear _Ranks _WithIndicators"
)
sys.modules.update({f"{__name__}.{name}": sys.modules[__name__] for name in _OLD_MODULES.split()})


def __getattr__(name: str) -> object:
    if name in _OLD_RECORDS.split():
        return SimpleNamespace
    if name == "Index":
        return lambda rows, labels, p, cosine: dict(rows=rows, labels=labels, p=p, cosine=cosine)  # noqa: C408
    if name in ("KNNClassifier", "KNNClassifierCV"):
        return getattr(importlib.import_module("kurves"), name)
    raise AttributeError(name)


def _scaling(old: SimpleNamespace) -> Plain:
    if hasattr(old, "numbers"):
        return _scaling(old.numbers) | {"indicators": {"columns": old.columns, "codes": old.codes}}
    if hasattr(old, "coordinates"):
        curves = [vars(coordinate) for coordinate in old.coordinates]
        return {"curves": curves, "column_weights": getattr(old, "shares", None)}
    return {"linear": vars(old)}


def upgrade(old: Plain) -> Plain:
    """From an estimator's attributes in 0.1.0 to its state in format 2."""
    attributes, parts = dict(old), {}
    if "_index" in attributes:
        parts["index"] = attributes.pop("_index")
    if "scoring" in attributes:  # A KNNClassifierCV, fitted or not.
        attributes |= {"metric": None, "text": None}
    if "_scaling" in attributes:
        schema, calibrator = attributes.pop("_schema"), attributes.pop("_calibrator")
        positive, classes = attributes.pop("_positive"), tuple(map(str, attributes["classes_"]))
        parts |= {
            "vectors": {"each": []},
            "scaling": _scaling(attributes.pop("_scaling")),
            "schema": schema and asdict(schema),
            "calibrator": calibrator and {"maps": [vars(one) for one in calibrator.maps]},
            "problem": {"classes": classes} | ({} if positive is None else {"positive": positive}),
        }
    return {"format": 2, "attributes": attributes, "parts": parts}
