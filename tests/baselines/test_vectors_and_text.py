import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import reference
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import kurves
from kurves import KNNClassifierCV

FOLDS = StratifiedKFold(5, shuffle=True, random_state=42)
X, Y = reference.embeddings(rows=240, columns=70, classes=2, noise=5)
COUNTS = sparse.csr_array(np.where(X > 7, X, 0))
TEXTS, _ = reference.reviews(240)
NOISE = np.random.default_rng(1).normal(size=(240, 20))
TABLES = {
    "dense": {"v": X},
    "sparse": {"v": COUNTS},
    "text": {"t": TEXTS},
    "mixed": {
        "t": TEXTS,
        "v": X,
        "s": COUNTS,
        "place": NOISE[:, :2],
        "x": X[:, 0],
        "c": list("abc") * 80,
    },
}


def run(name, rows=slice(None), **options):
    table = {
        key: (np.array(cells) if isinstance(cells, list) else cells)[rows]
        for key, cells in TABLES[name].items()
    }
    return table, kurves.baseline(table, Y[rows], text="t" if "t" in table else None, **options)


def scores(result):
    return result._run.evidence.models[0].values


def auc(result):
    return result.to_dict()["models"]["knn"]["auc"]["value"]


@pytest.mark.parametrize("rows", [X, COUNTS], ids=["dense", "sparse"])
@pytest.mark.parametrize(
    ("scaling", "metric"), [("none", "cosine"), ("none", "manhattan"), ("standard", "euclidean")]
)
def test_a_full_setting_gives_scikit_learns_scores(rows, scaling, metric):
    steps = [StandardScaler(with_mean=False)] * (scaling == "standard")
    theirs = make_pipeline(*steps, KNeighborsClassifier(7, weights="distance", metric=metric))
    expected = cross_val_predict(theirs, rows, Y, cv=FOLDS, method="predict_proba")[:, 1]
    ours = kurves.baseline({"v": rows}, Y, k=7, weights="distance", metric=metric, scaling=scaling)
    np.testing.assert_allclose(scores(ours), expected, atol=1e-9)


def test_cosine_on_a_table_of_numbers():
    ours = KNNClassifierCV(7, weights="distance", metric="cosine", scaling="none").fit(NOISE, Y)
    theirs = KNeighborsClassifier(7, weights="distance", metric="cosine").fit(NOISE, Y)
    np.testing.assert_allclose(ours.predict_proba(X[:, :20]), theirs.predict_proba(X[:, :20]))
    np.testing.assert_allclose(ours.kneighbors(X[:, :20])[0], theirs.kneighbors(X[:, :20])[0])
    assert ours.best_params_["metric"] == "cosine"


def test_tfidf_is_fitted_inside_the_folds():
    theirs = make_pipeline(
        CountVectorizer(analyzer="char", ngram_range=(1, 4), min_df=2),
        FunctionTransformer(lambda counts: counts.sqrt()),
        TfidfTransformer(),
        kurves.KNNClassifier(9, weights="distance", metric="cosine"),
    )
    padded = [f" {text} " for text in TEXTS]
    expected = cross_val_predict(theirs, padded, Y, cv=FOLDS, method="predict_proba")[:, 1]
    ours = kurves.baseline({"t": TEXTS}, Y, k=9, weights="distance", metric="cosine")
    np.testing.assert_allclose(scores(ours), expected, atol=1e-9)


def test_free_text_is_used_unasked_only_if_nothing_else_is():
    alone = kurves.baseline({"t": TEXTS}, Y)
    assert alone.to_dict()["columns"][0]["kind"] == "words" and auc(alone) > 0.99
    beside = kurves.baseline({"t": TEXTS, "x": NOISE[:, 0]}, Y, k=5)
    assert beside.to_dict()["features"] == ["x"] and "--text t" in " ".join(str(beside).split())


def test_case_width_and_spaces_do_not_matter_and_unknown_text_is_scored():
    model = kurves.baseline(
        {"t": [f"{text} Item A{len(text)}" for text in TEXTS]}, Y, text="t", k=5
    ).model
    found = model.predict_proba({"t": ["满意 item a10", "满意   ＩＴＥＭ Ａ10 ", "ζ"]})
    assert (found[0] == found[1]).all() and np.allclose(found.sum(axis=1), 1)


def test_each_feature_counts_as_far_as_it_helps():
    hint = np.where(np.arange(240) < 120, 4.0 * Y - 2, 0) + NOISE[:, 0] / 3
    texts = [text if row >= 120 else "没有评论" for row, text in enumerate(TEXTS)]
    result = kurves.baseline({"t": texts, "x": hint, "noise": NOISE}, Y, text="t")
    weights = result.to_dict()["column_weights"]
    assert auc(result) > 0.98 and sum(weights.values()) == pytest.approx(1)
    assert weights["noise"] == 0 and min(weights["t"], weights["x"]) > 0.01


