"""The settings that tuning chooses among."""

import itertools
import math
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from kurves.arrays import Ints
from kurves.errors import InputError, option, worded
from kurves.kernels.votes import WEIGHTS
from kurves.scaling.fitting import LEARNERS, SCALINGS
from kurves.scaling.shapes import MOST_STUDIED_CLASSES
from kurves.scaling.vectors import has_a_direction
from kurves.search.answers import check_k
from kurves.tables.features import Features

Value = TypeVar("Value")

TEXTBOOK_KS = (1, 5, 15, 30)
# The default candidates are a smooth vote at each of these k, in each of these spaces.
_CANDIDATE_KS = (5, 15, 30, 90, 300, 900)
_VOTERS_PER_RARE_ROW = 4
# What a grid tries where the user has named some of its other parts.
_GRID_KS = (1, 3, 5, 9, 15, 30, 50, 90, 165, 300)
_GRID_PS, _GRID_SCALINGS = (1, 2), ("standard", "rank", "learned")
_CLEARLY_LARGER = 1.2  # A k any closer to the largest would only repeat its score.
MOST_SETTINGS = 5000
P_OF_METRIC = {
    **dict.fromkeys(["euclidean", "l2", "cosine"], 2),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], 1),
    **dict.fromkeys(["chebyshev", "infinity"], math.inf),
}
METRICS = ("minkowski", *P_OF_METRIC)


class Setting(NamedTuple):
    k: int
    weights: str
    p: float
    scaling: str
    metric: str = "minkowski"  # Or "cosine", whose p is 2.

    @property
    def is_cosine(self) -> bool:
        return self.metric == "cosine"

    def by_name(self) -> dict[str, object]:
        """The metric is named only where p does not tell it."""
        fields = self._asdict()
        return fields if self.is_cosine else {name: fields[name] for name in self._fields[:-1]}

    def differs_only_in_k(self, other: "Setting") -> bool:
        return self._replace(k=other.k) == other


PLAIN = Setting(k=5, weights="distance", p=2, scaling="standard")


def plain_recipe(features: Features) -> Setting:
    """What one would try first."""
    return PLAIN._replace(scaling="none", metric="cosine") if features.lone_vectors else PLAIN


class _Distance(NamedTuple):
    p: float
    metric: str = "minkowski"


_MANHATTAN, _EUCLIDEAN, _COSINE = _Distance(1), _Distance(2), _Distance(2, "cosine")


def _candidate_spaces(features: Features, classes: int) -> list[tuple[str, _Distance]]:
    """Each is a scaling and a distance."""
    if lone := features.lone_vectors:
        if lone.is_text:
            return [("none", _COSINE), ("learned", _COSINE)]
        as_given = [("none", _COSINE), ("none", _EUCLIDEAN)]
        return as_given if lone.is_sparse else [*as_given, ("combined", _COSINE)]
    if features.vectors:
        # Directions side by side have one length, and so a cosine. Other columns do not.
        are_directions = not features.numbers.shape[1] and all(
            map(has_a_direction, features.vectors)
        )
        distance = _COSINE if are_directions else _EUCLIDEAN
        return [("learned", distance), ("combined", distance)]
    learned = [("learned", _MANHATTAN), ("combined", _EUCLIDEAN)]
    return learned if classes <= MOST_STUDIED_CLASSES else [*learned, ("standard", _EUCLIDEAN)]


def _refuse(keyword: str, value: object, expected: str) -> InputError:
    return InputError(
        worded(
            "{option} cannot be {value!r}. Give {expected}.",
            option=option(keyword).rstrip("="),
            value=value,
            expected=expected,
        )
    )


def _as_number(value: object) -> float:
    """NaN for what is no number."""
    try:
        return math.nan if isinstance(value, bool) else float(value)  # type: ignore[arg-type]
    except (TypeError, ValueError):
        return math.nan


def checked_k(keyword: str, value: object) -> int:
    k = _as_number(value)
    if not (k >= 1 and k.is_integer()):
        raise _refuse(keyword, value, worded("a whole number from 1"))
    return int(k)


def checked_p(keyword: str, value: object) -> float:
    p = _as_number(value)
    if not p >= 1:
        raise _refuse(keyword, value, worded("a number from 1 to inf"))
    return int(p) if p.is_integer() else p


def checked_choice(keyword: str, value: object, choices: Collection[str]) -> str:
    word = value.strip().lower() if isinstance(value, str) else None
    if word is None or word not in choices:
        raise _refuse(keyword, value, worded(" or ").join(choices))
    return word


def _each(given: object, check: Callable[[object], Value]) -> tuple[Value, ...]:
    """From one value, several, or text with commas."""
    if isinstance(given, str):
        given = given.replace("，", ",").split(",")
    values = list(given) if isinstance(given, Iterable) else [given]
    return tuple(dict.fromkeys(map(check, values or ["nothing"])))


