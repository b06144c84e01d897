"""Score settings on splits. One search serves every k and every weighting."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from kurves import progress, threads
from kurves.arrays import Array, Floats, Ints, Matrix
from kurves.estimators import leaving_one_out
from kurves.estimators.fits import Fit, Request, SharedSearch, gather_fits
from kurves.estimators.goals import BySetting, Goal, by_setting, measure
from kurves.estimators.grid import Setting
from kurves.estimators.predictor import Predictor, for_the_search
from kurves.estimators.splits import Split, digest
from kurves.estimators.sweep import Sweep
from kurves.matrices import stacked
from kurves.problem import FEW_CLASSES, Problem
from kurves.scaling.balance import fit_spaces
from kurves.scaling.space import Space
from kurves.search.directions import own_queries
from kurves.search.local import Search, index_of, search_here
from kurves.tables.features import Features

_MOST_KEPT_SCORES = 1 << 25  # 256 MB.
_SMALL_TABLE_CELLS = 1 << 23  # Below this, whole fits run in parallel; above, each search does.

Votes = Iterator[tuple[SharedSearch, Matrix]]
Receiver = Callable[[Split, Sequence[Setting], BySetting], None]


class Contest(NamedTuple):
    splits: list[Split]
    settings: list[Setting]


@dataclass(kw_only=True)
class Tuner:
    """Scores have the shape that `problem` gives them."""

    features: Features
    levels: Ints
    labels: Ints
    problem: Problem
    seed: int
    goal: Goal = Goal.AP
    search: Search = search_here
    _spaces: dict[bytes, dict[str, Space]] = field(default_factory=dict)
    _scores: dict[tuple[Split, Setting], Matrix] = field(default_factory=dict)
    _measures: dict[tuple[Split, Setting], Floats] = field(default_factory=dict)

    def sweep(
        self, contests: Sequence[Contest], keep_scores: bool = True, stage: str = "tuning"
    ) -> list[Sweep]:
        """One sweep for each contest. Scores are kept for `scores`, if they are few.

        Under leave-one-out, or where most of a contest's splits score rows of one class only, its
        scores are pooled and judged together.
        """
        requests = [
            (split, [setting for setting in settings if (split, setting) not in self._measures])
            for splits, settings in contests
            for split in splits
        ]
        count = sum(len(split.test) * len(settings) for split, settings in requests)
        keep_scores &= count * min(self.problem.scores_per_row, FEW_CLASSES) <= _MOST_KEPT_SCORES
        to_pool = {
            split for splits, _ in contests if self._needs_pooling(splits) for split in splits
        }

        def receive(split: Split, received: Sequence[Setting], scores: BySetting) -> None:
            each = self.measure(split.test, scores).swapaxes(0, 1)
            self._measures.update(zip(((split, one) for one in received), each, strict=True))
            if keep_scores or split in to_pool:
                self._keep(split, received, scores)

        self._run(stage, requests, receive)
        return [Sweep(settings, self._by_class(splits, settings)) for splits, settings in contests]

    def _by_class(self, splits: list[Split], settings: list[Setting]) -> Floats:
        if not self._needs_pooling(splits):
            found = [[self._measures[split, setting] for setting in settings] for split in splits]
            return np.ascontiguousarray(np.swapaxes(found, 1, 2))
        scored = np.concatenate([split.test for split in splits])
        scores = [stacked([self.scores(split, one) for split in splits]) for one in settings]
        return self.measure(scored, by_setting(scores))[None]

    def _needs_pooling(self, splits: list[Split]) -> bool:
        if splits[0].leaves_one_out:
            return len(splits) > 1
        return sum(not np.ptp(self.labels[split.test]) for split in splits) > len(splits) / 2

    def prefetch(self, requests: Sequence[Request]) -> None:
        """Compute together whatever `scores` will be asked for and does not have yet."""
        missing = [
            (split, [setting for setting in settings if (split, setting) not in self._scores])
            for split, settings in requests
        ]
        self._run("scoring", missing, self._keep)

    def scores(self, split: Split, setting: Setting) -> Matrix:
        self.prefetch([(split, [setting])])
        return self._scores[split, setting]

    def spaces(self, train: Ints, names: Collection[str]) -> dict[str, Space]:
        """Fitted on these rows, once."""
        fitted = self._spaces.setdefault(digest(train), {})
        if missing := [name for name in names if name not in fitted]:
            fitted |= self._fit_spaces(train, missing)
        return {name: fitted[name] for name in names}

    def _fit_spaces(self, train: Ints, names: Collection[str]) -> dict[str, Space]:
        return fit_spaces(names, self.features[train], self.labels[train], self.levels, self.seed)

    def predictor(self, train: Ints, setting: Setting, classes: Array) -> Predictor:
        space = self.spaces(train, [setting.scaling])[setting.scaling]
        rows = for_the_search(space.transform(self.features[train]), setting, are_queries=False)
        index = index_of(rows, self.labels[train], setting.p, setting.is_cosine, setting.k)
        return Predictor(
            space=space, index=index, setting=setting, problem=self.problem, classes=classes
        )

    def without_scores(self) -> "Tuner":
        """A copy to keep. It holds no cluster either."""
        return replace(self, search=search_here, _scores={}, _measures={})

    def with_features(self, features: Features, levels: Ints) -> "Tuner":
        """Return a tuner for other features of the same rows, with nothing cached."""
        return replace(self, features=features, levels=levels, _spaces={}, _scores={}, _measures={})

    def measure(self, rows: Ints, scores: BySetting) -> Floats:
        """As [judged class, setting, goal], from the rows' scores under each setting."""
        return measure(self.problem, self.labels[rows], scores, self.goal)

    def _keep(self, split: Split, settings: Sequence[Setting], scores: BySetting) -> None:
        self._scores.update(zip(((split, setting) for setting in settings), scores, strict=True))

    def _run(self, stage: str, requests: Sequence[Request], receive: Receiver) -> None:
        fits = gather_fits(requests)
        if not fits:
            return
        progress.current().stage(stage, sum(fit.queries for fit in fits))

        def run_fit(fit: Fit) -> None:
            votes = self._leave_one_out(fit) if fit.leaves_one_out else self._votes(fit)
            for search, shares in votes:
                for split, scores in search.scores(shares, self.problem):
                    receive(split, list(search.settings), scores)

        is_small = self.features.size <= _SMALL_TABLE_CELLS
        fits.sort(key=lambda fit: fit.leaves_one_out)  # Such a fit divides its own work.
        plain, in_parallel, jobs = sum(not fit.leaves_one_out for fit in fits), 0, None
        if self.search is not search_here:  # These threads mostly wait for the cluster.
            in_parallel, jobs = plain, 2 * threads.count() if is_small else 2
        elif is_small:  # The last few would leave threads idle, so their searches are divided.
            in_parallel = plain - plain % threads.count()
        with threads.limit(jobs):
            threads.run(run_fit, fits[:in_parallel])
        for fit in fits[in_parallel:]:
            run_fit(fit)

    def _votes(self, fit: Fit, is_for_one_row: bool = False) -> Votes:
        """A fit for one row is not worth keeping, nor sending to a cluster."""
        spaces = (self._fit_spaces if is_for_one_row else self.spaces)(fit.train, fit.scalings)
        search = search_here if is_for_one_row else self.search
        labels, classes = self.labels[fit.train], len(self.problem.classes)
        for name, space in spaces.items():
            coordinates = space.transform(self.features[fit.train])
            for shared in fit.searches_under(name):
                setting, queries = shared.example, space.transform(self.features[shared.scored])
                rows = for_the_search(coordinates, setting, are_queries=False)
                queries = for_the_search(queries, setting, are_queries=True)
                vote = shared.ks, shared.weights, classes
                yield shared, search(rows, labels, queries, setting.p, *vote, setting.is_cosine)

    def _leave_one_out(self, fit: Fit) -> Votes:
        """From one search if the scaling learns nothing, and otherwise from a fit for each row."""
        refitted = []
        for shared in fit.searches.values():
            if not leaving_one_out.takes_one_search(shared.example, self.features, self.levels):
                refitted.append(shared)
                continue
            index = self.predictor(fit.train, max(shared.settings), np.empty(0)).index
            queries = own_queries(index.rows(), index.cosine)
            vote = shared.ks, shared.weights, len(self.problem.classes)
            shares = index.shares(queries, *vote, own_indices=np.arange(index.size))
            yield shared, shares[np.searchsorted(fit.train, shared.scored)]
        if not refitted:
            return
        scored = np.unique(np.concatenate([shared.scored for shared in refitted]))
        whole = next(iter(refitted[0].splits))

        def of_row(row: int) -> dict[object, Matrix]:
            split = whole.of_row(row)
            [alone] = gather_fits([(split, list(shared.settings)) for shared in refitted])
            return {one.key: shares for one, shares in self._votes(alone, is_for_one_row=True)}

        by_row = threads.run(of_row, scored.tolist())
        for shared in refitted:
            shares = stacked([votes[shared.key] for votes in by_row])
            yield shared, shares[np.searchsorted(scored, shared.scored)]
