"""Which rows train and which are scored, in the outer evaluation and in the tuning inside it."""

import warnings
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from itertools import compress

import numpy as np

from kurves.arrays import Floats, Ints, Mask
from kurves.errors import InputError, option, worded
from kurves.metrics.folds import group_order, stratified_folds
from kurves.tables.rows import MOST_FOLDS, Rows

_INNER_FOLDS = 4
USUAL_FOLDS = 5
LEAVE_ONE_OUT = "loo"  # In place of a number of folds, and as a plan's scheme.


def digest(rows: Ints) -> bytes:
    """Equal for equal rows, so that work on them can be shared."""
    return sha256(rows.astype(np.int32).tobytes()).digest()


@dataclass(frozen=True, kw_only=True, eq=False)
class Split:
    """Two splits are equal if they have the same rows.

    With `leaves_one_out` the test rows are among the training rows, and each is scored by a model
    that learns all the others.
    """

    train: Ints
    test: Ints
    leaves_one_out: bool = False

    def of_row(self, row: int) -> "Split":
        """The plain split that scores one of its test rows."""
        train = self.train[self.train != row] if self.leaves_one_out else self.train
        return Split(train=train, test=np.array([row]))

    @cached_property
    def train_key(self) -> bytes:
        return digest(self.train) + b"loo" * self.leaves_one_out

    @cached_property
    def _key(self) -> bytes:
        return self.train_key + digest(self.test)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Split) and self._key == other._key


@dataclass(frozen=True, kw_only=True)
class Plan:
    """`inner[i]` tunes for `outer[i]`. `final` tunes the model that ships, which learns `training`."""

    scheme: str
    outer: list[Split]
    inner: list[list[Split]]
    final: list[Split]
    training: Ints

    @property
    def judges_the_final_model(self) -> bool:
        """Whether there is one outer split, whose model is the one that ships."""
        return self.scheme in ("holdout", "test")


def _leave_out(rows: Ints, folds: Ints) -> list[Split]:
    return [Split(train=rows[folds != fold], test=rows[folds == fold]) for fold in np.unique(folds)]


def _conflict(first: str, second: str, what: str) -> InputError:
    return InputError(
        worded(
            "{first} and {second} each decide {what}. Give only one.",
            first=option(first),
            second=option(second),
            what=what,
        )
    )


