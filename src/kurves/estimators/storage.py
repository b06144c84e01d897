"""Pickles that hold plain data: dicts, lists, numbers, text and arrays, and no private class."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, NamedTuple

from scipy.sparse import csr_array

from kurves import neighbors
from kurves.errors import InputError
from kurves.estimators.calibrator import Calibrator, Isotonic, Sigmoid
from kurves.problem import Binary, Multiclass, Problem
from kurves.scaling.space import Projection, Terms, VectorScaling
from kurves.scaling.transform import Curve, Indicators, Linear, Path, Scaling
from kurves.search.answers import Searchable
from kurves.search.index import Index
from kurves.search.sparse_index import SparseIndex
from kurves.tables.columns.column import Column
from kurves.tables.schema import Schema

FORMAT = 2  # Format 1, of release 0.1.0, held objects and had no number.
Plain = dict[str, Any]  # What a pickle holds is known only once it is read.


def _store_index(index: Searchable) -> Plain:
    """Only its inputs, so that a pickle outlives any change to the search."""
    rows = index.rows()
    stored: Plain = {"labels": index.labels, "p": index.p, "cosine": index.cosine}
    if isinstance(rows, csr_array):
        return stored | {"sparse": (rows.data, rows.indices, rows.indptr), "shape": rows.shape}
    return stored | {"rows": rows}


def _open_index(stored: Plain) -> Searchable:
    setting = stored["labels"], stored["p"], stored["cosine"]
    if "sparse" in stored:
        return SparseIndex(csr_array(stored["sparse"], stored["shape"]), *setting)
    return Index(stored["rows"], *setting)


def _open_scaling(stored: Plain) -> Scaling:
    return Scaling(
        linear=stored.get("linear") and Linear(**stored["linear"]),
        curves=tuple(Curve(**curve) for curve in stored.get("curves", ())),
        paths=tuple(Path(**path) for path in stored.get("paths", ())),
        indicators=stored.get("indicators") and Indicators(**stored["indicators"]),
        column_weights=stored.get("column_weights"),
    )


def _open_schema(stored: Plain) -> Schema:
    columns, vectors = (
        tuple(Column(**column) for column in stored.get(name, ()))
        for name in ("columns", "vectors")
    )
    return Schema(columns=columns, layouts=stored["layouts"], vectors=vectors)


def _store_vectors(vectors: tuple[VectorScaling, ...]) -> Plain:
    return {"each": list(map(asdict, vectors))}


def _open_vectors(stored: Plain) -> tuple[VectorScaling, ...]:
    maps = {"linear": Linear, "terms": Terms, "projection": Projection}
    return tuple(
        VectorScaling(
            **one | {name: one[name] and kind(**one[name]) for name, kind in maps.items()}
        )
        for one in stored["each"]
    )


def _open_calibrator(stored: Plain) -> Calibrator:
    maps = (Sigmoid(**one) if "slope" in one else Isotonic(**one) for one in stored["maps"])
    return Calibrator(maps=tuple(maps))


def _open_problem(stored: Plain) -> Problem:
    return Binary(**stored) if "positive" in stored else Multiclass(**stored)


class _Part(NamedTuple):
    store: Callable[..., Plain]
    open: Callable[[Plain], object]


# By its name in a pickle. The estimator's attribute has the same name after an underscore.
_PARTS = {
    "index": _Part(store=_store_index, open=_open_index),
    "scaling": _Part(store=asdict, open=_open_scaling),
    "vectors": _Part(store=_store_vectors, open=_open_vectors),
    "schema": _Part(store=asdict, open=_open_schema),
    "calibrator": _Part(store=asdict, open=_open_calibrator),
    "problem": _Part(store=asdict, open=_open_problem),
}


class StoredPlainly:
    """A base for the estimators."""

    def __getstate__(self) -> Plain:
        attributes, parts = dict(vars(self)), {}
        for name, part in _PARTS.items():
            if f"_{name}" in attributes:
                value = attributes.pop(f"_{name}")
                parts[name] = None if value is None else part.store(value)
        return {"format": FORMAT, "attributes": attributes, "parts": parts}

    def __setstate__(self, state: Plain) -> None:
        if "format" not in state:
            state = neighbors.upgrade(state)
        if state["format"] > FORMAT:
            raise InputError("A later release of kurves stored this model. Upgrade kurves.")
        vars(self).update(state["attributes"])
        for name, stored in state["parts"].items():
            setattr(self, f"_{name}", None if stored is None else _PARTS[name].open(stored))
