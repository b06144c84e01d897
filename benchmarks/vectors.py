"""Embeddings, text and many classes: the search beside its peers, and whole runs."""

import itertools
import json
import tempfile
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import pandas as pd
from sklearn.preprocessing import normalize

from benchmarks.cases import EMBEDDING_TARGET, search_on
from benchmarks.common import best_time, duration, header, process, row
from benchmarks.speed import race

K = 10
FEATURES = {"embedding": [], "text": ["--drop", "embedding"], "both": ["--text", "text"]}
CLASSES, ROWS, COLUMNS = (20, 200, 2000), 40_000, 64


def whole_run(out, *arguments):
    """The best of three times, the peak memory, and the baseline's figures."""
    runs = [process("-m", "kurves", "knn", *arguments, "--out", out) for _ in range(3)]
    return *min(runs), json.loads((out / "result.json").read_text())["models"]["knn"]


def many_classes(scratch):
    header("classes", "time", "peak memory", "report.html")
    generator, out, table = np.random.default_rng(0), scratch / "out", scratch / "table.npz"
    for classes in CLASSES:
        y, centres = np.arange(ROWS) % classes, generator.normal(size=(classes, COLUMNS))
        np.savez(table, X=centres[y] + generator.normal(size=(ROWS, COLUMNS)), y=y)
        seconds, peak, _ = whole_run(out, table, "--target", "y", "--k", "5,15,30")
        page = (out / "report.html").stat().st_size
        row(f"{classes:,}", duration(seconds), f"{peak:.2f} GB", f"{page / 1e6:.2f} MB")


def searches(X, Q):
    header("work", "input", "kurves", "fastest peer", "ratio", "target")
    for metric, queries in itertools.product(("euclidean", "cosine"), (Q, X)):
        name = f"{len(X):,} × {X.shape[1]}, {len(queries):,} queries, k={K}, {metric}"
        make = partial(search_on, X, np.arange(len(X)) % 2, queries, K, metric)
        race("search", name, EMBEDDING_TARGET, make)


def banking(scratch, X, train, test):
    rows = normalize(X)
    one_search, _ = best_time(partial(faiss.knn, rows, rows, K, faiss.METRIC_INNER_PRODUCT))
    header("features", "accuracy", "time", f"÷ one faiss search ({duration(one_search)})")
    for name, options in FEATURES.items():
        words = [train, "--target", "category", "--test", test, *options]
        seconds, _, model = whole_run(scratch / "out", *words)
        row(name, f"{model['accuracy']:.4f}", duration(seconds), f"{seconds / one_search:.1f}×")


def main(arguments):
    paths = [arguments.data / "vectors" / f"banking77-{part}.parquet" for part in ("train", "test")]
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only in "classes":  # First, as a child's peak memory starts at its parent's.
            many_classes(Path(scratch))
        X, Q = (np.stack(pd.read_parquet(path).embedding).astype(np.float32) for path in paths)
        if arguments.only in "search":
            searches(X, Q)
        if arguments.only in "banking":
            banking(Path(scratch), X, *paths)