@dataclass(frozen=True, kw_only=True)
class Splitter:
    """`count_keyword` is what the user calls the number of folds.

    If `has_detected_groups`, the user did not ask for the groups, so they conflict with no option.
    """

    rows: Rows
    count: int
    seed: int
    count_keyword: str = "folds"
    leaves_one_out: bool = False
    has_detected_groups: bool = False

    @classmethod
    def of(
        cls,
        rows: Rows,
        folds: object,
        seed: int,
        keyword: str = "folds",
        has_detected_groups: bool = False,
    ) -> "Splitter":
        """`folds` is a number, or "loo", as the user gave it."""
        word = str(folds).strip().lower()
        count = str(USUAL_FOLDS) if word == LEAVE_ONE_OUT else word.removesuffix(".0")
        if not count.isdecimal() or not 2 <= float(count) <= MOST_FOLDS:
            raise InputError(
                worded(
                    "{option} is not valid. Give a number from 2 to {limit}, or loo.",
                    option=option(keyword, folds),
                    limit=MOST_FOLDS,
                )
            )
        return cls(
            rows=rows,
            count=int(count),
            seed=seed,
            count_keyword=keyword,
            # A row that is left out alone would be scored by the rest of its group.
            leaves_one_out=word == LEAVE_ONE_OUT and not has_detected_groups,
            has_detected_groups=has_detected_groups,
        )

    def __post_init__(self) -> None:
        roles = {"group": self.rows.groups, "fold": self.rows.folds, "time": self.rows.times}
        for role, codes in roles.items():
            if self.leaves_one_out and codes is not None:
                raise _conflict(self.count_keyword, role, worded("the folds"))
        if self.rows.folds is not None and self.rows.times is not None:
            raise _conflict("fold", "time", worded("the folds"))
        if self._do_folds_divide_groups and not self.has_detected_groups:
            raise InputError(
                worded(
                    "A group has rows in more than one fold, so it would be both learned and "
                    "judged. Keep each in one fold, or give only one of {group_option} and "
                    "{fold_option}.",
                    group_option=option("group"),
                    fold_option=option("fold"),
                )
            )

    @cached_property
    def _do_folds_divide_groups(self) -> bool:
        folds, groups = self.rows.folds, self.rows.groups
        if folds is None or groups is None:
            return False
        return len(np.unique(groups.astype(np.int64) * MOST_FOLDS + folds)) > len(np.unique(groups))

    def cross_validation(self, chosen: Ints, count: int | None = None) -> list[Split]:
        """Splits of some of the rows; none if they cannot be divided."""
        rows, count = self.rows.select(chosen), count or self.count
        if rows.times is not None:
            return self._forward(chosen, np.arange(1, count + 1) / (count + 1))
        if rows.folds is not None and np.ptp(rows.folds) and not self._do_folds_divide_groups:
            return _leave_out(chosen, rows.folds)
        *_, second_largest, largest = np.sort(np.bincount(rows.labels, minlength=2)).tolist()
        count = min(count, max(2, second_largest))  # Two classes in every fold, if the rows allow.
        if rows.groups is not None:
            folds = stratified_folds(rows.labels, rows.groups, count, self.seed)
            return _leave_out(chosen, folds) if folds.any() else []
        if largest < count:
            return []
        from sklearn.model_selection import StratifiedKFold

        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The least populated class")
            splitter = StratifiedKFold(count, shuffle=True, random_state=self.seed)
            pairs = list(splitter.split(chosen, rows.labels))
        return [Split(train=chosen[train], test=chosen[test]) for train, test in pairs]

    def for_tuning(self, chosen: Ints) -> list[Split]:
        if self.leaves_one_out and len(chosen) > 1:
            return [Split(train=chosen, test=chosen, leaves_one_out=True)]
        return self.cross_validation(chosen)

    def _forward(self, chosen: Ints, starts: Floats) -> list[Split]:
        """Each period is scored from the rows before it. `starts` are shares of the rows.

        Equal times stay together. A group's earlier rows are learned, as they are in use.
        """
        assert self.rows.times is not None
        times = self.rows.times[chosen]
        cuts = np.unique(np.sort(times)[(starts * len(chosen)).astype(int)])
        periods, splits = np.searchsorted(cuts, times, "right"), []
        for period in range(1, len(cuts) + 1):
            train, test = chosen[periods < period], chosen[periods == period]
            if len(train):
                splits.append(Split(train=train, test=test))
        return splits

    def _hold_out(self, every: Ints, share: float) -> list[Split]:
        if not 0 < share < 1:
            raise InputError(
                worded(
                    "{option} is not a share between 0 and 1. Give one such as 0.3.",
                    option=option("holdout", share),
                )
            )
        labels = self.rows.labels
        if self.rows.folds is not None:
            raise _conflict("holdout", "fold", worded("the rows to score"))
        if self.rows.times is not None:
            return self._forward(every, np.array([1 - share]))
        if self.rows.groups is not None:
            places = group_order(labels, self.rows.groups, self.seed)
            # A group is held out each time that the running share passes a whole number.
            held = np.floor((places + 1) * share + 0.5) > np.floor(places * share + 0.5)
            is_divided = held.any() and not held.all()
            return [Split(train=every[~held], test=every[held])] if is_divided else []
        from sklearn.model_selection import train_test_split

        divisible = every[np.bincount(labels)[labels] > 1]  # A class of one row only trains.
        try:
            _, test = train_test_split(
                divisible, test_size=share, stratify=labels[divisible], random_state=self.seed
            )
        except ValueError:
            return []
        return [Split(train=np.setdiff1d(every, test), test=np.sort(test))]

    def _inner_splits(self, outer: list[Split], split: Split) -> list[Split]:
        if self.rows.times is not None or len(outer) == 2 or self._do_folds_divide_groups:
            return self.cross_validation(split.train, _INNER_FOLDS)
        # The other outer folds serve as inner ones, so two outer folds share each training set.
        # They meet as in a round robin, so that the first inner splits are shared too.
        own, folds = outer.index(split), np.empty(len(self.rows), np.int8)
        opponents = [outer[(turn - own) % len(outer)] for turn in range(len(outer))]
        for place, other in enumerate(other for other in opponents if other != split):
            folds[other.test] = place % _INNER_FOLDS
        return _leave_out(split.train, folds[split.train])

    def _with_two_classes_to_learn(self, splits: list[Split]) -> list[Split]:
        """A model that has seen one class gives every row the same score, and is not judged."""
        usable = [split for split in splits if np.ptp(self.rows.labels[split.train])]
        if splits and not usable:
            if self.rows.times is None:
                raise InputError(
                    worded(
                        "The training rows have only one class, so there is nothing to learn. "
                        "Split the table so that both classes are in training."
                    )
                )
            raise InputError(
                worded(
                    "The training period has only one class, so there is nothing to learn. "
                    "Split the table so that both classes are in training."
                )
            )
        # Other folds stay whatever they hold, so that every row is judged.
        return splits if self.rows.times is None else usable

    def _nested(self, every: Ints) -> Plan:
        outer = final = self._with_two_classes_to_learn(self.cross_validation(every))
        if self.rows.folds is not None and self._do_folds_divide_groups:
            outer = _leave_out(every, self.rows.folds)  # The user's folds evaluate; groups tune.
        inner = [self._inner_splits(outer, split) for split in outer]
        if self.rows.times is not None:  # A past of one moment cannot be divided for tuning.
            outer, inner = list(compress(outer, inner)), list(filter(None, inner))
        scheme = "cross-validation" if self.rows.times is None else "time"
        if self.leaves_one_out:  # The folds remain, to choose each row's setting without that row.
            outer = [replace(split, train=every, leaves_one_out=True) for split in outer]
            scheme = LEAVE_ONE_OUT
        return Plan(
            scheme=scheme,
            outer=outer,
            inner=inner,
            final=final if self._do_folds_divide_groups else outer,
            training=every,
        )

    def _around(self, scheme: str, outer: list[Split], every: Ints) -> Plan:
        outer = self._with_two_classes_to_learn(outer)
        training = outer[0].train if outer else every
        final = self.for_tuning(training)
        return Plan(scheme=scheme, outer=outer, inner=[final], final=final, training=training)

    def _check(self, plan: Plan) -> None:
        detected = ""
        if self.has_detected_groups:
            detected = worded(
                " Related rows were grouped; if they are independent, give {option}.",
                option=option("split", "random"),
            )
        if not (plan.outer and plan.final and all(plan.inner)):
            units = worded("rows") if self.rows.groups is None else worded("groups")
            units = units if self.rows.times is None else worded("distinct times")
            pointer = worded(
                " For figures by region or site, give that as {option}.", option=option("by")
            )
            raise InputError(
                worded(
                    "There are too few {units} to both tune and evaluate ({rows:,} rows). "
                    "Add data, or split it another way.",
                    units=units,
                    rows=len(self.rows),
                )
                + ("" if self.rows.groups is None else detected or pointer)
            )
        if not any(np.ptp(self.rows.labels[split.test]) for split in plan.outer):
            raise InputError(
                worded(
                    "No fold holds rows of two classes to judge, so AUC and AP are undefined. "
                    "Use fewer or larger folds, or add rows."
                )
                + detected
            )

    def plan(self, holdout: float | None = None, is_test: Mask | None = None) -> Plan:
        every = np.arange(len(self.rows), dtype=np.int32)
        if is_test is not None and holdout is not None:
            raise _conflict("holdout", "test", worded("the rows to score"))
        if is_test is not None:
            plan = self._around("test", [Split(train=every[~is_test], test=every[is_test])], every)
        elif holdout is not None:
            plan = self._around("holdout", self._hold_out(every, holdout), every)
        else:
            plan = self._nested(every)
        self._check(plan)
        return plan
