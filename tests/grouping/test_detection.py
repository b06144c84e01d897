"""Which tables are grouped, and by what."""

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from kurves.api.arguments import with_roles
from kurves.grouping.agreement import LabelAgreement
from kurves.grouping.proposal import merge_groups
from kurves.grouping.tables import GroupOptions, group_training_rows
from kurves.tables import sources
from kurves.tables.dataset import Overrides, load

SEEDS = range(5)
WORDS = np.array(
    ["home", "fee", "late", "work", "time", "lost", "card", "order", "zone", "mail", "open", "bank"]
)


def detect_groups(source, target="y"):
    table, roles = with_roles(sources.read(source), target=target)
    data = load(table, roles, Overrides(), None)
    return group_training_rows(data, GroupOptions(is_random=False, excluded=[roles.target]))


def compute_intact_fraction(subjects, groups):
    """Return the fraction of rows whose subject lies in one group."""
    return (pd.Series(groups).groupby(subjects).transform("nunique") == 1).mean()


def number_visits(subjects, template):
    visits = subjects.groupby(subjects).cumcount()
    return [template.format(*pair) for pair in zip(subjects, visits, strict=True)]


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("name", "encode", "reason"),
    [
        ("patient_id", lambda subjects: subjects + 1000, "identifier"),
        ("患者", lambda subjects: subjects, "identifier"),
        ("who", lambda subjects: "P" + subjects.astype(str), "subject"),
        ("who", lambda subjects: subjects + 1, "subject"),
        ("who", lambda subjects: subjects * 7919 % 100_003 + 10**6, "subject"),
        ("file", lambda subjects: number_visits(subjects, "S{:02}_{}"), "prefix"),
        ("file", lambda subjects: number_visits(subjects, "scans/S{}-v{}.png"), "prefix"),
        ("file", lambda subjects: number_visits(subjects, "S{}T{}"), "prefix"),
    ],
)
def test_subject_column_forms_the_groups_and_is_no_feature(
    make_subjects, seed, name, encode, reason
):
    table, subjects = make_subjects(seed)
    grouped = detect_groups(table.assign(**{name: encode(subjects)}))
    assert [(each.reason, each.column) for each in grouped.grouping.applied] == [(reason, name)]
    assert grouped.grouping.group_count == 80
    assert compute_intact_fraction(subjects, grouped.grouping.groups) == 1
    assert name not in grouped.data.schema.names


def test_measurement_that_identifies_subjects_stays_a_feature(make_subjects):
    table, subjects = make_subjects()
    grouped = detect_groups(
        table.assign(age=np.random.default_rng(1).uniform(20, 80, 80)[subjects])
    )
    assert grouped.grouping.column == "age"
    assert "age" in grouped.data.schema.names


@pytest.mark.parametrize("placeholder", [None, 0, "unknown"])
def test_missing_identifiers_relate_no_rows(make_subjects, placeholder):
    table, subjects = make_subjects()
    identifiers = (subjects + 1).astype(object).where(subjects >= 30, placeholder)
    grouping = detect_groups(table.assign(id=identifiers)).grouping
    assert grouping.applied[0].group_count == 50 + 30 * 6


def test_hospital_identifier_does_not_replace_the_patients(make_subjects):
    table, subjects = make_subjects(count=200)
    grouping = detect_groups(table.assign(hospital_id=subjects % 25, patient_id=subjects)).grouping
    assert (grouping.column, grouping.group_count) == ("patient_id", 200)


def build_texts(table, subjects, generator):
    sentences = [" ".join(generator.choice(WORDS, 8)) for _ in range(80)]
    return table[["y"]].assign(
        text=[f"{sentences[i]} ref {generator.integers(9999)}" for i in subjects]
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("options", "transform"),
    [
        ({"noise": 0}, None),
        ({"noise": 0.03}, None),
        ({"noise": 0.1}, None),
        ({"noise": 0.03, "size": 30, "count": 30}, None),
        ({"noise": 0.03}, lambda t, s, g: t.assign(city="c" + (s * 7 % 30).astype(str))),
        ({"noise": 0, "column_count": 10}, lambda t, s, g: (2 * t).round().assign(z=g.random(480))),
        (
            {"noise": 0.3, "column_count": 64},
            lambda t, s, g: t[["y"]].assign(v=list(t.to_numpy()[:, :-1])),
        ),
        ({}, build_texts),
    ],
    ids=["exact", "near", "less near", "many", "category", "but one column", "vectors", "text"],
)
def test_duplicates_are_grouped_and_no_feature_is_lost(make_subjects, seed, options, transform):
    table, subjects = make_subjects(seed, **options)
    grouped = detect_groups(
        transform(table, subjects, np.random.default_rng(seed)) if transform else table
    )
    assert grouped.grouping.applied[0].reason == "duplicates"
    assert compute_intact_fraction(subjects, grouped.grouping.groups) >= 0.95
    assert grouped.grouping.group_count >= 0.75 * subjects.nunique()
    assert grouped.data.schema.names == grouped.ungrouped.schema.names


