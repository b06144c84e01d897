"""Cosine search on TF-IDF of real sentences, beside the peers."""

import os
from functools import partial

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.neighbors import KNeighborsClassifier
from sparse_dot_topn import sp_matmul_topn

import kurves
from benchmarks.cases import close
from benchmarks.common import header
from benchmarks.speed import race

K = 10
VECTORISERS = {
    "words": TfidfVectorizer,
    "2 to 4 characters": partial(TfidfVectorizer, analyzer="char_wb", ngram_range=(2, 4)),
}


def spliced(texts, times):
    """More sentences of the same kind: the first half of one, and the second half of another."""
    words = [text.split() for text in texts]
    pairs = np.random.default_rng(0).integers(len(words), size=((times - 1) * len(words), 2))
    halves = ((words[a][: len(words[a]) // 2], words[b][len(words[b]) // 2 :]) for a, b in pairs)
    return [*texts, *(" ".join(first + second) for first, second in halves)]


def search(texts, queries, make):
    vectoriser = make(dtype=np.float32)  # The peers' quicker type.
    X, Q = vectoriser.fit_transform(texts), vectoriser.transform(queries)
    y = np.arange(len(texts)) % 2

    def estimator(make):
        return make(K, metric="cosine", n_jobs=-1).fit(X, y).kneighbors(Q)[0]

    def top_products():
        """It lists only rows that share a column with the query; all others are at 1."""
        top = sp_matmul_topn(Q, X.T, top_n=K, sort=True, n_threads=os.cpu_count())
        cosines = np.zeros((Q.shape[0], K))
        cosines[np.arange(K) < np.diff(top.indptr)[:, None]] = top.data
        return 1 - cosines

    peers = {
        "sparse_dot_topn": top_products,
        "scikit-learn": partial(estimator, KNeighborsClassifier),
    }
    return partial(estimator, kurves.KNNClassifier), peers, close(1e-4)


def main(arguments):
    header("TF-IDF of", "input", "kurves", "fastest peer", "ratio", "target")
    texts, queries = (
        pd.read_parquet(arguments.data / "vectors" / f"banking77-{part}.parquet").text.tolist()
        for part in ("train", "test")
    )
    for group, make in VECTORISERS.items():
        for times in (1, 10):
            name = f"{times * len(texts):,} rows, {len(queries):,} queries, k={K}"
            if arguments.only in f"{group}: {name}":
                race(group, name, 2, partial(search, spliced(texts, times), queries, make))