def _ks_up_to(ladder: tuple[int, ...], most: int) -> tuple[int, ...]:
    largest = max(1, min(ladder[-1], most))
    smaller = [k for k in ladder if k < largest]
    return (*(k for k in smaller if k in TEXTBOOK_KS or k * _CLEARLY_LARGER < largest), largest)


@dataclass(frozen=True, kw_only=True)
class GridOptions:
    """As the user gave them, or None. `k_keyword` is what the user calls k."""

    k: int | str | Sequence[int] | None
    weights: str | Sequence[str] | None
    p: float | str | Sequence[float] | None
    scaling: str | Sequence[str] | None
    metric: str | Sequence[str] | None = None
    k_keyword: str = "k"

    @property
    def names_more_than_k(self) -> bool:
        return any(part is not None for part in (self.weights, self.p, self.scaling, self.metric))

    @property
    def is_default(self) -> bool:
        return self.k is None and not self.names_more_than_k


def _choices(keyword: str, given: object, choices: Collection[str]) -> tuple[str, ...]:
    return _each(given, lambda word: checked_choice(keyword, word, choices))


def _distances(given: GridOptions, features: Features) -> list[_Distance]:
    if given.metric is None and given.p is None and features.vectors:
        return list(dict.fromkeys(distance for _, distance in _candidate_spaces(features, 2)))
    ps = _each(_GRID_PS if given.p is None else given.p, lambda p: checked_p("p", p))
    distances: list[_Distance] = []
    for metric in _choices(
        "metric", "minkowski" if given.metric is None else given.metric, METRICS
    ):
        its_ps = [P_OF_METRIC[metric]] if metric in P_OF_METRIC else ps
        distances += [_COSINE] if metric == "cosine" else map(_Distance, its_ps)
    return list(dict.fromkeys(distances))


def _scalings(given: GridOptions, features: Features, leaves_one_out: bool) -> Sequence[str]:
    if given.scaling is not None:
        return _choices("scaling", given.scaling, SCALINGS)
    asks_for_cosine = given.metric is not None and _COSINE in _distances(given, features)
    if leaves_one_out or (asks_for_cosine and features.lone_vectors):
        return [plain_recipe(features).scaling]
    if features.vectors:
        return list(dict.fromkeys(scaling for scaling, _ in _candidate_spaces(features, 2)))
    return ("none", "standard") if asks_for_cosine else _GRID_SCALINGS


def _product(
    given: GridOptions, ks: tuple[int, ...], features: Features, leaves_one_out: bool
) -> list[Setting]:
    distances, scalings = _distances(given, features), _scalings(given, features, leaves_one_out)
    # Without a learned scaling or a vector, it stays a grid that scikit-learn could search.
    is_our_own = features.vectors or LEARNERS.keys() & set(scalings)
    usual = [name for name in WEIGHTS if name != "smooth" or is_our_own]
    weights = _choices("weights", usual if given.weights is None else given.weights, WEIGHTS)
    size = len(ks) * len(weights) * len(distances) * len(scalings)
    if size > MOST_SETTINGS:
        raise InputError(
            worded(
                "The grid has {size:,} settings; the limit is {limit:,}. Give fewer k.",
                size=size,
                limit=MOST_SETTINGS,
            )
        )
    return [
        Setting(k=k, weights=weighting, scaling=scaling, **distance._asdict())
        for k, weighting, distance, scaling in itertools.product(ks, weights, distances, scalings)
    ]


def _largest_candidate_k(training_labels: Ints) -> int:
    sizes = np.unique(training_labels, return_counts=True)[1]
    half = len(training_labels) // 2
    if len(sizes) <= 2:
        return half
    # Among several classes the most votes decide, and a vote far larger than a class is never won.
    return min(half, max(TEXTBOOK_KS[-1], _VOTERS_PER_RARE_ROW * int(sizes.min())))


def settings_to_try(
    given: GridOptions, features: Features, training_labels: Ints, leaves_one_out: bool = False
) -> list[Setting]:
    """The default candidates or, if the user named more than k, the full product of the parts.

    Leaving one out would learn the candidates' spaces once for each row, so it takes the product.
    """
    training_rows = len(training_labels) - leaves_one_out
    spaces = _candidate_spaces(features, len(np.unique(training_labels)))
    is_grid = given.names_more_than_k or leaves_one_out
    if given.k is not None:
        ks = _each(given.k, lambda k: checked_k(given.k_keyword, k))
    elif is_grid:
        ks = _ks_up_to(_GRID_KS, training_rows // 4)
    else:
        ks = _ks_up_to(_CANDIDATE_KS, _largest_candidate_k(training_labels))
    check_k(max(ks), training_rows)
    if is_grid or len(ks) * len(spaces) > MOST_SETTINGS:
        return _product(given, ks, features, leaves_one_out)
    return [
        Setting(k=k, weights="smooth", scaling=scaling, **distance._asdict())
        for k in ks
        for scaling, distance in spaces
    ]
