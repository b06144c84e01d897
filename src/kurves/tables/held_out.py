"""Add a test table's rows to a dataset, once it is clear that training has not seen them."""

from dataclasses import replace

import numpy as np

from kurves.arrays import Array, Ints, Mask
from kurves.errors import InputError, listing, option, worded
from kurves.kernels.repeats import match_rows
from kurves.tables.cells import as_text
from kurves.tables.dataset import Dataset
from kurves.tables.drift import Tally
from kurves.tables.features import Features
from kurves.tables.roles import Roles, read_groups, read_times
from kurves.tables.table import Table
from kurves.tables.target import Target, align, read_target, require_two_classes, without_strays


def later_labels(test: Table, name: str, training: Target, against_the_rest: str | None) -> Ints:
    """As codes of the training classes or, where one was set against the rest, of those two."""
    target = read_target(test, name, are_classes=True)
    known_strays = [place for place, label in enumerate(target.classes) if label in training.strays]
    target = without_strays(test, name, target, known_strays)
    require_two_classes(target, test.where(name))
    aligned = replace(training, codes=align(target, training, test.where(name)))
    if against_the_rest is None:
        return aligned.codes
    positive = training.classes.index(against_the_rest)
    return aligned.against_the_rest(positive)[0].codes


def _refuse_training_rows(data: Dataset, test: Table, features: Features, labels: Ints) -> None:
    """The same rows in any order, whatever the file is called."""
    if len(labels) != len(data.labels):
        return
    both = np.vstack([data.features.keys(), features.keys()])
    first, _ = match_rows(np.nan_to_num(both, nan=np.inf), np.concatenate([data.labels, labels]))
    in_training, in_test = np.sort(first.reshape(2, -1))
    if np.array_equal(in_training, in_test):
        raise InputError(
            worded(
                "{source} holds the very rows that the model learns from, so it cannot test it. "
                "Give other rows, or leave {option} out to cross-validate.",
                source=test.source,
                option=option("test"),
            )
        )


def _refuse_earlier_rows(data: Dataset, roles: Roles, test: Table, labelled: Mask) -> None:
    name = roles.time and test.named(roles.time)
    if not name or roles.time is None or data.rows.times is None:
        return
    _, as_in_training = read_times(data.tables[0], roles.time)
    earlier = labelled & (as_in_training.read(test, name) < data.rows.times.max())
    if earlier.any():
        row = int(earlier.argmax())
        raise InputError(
            worded(
                "{where}: {cell!r} is before the last training row, so the model would learn from "
                "its future. Test on later rows only, or leave {option} out.",
                where=test.where(name, row),
                cell=as_text(test[name][row].as_py()),
                option=option("time"),
            )
        )


def _groups(data: Dataset, roles: Roles, test: Table, labelled: Mask) -> Ints | None:
    """Codes for the rows of both tables. Without the column, each test row is its own group."""
    training = data.rows.groups
    if training is None:
        return None
    codes: Ints = np.arange(labelled.sum())
    if name := roles.group and test.named(roles.group):
        codes, names = read_groups(test, name, labelled)
        shared = sorted(set(names) & set(data.rows.group_names))
        if roles.time is not None:  # A group's earlier rows are learned, as they are in use.
            known = {name: code for code, name in enumerate(data.rows.group_names)}
            by_name = [known.get(name, len(known) + code) for code, name in enumerate(names)]
            return np.concatenate([training, np.array(by_name)[codes]])
        if shared:
            raise InputError(
                worded(
                    "{where}: the groups {groups} are in training too, so they would be both "
                    "learned and judged. Keep each group in one table.",
                    where=test.where(name),
                    groups=listing(shared, 5),
                )
            )
    return np.concatenate([training, training.max() + 1 + codes])


def with_test(data: Dataset, roles: Roles, test: Table) -> Dataset:
    test = data.schema.read(test)
    against_the_rest = data.target.classes[1] if data.is_against_the_rest else None
    labels = later_labels(test, test.find(roles.target), data.written_target, against_the_rest)
    labelled = labels >= 0
    tally = Tally(data.schema)
    features, drifts = tally.read(test), tally.drifts()
    labels, features = labels[labelled], features[labelled]
    _refuse_training_rows(data, test, features, labels)
    _refuse_earlier_rows(data, roles, test, labelled)

    def padded(values: Array | None) -> Array | None:
        """Folds and times divide only the training rows."""
        return None if values is None else np.pad(values, (0, len(labels)))

    rows = replace(
        data.rows,
        labels=np.concatenate([data.labels, labels]),
        numbers=np.concatenate([data.row_numbers, np.flatnonzero(labelled)]),
        groups=_groups(data, roles, test, labelled),
        folds=padded(data.rows.folds),
        times=padded(data.rows.times),
    )
    return replace(
        data,
        tables=[*data.tables, test],
        rows=rows,
        features=Features.join([data.features, features]),
        is_test=np.arange(len(rows)) >= len(data.rows),
        drifts=drifts,
    )
