"""The table of speed cases. Each makes its input and returns (ours, peers, check)."""

import itertools
from functools import partial

import faiss
import numpy as np
import polars as pl
import polars_ds
import rapidstats
import sklearn.metrics
import sklearnex.neighbors
from pykdtree.kdtree import KDTree
from scipy.spatial import cKDTree
from sklearn.datasets import make_blobs, make_classification
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler, normalize

import kurves
from kurves.kernels.simd import narrow_bits

Intelex = sklearnex.neighbors.KNeighborsClassifier
EMBEDDING_TARGET = 3.5 if 8 in narrow_bits() else 2
KS = [1, 3, 5, 9, 15, 21, 30, 45, 70, 100]


def table(rows, columns, kind="normal"):
    generator = np.random.default_rng(rows + columns)
    if kind == "one-hot":
        X = np.eye(5)[generator.integers(5, size=(rows, columns // 5))].reshape(rows, columns)
    elif kind == "repeated":
        X = generator.normal(size=(rows // 50, columns))[generator.integers(rows // 50, size=rows)]
    elif kind == "clustered":
        X = make_classification(rows, columns, n_informative=columns // 2, random_state=0)[0]
    elif kind == "blobs":
        X = make_blobs(rows, columns, centers=30, random_state=0)[0]
    else:
        X = generator.normal(size=(rows, columns))
    return X, generator.integers(2, size=rows)


def close(tolerance):
    return lambda ours, theirs: np.allclose(np.ravel(ours), np.ravel(theirs), tolerance, tolerance)


def search(rows, columns, queries, k, metric="euclidean", dtype=np.float64, kind="normal"):
    X, y = table(rows + queries, columns, kind)
    return search_on(X[:rows].astype(dtype), y[:rows], X[rows:].astype(dtype), k, metric)


def search_on(X, y, Q, k, metric):
    p = 1 if metric == "manhattan" else 2

    def estimator(make, **options):
        return make(k, metric=metric, n_jobs=-1, **options).fit(X, y).kneighbors(Q)[0]

    def with_faiss():
        if metric == "cosine":
            return 1 - faiss.knn(normalize(Q), normalize(X), k, faiss.METRIC_INNER_PRODUCT)[0]
        return faiss.knn(Q, X, k, faiss.METRIC_L1 if p == 1 else faiss.METRIC_L2)[0] ** (1 / p)

    def intelex_on_directions():
        return (
            Intelex(k, algorithm="brute").fit(normalize(X), y).kneighbors(normalize(Q))[0] ** 2 / 2
        )

    if X.shape[1] <= 8:
        peers = {"pykdtree": lambda: KDTree(X).query(Q, k)[0]} if p == 2 else {}
        peers["cKDTree"] = lambda: cKDTree(X, balanced_tree=False).query(Q, k, p=p, workers=-1)[0]
    else:
        peers = {
            "intelex": intelex_on_directions
            if metric == "cosine"
            else partial(estimator, Intelex, algorithm="brute")
        }
        peers |= {"faiss": with_faiss, "scikit-learn": partial(estimator, KNeighborsClassifier)}
    return partial(estimator, kurves.KNNClassifier), peers, close(1e-2)  # Peers work in float32.


def one_row(rows, columns):
    X, y = table(rows + 1, columns)

    def fitted(make):
        return partial(make(5).fit(X[1:], y[1:]).predict_proba, X[:1])

    peers = {"scikit-learn": fitted(KNeighborsClassifier), "intelex": fitted(Intelex)}
    return fitted(kurves.KNNClassifier), peers, close(1e-9)


def small_table(rows, columns):
    X, y = table(rows + 50, columns)

    def run(make):
        return make(5).fit(X[50:], y[50:]).predict_proba(X[:50])

    peers = {"scikit-learn": partial(run, KNeighborsClassifier), "intelex": partial(run, Intelex)}
    return partial(run, kurves.KNNClassifier), peers, close(1e-9)


def expert_sweep(X, y):
    """One intelex search for each fold and p, cumulative sums, and scikit-learn's metrics."""
    found = {}
    for (train, test), p in itertools.product(
        StratifiedKFold(5, shuffle=True, random_state=42).split(X, y), (1, 2)
    ):
        scaler = StandardScaler().fit(X[train])
        model = Intelex(KS[-1], p=p, algorithm="brute").fit(scaler.transform(X[train]), y[train])
        distances, rows = model.kneighbors(scaler.transform(X[test]))
        for name, weights in (("uniform", np.ones_like(distances)), ("distance", 1 / distances)):
            votes = (weights * y[train][rows]).cumsum(axis=1) / weights.cumsum(axis=1)
            for k in KS:
                found.setdefault((k, name == "distance", p), []).append(
                    [
                        sklearn.metrics.roc_auc_score(y[test], votes[:, k - 1]),
                        sklearn.metrics.average_precision_score(y[test], votes[:, k - 1]),
                    ]
                )
    return [np.mean(found[setting], axis=0) for setting in sorted(found)]


def sweep(rows):
    X, y = make_classification(
        rows, 20, n_informative=12, weights=[0.85], flip_y=0.05, random_state=1
    )

    def ours():
        results = kurves.KNNClassifierCV(KS, scaling=["standard"]).fit(X, y).cv_results_
        return np.column_stack(
            [results["mean_test_roc_auc"], results["mean_test_average_precision"]]
        )

    return ours, {"expert's script": partial(expert_sweep, X, y)}, close(1e-6)


def scores(rows, tied=False):
    generator = np.random.default_rng(rows)
    y = (generator.random(rows) < 0.15).astype(np.int64)
    score = 1 / (1 + np.exp(-generator.normal(size=rows) - y))
    return y, np.round(score * 30) / 30 if tied else score, generator.random(rows)


def area(name, rows, tied=False, weighted=False):
    y, score, weights = scores(rows, tied)
    options = {"sample_weight": weights} if weighted else {}
    function = {"AUC": "roc_auc", "AP": "average_precision"}[name]
    peers = {"rapidstats": partial(getattr(rapidstats.metrics, function), y, score, **options)}
    if name == "AUC" and not weighted:
        frame = pl.DataFrame({"y": y.astype(np.uint32), "score": score})
        peers["polars-ds"] = lambda: frame.select(polars_ds.query_roc_auc("y", "score")).item()
    peers["scikit-learn"] = partial(
        getattr(sklearn.metrics, f"{function}_score"), y, score, **options
    )
    return (
        partial(getattr(kurves.metrics, f"{function}_score"), y, score, **options),
        peers,
        close(1e-6),
    )


def curve(name, rows):
    y, score, _ = scores(rows)
    frame = pl.DataFrame({"y": y.astype(np.uint32), "score": score})

    def with_polars():
        found = frame.select(polars_ds.query_tpr_fpr("y", "score").alias("c")).unnest("c")
        return [found["tpr"].to_numpy()]

    peers = {
        "scikit-learn": partial(getattr(sklearn.metrics, name), y, score, drop_intermediate=False)
    }
    if name == "roc_curve":
        peers["polars-ds"] = with_polars

    def check(ours, theirs):  # polars-ds gives the true positive rates alone, a row shorter.
        own = ours[0] if len(theirs) > 1 else ours[1][-len(theirs[0]) :]
        return close(1e-6)(np.sort(own), np.sort(theirs[0]))

    return partial(getattr(kurves.metrics, name), y, score, drop_intermediate=False), peers, check


def bootstrap(rows):
    y, score, _ = scores(rows)

    def ours():
        return np.quantile(kurves.metrics.bootstrap(y, score).auc, [0.025, 0.975])

    def theirs():
        return rapidstats.Bootstrap(1000, seed=0).roc_auc(y, score)[::2]

    return ours, {"rapidstats (AUC only)": theirs}, close(1e-3)


def _searches(group, target, *shapes, **options):
    for rows, columns, queries, k, metric in shapes:
        name = f"{rows:,} × {columns}, {queries:,} queries, k={k}, {metric}"
        yield group, name, target, partial(search, rows, columns, queries, k, metric, **options)


L1, L2, COSINE = "manhattan", "euclidean", "cosine"
SIZES = (1_000, 100_000, 10_000_000)
# (group, name, target ratio, maker)
CASES = [
    *_searches(
        "search, float64",
        2,
        (80_000, 9, 10_000, 1, L2),
        (80_000, 9, 10_000, 100, L2),
        (80_000, 20, 10_000, 30, L2),
        (80_000, 20, 10_000, 30, L1),
        (80_000, 20, 10_000, 30, COSINE),
        (40_000, 128, 5_000, 30, L2),
        (40_000, 128, 5_000, 100, L1),
        (20_000, 768, 2_000, 10, L2),
        (20_000, 768, 2_000, 100, COSINE),
    ),
    *_searches(
        "search, float32",
        1.5,
        (80_000, 20, 10_000, 30, L2),
        dtype=np.float32,
    ),
    *_searches(
        "search, float32",
        EMBEDDING_TARGET,
        (40_000, 128, 5_000, 30, L2),
        (20_000, 768, 2_000, 10, L2),
        dtype=np.float32,
    ),
    *_searches(
        "few columns",
        2,
        (80_000, 2, 10_000, 1, L2),
        (80_000, 4, 10_000, 30, L2),
        (80_000, 4, 10_000, 30, L1),
        (80_000, 6, 10_000, 10, L2),
        (80_000, 8, 10_000, 30, L2),
        (100_000, 3, 100_000, 10, L2),
        (1_000_000, 3, 1_000_000, 10, L2),
        (1_000_000, 8, 10_000, 30, L2),
    ),
    *_searches(
        "few columns, clustered",
        2,
        (100_000, 2, 20_000, 100, L2),
        (100_000, 4, 50_000, 1, L2),
        (100_000, 6, 50_000, 10, L2),
        kind="blobs",
    ),
    *_searches("clustered", 2, (50_000, 40, 5_000, 15, L2), kind="clustered"),
    *_searches("one-hot", 2, (50_000, 50, 5_000, 15, L2), kind="one-hot"),
    *_searches("mostly repeated", 2, (50_000, 20, 5_000, 15, L2), kind="repeated"),
    *(
        ("one row", f"predict_proba on {n:,} × {d}", 2, partial(one_row, n, d))
        for n, d in ((2_000, 20), (80_000, 20))
    ),
    ("small table", "fit and predict_proba, 200 × 10", 2, partial(small_table, 200, 10)),
    *(
        ("KNNClassifierCV", f"40 settings, {n:,} × 20", 5, partial(sweep, n))
        for n in (2_000, 20_000, 100_000)
    ),
    *(
        ("distinct scores", f"{m}, {n:,}", 5, partial(area, m, n))
        for m in ("AUC", "AP")
        for n in SIZES
    ),
    *(("31 values", f"AUC, {n:,}", 2, partial(area, "AUC", n, tied=True)) for n in SIZES),
    *(("weighted", f"AUC, {n:,}", 2, partial(area, "AUC", n, weighted=True)) for n in SIZES),
    *(
        ("curves", f"{f}, {n:,}", 2, partial(curve, f, n))
        for f in ("roc_curve", "precision_recall_curve")
        for n in (1_000, 10_000_000)
    ),
    ("bootstrap", "1,000 draws of AUC and AP, 100,000", 20, partial(bootstrap, 100_000)),
]
