"""Gather requests for scores into as few fits and searches as can answer them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from kurves.arrays import Ints, Matrix
from kurves.estimators.goals import BySetting
from kurves.estimators.grid import Setting
from kurves.estimators.splits import Split
from kurves.problem import Problem

Request = tuple[Split, Sequence[Setting]]
SearchKey = tuple[str, float, str]  # A scaling, p and metric.


@dataclass
class SharedSearch:
    """What one search answers. Dicts serve as sets that keep their order."""

    key: SearchKey
    voters: int  # The most rows that can vote. An inner training set can be smaller than a k.
    splits: dict[Split, None] = field(default_factory=dict)
    settings: dict[Setting, None] = field(default_factory=dict)

    @property
    def example(self) -> Setting:
        return next(iter(self.settings))

    @property
    def scored(self) -> Ints:
        return np.concatenate([split.test for split in self.splits])

    @property
    def ks(self) -> list[int]:
        return sorted({min(setting.k, self.voters) for setting in self.settings})

    @property
    def weights(self) -> list[str]:
        return sorted({setting.weights for setting in self.settings})

    def scores(self, shares: Matrix, problem: Problem) -> Iterator[tuple[Split, BySetting]]:
        """Each split's part of the search's votes, for each setting."""
        ks, weights, classes = self.ks, self.weights, len(problem.classes)
        votes = [
            weights.index(setting.weights) * len(ks) + ks.index(min(setting.k, self.voters))
            for setting in self.settings
        ]
        start = 0
        for split in self.splits:
            own, start = shares[start : start + len(split.test)], start + len(split.test)
            if isinstance(own, np.ndarray):
                by_vote = problem.scores(own.reshape(len(own), -1, classes)).swapaxes(0, 1)
                yield split, np.ascontiguousarray(by_vote[votes])
            else:
                yield split, [own[:, vote * classes : (vote + 1) * classes] for vote in votes]


@dataclass
class Fit:
    """Work that shares training rows."""

    train: Ints
    leaves_one_out: bool
    searches: dict[SearchKey, SharedSearch] = field(default_factory=dict)

    @property
    def queries(self) -> int:
        return sum(len(split.test) for search in self.searches.values() for split in search.splits)

    @property
    def scalings(self) -> list[str]:
        return list(dict.fromkeys(scaling for scaling, _, _ in self.searches))

    def searches_under(self, scaling: str) -> list[SharedSearch]:
        return [search for search in self.searches.values() if search.example.scaling == scaling]


def gather_fits(requests: Sequence[Request]) -> list[Fit]:
    fits: dict[bytes, Fit] = {}
    for split, settings in requests:
        for setting in settings:
            fit = fits.setdefault(split.train_key, Fit(split.train, split.leaves_one_out))
            key = setting.scaling, setting.p, setting.metric
            if key not in fit.searches:
                fit.searches[key] = SharedSearch(
                    key, voters=len(split.train) - split.leaves_one_out
                )
            fit.searches[key].splits[split] = fit.searches[key].settings[setting] = None
    return list(fits.values())