def test_copies_of_the_rare_class_are_grouped(make_subjects):
    table, _ = make_subjects(count=500, size=1)
    table["y"] = table.index < 50
    copies = table[table.y].sample(400, replace=True, random_state=0)
    assert detect_groups(pd.concat([table, copies])).grouping.group_count == 500


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(("count", "size"), [(160, 3), (80, 6), (30, 30)])
def test_blocks_are_cut_between_recordings(make_subjects, seed, count, size):
    table, subjects = make_subjects(seed, count, size, is_shuffled=False)
    grouping = detect_groups(table).grouping
    assert grouping.applied[0].reason == "blocks"
    assert grouping.group_count >= 10
    assert compute_intact_fraction(subjects, grouping.groups) >= 0.8


def build_independent_table(kind, seed):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(600, 5))
    y = X[:, 0] + X[:, 1] + generator.normal(size=600) > 0
    table = pd.DataFrame(X).add_prefix("x").assign(y=y)
    blobs = datasets.make_blobs(600, 8, centers=50, cluster_std=0.2, random_state=seed)
    return {
        "two levels": table > 0,
        "rounded": table.round(),
        "one column": table[["x0", "y"]],
        "integer feature": table.assign(x0=(30 * table.x0).round()),
        "state": table.assign(
            state=[f"state {i % 6}{int(label)}" for i, label in enumerate(X[:, 0] > 0)]
        ),
        "strong state": table.assign(
            state=[
                f"{WORDS[i % 12]} {'east' if (x > 0) else 'west'}" for i, x in enumerate(X[:, 0])
            ]
        ),
        "random prefix": table.assign(id=[f"{generator.integers(400)}-K{i}" for i in range(600)]),
        "school subject": table.assign(subject=generator.choice(WORDS, 600)),
        "concatenated": pd.concat([table[:300], table[300:].reset_index(drop=True)]),
        "sorted by label": table.sort_values("y"),
        "sorted by label and feature": table[["x0", "x1", "y"]].sort_values(["y", "x0"]),
        "sorted by related features": table.assign(x2=table.x0 + X[:, 2] / 3).sort_values("x0"),
        "one cluster for each class": pd.DataFrame(blobs[0]).assign(y=blobs[1]),
    }[kind]


@pytest.mark.parametrize(
    "kind",
    [
        "two levels",
        "rounded",
        "one column",
        "integer feature",
        "state",
        "strong state",
        "random prefix",
        "school subject",
        "concatenated",
        "sorted by label",
        "sorted by label and feature",
        "sorted by related features",
        "one cluster for each class",
    ],
)
def test_independent_rows_are_not_grouped(kind):
    for seed in SEEDS:
        grouping = detect_groups(build_independent_table(kind, seed)).grouping
        assert grouping.applied + grouping.unapplied == []


def test_column_order_does_not_change_the_groups(make_subjects):
    table, _ = make_subjects(noise=0.15)
    first, second = (detect_groups(each).grouping.groups for each in (table, table.iloc[:, ::-1]))
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("max_step", [5, 100])
def test_record_number_with_gaps_is_a_counter(make_subjects, max_step):
    table = make_subjects(count=480, size=1)[0].sort_values("y")
    record = np.random.default_rng(0).integers(1, max_step, 480).cumsum()
    assert "record" not in detect_groups(table.assign(record=record)).data.schema.names
    income = np.sort(np.random.default_rng(0).integers(1, 480 * 5, 480))
    assert "income" in detect_groups(table.assign(income=income)).data.schema.names


@pytest.mark.parametrize("seed", SEEDS)
def test_kappa_matches_a_count_of_pairs(seed):
    codes, labels = np.random.default_rng(seed).integers([[12], [3]], size=(2, 40))
    is_pair = (codes[:, None] == codes) & ~np.eye(40, dtype=bool)
    is_related = is_pair.any(axis=1)
    matches = (is_pair & (labels[:, None] == labels)).sum(axis=1)[is_related]
    observed = np.mean(matches / is_pair.sum(axis=1)[is_related])
    expected = np.mean(np.bincount(labels)[labels[is_related]] / 40)
    assert LabelAgreement(codes, labels).kappa == pytest.approx(
        (observed - expected) / (1 - expected)
    )


def test_merge_groups_links_rows_through_both_partitions():
    merged = merge_groups(np.array([0, 0, 1, 1, 2, 3]), np.array([0, 1, 1, 2, 3, 4]))
    assert merged.tolist() == [0, 0, 0, 0, 1, 2]


def test_at_most_three_suite_tables_are_grouped(data):
    paths = sorted((data / "suite").glob("*.parquet"))
    assert len(paths) == 22
    assert sum(bool(detect_groups(path, "target").grouping.applied) for path in paths) <= 3


@pytest.mark.parametrize("seed", SEEDS)
def test_sparse_integer_subjects_are_preferred_to_near_duplicates(make_subjects, seed):
    table, subjects = make_subjects(seed, noise=0.2)
    grouped = detect_groups(table.assign(kuerzel=subjects * 7919 % 9001 + 100_000))
    assert grouped.grouping.column == "kuerzel" and "kuerzel" not in grouped.data.schema.names
    assert grouped.grouping.group_count == 80


def test_integer_feature_of_exact_copies_stays_a_feature(make_subjects):
    table, subjects = make_subjects(noise=0)
    grouped = detect_groups(table.assign(income=subjects * 7919 % 9001 + 100_000))
    assert grouped.grouping.column is None and "income" in grouped.data.schema.names
