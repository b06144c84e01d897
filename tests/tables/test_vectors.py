"""Vectors in every form that they come in."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import reference
from scipy import sparse
from sklearn.datasets import dump_svmlight_file, load_breast_cancer, make_classification

import kurves
from kurves import InputError
from kurves.tables.embeddings import is_an_embedding

X, Y = reference.embeddings(rows=160, columns=64, classes=4)
X = X.round(3)
COUNTS = sparse.csr_array(np.where(X > 2.2, X, 0))
COSINE = {"k": 5, "weights": "distance", "metric": "cosine"}


def figures(result, features=1):
    found = result.to_dict()
    assert len(found["features"]) == features
    return found["models"]["knn"]["brier"], found["models"]["knn"]["accuracy"]


def saved(path, write):
    write(path)
    return path


def npz(path, **arrays):
    with path.open("wb") as file:
        np.savez(file, **arrays)


def npy(path, array):
    with path.open("wb") as file:
        np.save(file, array)


FRAME = pd.DataFrame({"v": list(X), "y": Y})
NUMBERED = pd.DataFrame(X).add_prefix("e_").assign(y=Y)
FORMS = {
    "pandas": lambda _: FRAME,
    "polars": lambda _: pl.DataFrame({"v": X, "y": Y}),
    "arrow": lambda _: pa.table({"v": X.tolist(), "y": Y}),
    "dict": lambda _: {"v": X, "y": Y},
    "dict of lists": lambda _: {"v": X.tolist(), "y": Y},
    "parquet": lambda path: saved(path, FRAME.to_parquet),
    "json lines": lambda path: saved(
        path, lambda p: FRAME.to_json(p, orient="records", lines=True)
    ),
    "csv as NumPy prints": lambda path: saved(path, lambda p: FRAME.to_csv(p, index=False)),
    "csv of lists": lambda path: saved(
        path, lambda p: FRAME.assign(v=X.tolist()).to_csv(p, sep=";")
    ),
    "numbered columns": lambda path: saved(path, lambda p: NUMBERED.to_csv(p, index=False)),
    "shuffled columns": lambda _: NUMBERED.sample(frac=1, axis=1, random_state=0),
    "npz": lambda path: saved(path, lambda p: npz(p, X=X, y=Y, names=np.array(list("abcd")))),
    "images": lambda path: saved(path, lambda p: npz(p, X=X.reshape(-1, 8, 8).astype(">f8"), y=Y)),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_arrays_result(form, tmp_path):
    found = kurves.baseline(FORMS[form](tmp_path / "t"), target="y", **COSINE)
    assert figures(found) == figures(kurves.baseline(X, Y, **COSINE))


def test_an_npy_file_is_its_array(tmp_path):
    npy(tmp_path / "t", np.column_stack([X, Y]))
    found = kurves.baseline(tmp_path / "t", target=-1, **COSINE)
    assert figures(found) == figures(kurves.baseline(X, Y, **COSINE))


@pytest.mark.parametrize("zero_based", [False, True])
def test_sparse_forms_agree(tmp_path, zero_based):
    expected = figures(kurves.baseline({"v": COUNTS.toarray(), "y": Y}, target="y", **COSINE))
    dump_svmlight_file(sparse.csr_matrix(COUNTS), Y, str(tmp_path / "t"), zero_based=zero_based)
    sparse.save_npz(tmp_path / "t.npz", sparse.coo_matrix(COUNTS))
    for result in (
        kurves.baseline(COUNTS, Y, **COSINE),
        kurves.baseline(tmp_path / "t", target="label", **COSINE),
        kurves.baseline(tmp_path / "t.npz", Y, **COSINE),
    ):
        assert figures(result) == pytest.approx(expected)


def test_a_second_libsvm_file_may_be_narrower_or_wider(tmp_path):
    dump_svmlight_file(sparse.csr_matrix(COUNTS), Y, str(tmp_path / "t"), zero_based=False)
    result = kurves.baseline(tmp_path / "t", target="label", **COSINE)
    (tmp_path / "narrow").write_text("0 3:1 5:2\n")
    (tmp_path / "wide").write_text("0 3:1 5:2 900:4\n")
    row = np.zeros((1, 64))
    row[0, [2, 4]] = 1, 2
    expected = result.model.predict_proba(sparse.csr_array(row))
    for source in (tmp_path / "narrow", tmp_path / "wide", row):
        np.testing.assert_array_equal(result.model.predict_proba(source), expected)


def test_a_model_of_one_vector_takes_a_bare_matrix(tmp_path):
    model = kurves.baseline(FRAME, target="y", **COSINE).model
    npy(tmp_path / "new", X[:9])
    for source in (X[:9], tmp_path / "new", sparse.csr_array(X[:9])):
        np.testing.assert_array_equal(model.predict_proba(source), model.predict_proba(FRAME[:9]))


def test_tables_are_not_taken_for_embeddings(tmp_path):
    cancer, labels = load_breast_cancer(return_X_y=True)
    padded = make_classification(600, 100, n_informative=8, random_state=0)[0]
    assert is_an_embedding(X, 4) and is_an_embedding(padded, classes=50)
    assert is_an_embedding(padded / np.linalg.norm(padded, axis=1)[:, None], 2)
    for table in (padded, X.round(), X * np.geomspace(1, 100, 64), X[:, :30]):
        assert not is_an_embedding(table, 4)
    npz(tmp_path / "t", X=cancer, y=labels)
    for source in (
        kurves.baseline(tmp_path / "t", target="y", k=5),
        kurves.baseline(sparse.csr_array(cancer), labels, k=5),
    ):
        assert len(source.to_dict()["features"]) == 30


def test_a_named_scaling_keeps_the_columns_apart(quick):
    assert figures(kurves.baseline(X, Y, **quick), features=64) == pytest.approx(
        figures(kurves.baseline(FRAME, target="y", **quick))
    )


def with_cell(cell):
    return pa.table({"v": [*X[:6].tolist(), cell, *X[7:].tolist()], "y": Y})


@pytest.mark.parametrize("cell", [None, [], [np.nan] * 64])
def test_a_missing_vector_is_a_gap(cell):
    [column, _] = kurves.baseline(with_cell(cell), target="y").to_dict()["columns"]
    assert (column["kind"], column["gaps"]) == ("vector", 1)


@pytest.mark.parametrize(
    ("table", "words"),
    [
        (with_cell([1.0] * 63), "data row 7: the vector has 63 numbers"),
        (with_cell([np.nan] + [1.0] * 63), "data row 7: the vector holds nan"),
        (with_cell([np.inf] * 64), "data row 7: the vector holds inf"),
        (
            {"v": [*map(json.dumps, X[1:].tolist()), "[1, 2, ..."], "y": Y},
            "data row 160: .* is not a list",
        ),
        ({"v": COUNTS * np.inf, "y": Y}, "the vector holds inf"),
    ],
)
def test_a_bad_vector_is_named(table, words):
    with pytest.raises(InputError, match=words):
        kurves.baseline(table, target="y")


def test_later_vectors_must_be_as_long_and_be_there():
    model = kurves.baseline(FRAME, target="y", **COSINE).model
    with pytest.raises(InputError, match="has 63 numbers, but those of training have 64"):
        model.predict(X[:, 1:])
    with pytest.raises(InputError, match="is empty in 100%"):
        model.predict({"v": [None] * 30})


class Trap:
    def __reduce__(self):
        return pytest.fail, ("It was unpickled.",)


def test_nothing_is_unpickled_and_damage_is_explained(tmp_path):
    npy(tmp_path / "a", np.array([Trap()] * 20))
    npz(tmp_path / "b", X=X, y=np.array([Trap()] * 160))
    npy(tmp_path / "c", X)
    (tmp_path / "c").write_bytes((tmp_path / "c").read_bytes()[:999])
    npz(tmp_path / "d", format="csc", shape=(2, 2), data=[1.0], indices=[99], indptr=[0, 1, 1])
    for name in "abcd":
        with pytest.raises(InputError, match="never unpickles"):
            kurves.baseline(tmp_path / name, target=-1)


def test_scored_rows_leave_out_only_the_vectors_that_were_used(command):
    pq.write_table(pa.table({"v": X.tolist(), "tags": [[1, 2]] * 160, "y": Y}), "t.parquet")
    command("knn", "t.parquet", "--target", "y", "--drop", "tags", "--k", 5, "--save", "m.kurves")
    assert command("predict", "m.kurves", "t.parquet", "--explain", 3).exit_code == 0
    scored = pd.read_csv("kurves-scored/scored.csv")
    assert list(scored)[:4] == ["tags", "y", "score", "decision"] and scored.tags[0] == "[1, 2]"


def test_vectors_of_two_models_are_not_taken_for_text():
    mixed = [row[: 32 if place % 3 else 64] for place, row in enumerate(X)]
    with pytest.raises(InputError, match="data row 1: the vector has 64 numbers"):
        kurves.baseline(pd.DataFrame({"v": mixed, "y": Y}), target="y")


def test_a_row_of_nan_is_a_gap_and_is_mentioned():
    result = kurves.baseline(np.where(np.arange(160)[:, None] == 3, np.nan, X), Y, **COSINE)
    assert figures(result) == figures(kurves.baseline(with_gap_at(3), Y, **COSINE))
    assert "is empty in 1 of the rows" in " ".join(str(result).split())


def with_gap_at(row):
    return pd.Series([None if place == row else cells for place, cells in enumerate(X)])


def test_labels_may_have_their_own_file(tmp_path):
    np.save(tmp_path / "X.npy", X)
    np.save(tmp_path / "y.npy", Y)
    found = kurves.baseline(tmp_path / "X.npy", target=str(tmp_path / "y.npy"), **COSINE)
    assert figures(found) == figures(kurves.baseline(X, Y, **COSINE))


def test_vectors_of_another_model_and_new_gaps_are_drift():
    rows, y = reference.embeddings(rows=600, columns=64, classes=4, noise=0.7)
    model = kurves.baseline({"v": rows[:400]}, y[:400], k=5, scaling="combined").model
    model.predict(rows[400:])  # A warning would fail the test.
    with pytest.warns(kurves.DriftWarning, match="same model made them"):
        model.predict(rows[400:, ::-1])
    with pytest.warns(kurves.DriftWarning, match="empty in 1.0%"):
        model.predict(rows[400:] * (np.arange(200) > 1)[:, None])
