"""Records as JSON's types and back. Their annotations say what each field must be."""

import functools
import math
from dataclasses import is_dataclass
from types import UnionType
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

import numpy as np

from kurves.arrays import Floats, Ints

Record = TypeVar("Record")
_NOT_FINITE = ("nan", "inf", "-inf")  # JSON has no such numbers, so they are stored as text.
_LARGEST_WHOLE = 2**63 - 1


class MalformedError(ValueError):
    """Its text is the place of the fault."""


def to_plain(value: object) -> object:
    if is_dataclass(value):
        value = vars(value)
    elif isinstance(value, tuple) and hasattr(value, "_asdict"):
        value = value._asdict()
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: to_plain(entry) for name, entry in value.items()}
    if isinstance(value, list | tuple):
        return list(map(to_plain, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _array(plain: object, is_whole: bool, place: str) -> object:
    try:
        array = np.array(plain, None if is_whole else np.float64)
    except (ValueError, TypeError, OverflowError):
        raise MalformedError(place) from None
    if array.ndim not in (1, 2) or (is_whole and array.size and array.dtype.kind != "i"):
        raise MalformedError(place)
    return array.astype(np.int64) if is_whole else array


def _scalar(kind: type, plain: object, place: str) -> object:
    if kind is float and plain in _NOT_FINITE:
        return float(str(plain))
    is_fitting = type(plain) is kind or (kind is float and type(plain) is int)
    if not is_fitting or (isinstance(plain, int) and abs(plain) > _LARGEST_WHOLE):
        raise MalformedError(place)
    return plain


def _one_of(kinds: tuple[type, ...], plain: object, place: str) -> object:
    if type(plain) in kinds and not isinstance(plain, int):
        return plain
    for kind in kinds[:-1]:
        try:
            return from_plain(kind, plain, place)
        except MalformedError:
            continue
    return from_plain(kinds[-1], plain, place)


_fields_of = functools.cache(get_type_hints)


def _record(kind: type, plain: object, place: str) -> object:
    fields = _fields_of(kind)
    if not isinstance(plain, dict) or not plain.keys() <= fields.keys():
        raise MalformedError(place)
    values = {name: from_plain(fields[name], plain[name], f"{place}.{name}") for name in plain}
    try:
        return kind(**values)
    except TypeError:  # A field is missing.
        raise MalformedError(place) from None


def from_plain(kind: type[Record], plain: object, place: str) -> Record:
    """`place` names the value in an error."""
    origin, arguments = get_origin(kind), get_args(kind)
    hint: Any = kind  # It can be any annotation, which type[...] cannot say.
    found: Any
    if hint in (Floats, Ints):
        found = _array(plain, hint == Ints, place)
    elif origin is UnionType:
        found = _one_of(arguments, plain, place)
    elif origin is tuple and isinstance(plain, list):
        found = tuple(from_plain(arguments[0], entry, place) for entry in plain)
    elif origin is dict and isinstance(plain, dict):
        found = {name: from_plain(arguments[1], plain[name], place) for name in plain}
    elif origin is not None:
        raise MalformedError(place)
    elif is_dataclass(kind) or issubclass(kind, tuple):
        found = _record(kind, plain, place)
    else:
        found = _scalar(kind, plain, place)
    return found