def test_discriminants_find_a_signal_that_the_cosine_misses():
    rows, y = reference.embeddings(rows=600, columns=50, classes=3, noise=2)
    generator = np.random.default_rng(2)
    rows += 4 * generator.normal(size=(600, 5)) @ generator.normal(size=(5, 50))
    tuned = kurves.baseline({"v": rows}, y)
    assert tuned.to_dict()["best"]["scaling"] == "combined"
    assert auc(tuned) > auc(kurves.baseline({"v": rows}, y, metric="cosine")) + 0.02


def test_wide_noise_gives_no_signal():
    noise = np.random.default_rng(3).normal(size=(240, 400))
    assert (
        auc(
            kurves.baseline(
                {"v": noise, "t": TEXTS[::-1][1:] + TEXTS[:1]}, NOISE[:, 5] > 0, text="t"
            )
        )
        < 0.6
    )


@pytest.mark.parametrize("name", TABLES)
def test_a_model_is_stored_whole_and_explains_its_scores(name, tmp_path):
    table, result = run(name, k=[5, 15])
    expected = result.model.predict_proba(table)
    loaded = kurves.load(result.save_model(tmp_path / "m.kurves"))
    np.testing.assert_array_equal(loaded.predict_proba(table), expected)
    np.testing.assert_array_equal(clone(loaded).fit(table, Y).predict_proba(table), expected)
    assert loaded.check(table, Y).to_dict()["findings"][0]["code"] == "duplicates"
    voters = result.neighbors(17).to_pandas()
    assert voters.vote[voters.label == 1].sum() == pytest.approx(scores(result)[16])


@pytest.mark.parametrize("name", TABLES)
def test_threads_and_the_order_of_rows_do_not_matter(name):
    setting = {"k": 9, "weights": "smooth", "p": 2, "scaling": "combined"}
    table, first = run(name, jobs=1, **setting)
    _, second = run(name, np.random.default_rng(0).permutation(240), jobs=2, **setting)
    np.testing.assert_array_equal(*(one.model.predict_proba(table) for one in (first, second)))


@pytest.mark.parametrize(
    "rows", [X / np.linalg.norm(X, axis=1)[:, None], COUNTS, pd.DataFrame({"t": TEXTS})]
)
def test_the_estimator_tries_cosine_and_is_pickled(rows):
    model = KNNClassifierCV().fit(rows, Y)
    assert model.cv_results_["params"][0]["metric"] == "cosine" and model.column_weights_ is None
    stored = pickle.dumps(model)
    assert b"kurves.scaling" not in stored
    np.testing.assert_array_equal(
        pickle.loads(stored).predict_proba(rows), model.predict_proba(rows)
    )


def test_memory_follows_the_non_zeros(tmp_path):
    wide = sparse.csr_array((COUNTS.data, COUNTS.indices * 3_000_000, COUNTS.indptr), (240, 2**28))
    expected = scores(kurves.baseline(COUNTS, Y))
    tracemalloc.start()
    result = kurves.baseline(wide, Y)
    size = result.save_model(tmp_path / "m.kurves").stat().st_size
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6 and size < 100_000
    np.testing.assert_allclose(scores(result), expected)


@pytest.mark.parametrize("name", TABLES)
def test_rivals_get_the_vectors(name):
    table, result = run(name, k=5, against="logistic")
    assert result.to_dict()["models"]["logistic"]["auc"]["value"] > 0.65
    assert len(result.predict(table, model="logistic")) == 240


def test_a_pipeline_gets_a_lone_vector_as_a_matrix():
    rival = make_pipeline(LogisticRegression())
    result = kurves.baseline(COUNTS, Y, k=5, against={"rival": rival})
    expected = cross_val_predict(rival, COUNTS, Y, cv=FOLDS, method="predict_proba")[:, 1]
    np.testing.assert_allclose(result._run.evidence.models[1].values, expected)


def test_repeated_vectors_are_duplicates_and_no_test():
    twice = kurves.baseline({"v": np.vstack([X, X])}, np.tile(Y, 2), k=5)
    grouping = twice.to_dict()["evaluation"]["grouping"]
    assert grouping == {"source": "duplicates", "column": None, "group_count": len(X)}
    with pytest.raises(kurves.InputError, match="the very rows"):
        kurves.baseline(COUNTS, Y, test=(COUNTS[::-1], Y[::-1]))


def test_the_real_case(data):
    train, test = (data / "vectors" / f"banking77-{part}.parquet" for part in ("train", "test"))
    found = kurves.baseline(train, target="category", test=test).to_dict()
    assert found["features"] == ["embedding"] and found["models"]["knn"]["accuracy"] > 0.925


@pytest.mark.parametrize("form", [list, pd.Series])
def test_bare_texts_are_one_column(form):
    model = KNNClassifierCV(5).fit(form(TEXTS), Y)
    assert model.predict(form(["非常满意", "非常失望"])).tolist() == [1, 0]
