"""The search and the whole default run on the large public tables, beside the fastest peers."""

from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from pykdtree.kdtree import KDTree
from sklearn.model_selection import StratifiedKFold, cross_val_predict, train_test_split
from sklearn.preprocessing import StandardScaler

import kurves
from benchmarks.cases import search_on
from benchmarks.common import best_time, header
from benchmarks.speed import race

QUERIES, K = 20_000, 50
MOST_COLUMNS_OF_PYKDTREE = 127


def standardised(table):
    """And one-hot, as a scikit-learn script would prepare it."""
    features = table.drop(columns="target")
    numbers = features.select_dtypes("number").columns
    features[numbers] = StandardScaler().fit_transform(features[numbers])
    return pd.get_dummies(features).fillna(0).to_numpy(np.float64)


def learned(table):
    features = table.drop(columns="target")
    model = kurves.KNNClassifierCV(1, weights="uniform", p=1, scaling="learned", cv=2)
    return model.fit(features, table.target)._index.rows()


def search(table, prepare):
    X = prepare(table)
    X, Q, y, _ = train_test_split(X, table.target.to_numpy(), test_size=QUERIES, random_state=0)
    X, Q = np.ascontiguousarray(X), np.ascontiguousarray(Q)
    ours, peers, agree = search_on(X, y, Q, K, "euclidean")
    del peers["scikit-learn"]  # Far behind intelex.
    if X.shape[1] <= MOST_COLUMNS_OF_PYKDTREE:
        peers = {"pykdtree": lambda: KDTree(X).query(Q, K)[0]} | peers
    return ours, peers, agree


def five_folds(table):
    features = table.drop(columns="target")
    features = features.astype(dict.fromkeys(features.select_dtypes(exclude="number"), "category"))
    features.columns = range(features.shape[1])  # LightGBM refuses some names.
    folds, model = StratifiedKFold(5, shuffle=True, random_state=42), LGBMClassifier(verbose=-1)
    return cross_val_predict(model, features, table.target, cv=folds, method="predict_proba")


def whole_run(*tables):
    def ours():
        return [kurves.baseline(table, target="target") for table in tables]

    peers = {"five LightGBM folds": lambda: list(map(five_folds, tables))}
    return ours, peers, lambda ours, theirs: True


def growth(flights):
    tenth, whole = (
        best_time(partial(kurves.baseline, rows, target="target"))[0]
        for rows in (flights.sample(frac=0.1, random_state=0), flights)
    )
    print(f"\nAll of flights takes {whole / tenth:.1f} times as long as a tenth of its rows.")


def main(arguments):
    header("work", "input", "kurves", "fastest peer", "ratio", "target")
    flights, movies = (
        pd.read_parquet(arguments.data / "large" / f"{name}.parquet")
        for name in ("flights", "movies")
    )
    without_dest = flights.drop(columns="dest")
    suite = list(map(pd.read_parquet, sorted((arguments.data / "suite").glob("*.parquet"))))
    for group, name, target, make in [
        ("search", "flights", 8, partial(search, flights, standardised)),
        ("search", "flights without `dest`", 8, partial(search, without_dest, standardised)),
        ("search", "movies", 4, partial(search, movies, standardised)),
        ("search", "flights, learned scaling", 4, partial(search, flights, learned)),
        ("search", "movies, learned scaling", 4, partial(search, movies, learned)),
        ("default `baseline`", "flights", 0.5, partial(whole_run, flights)),
        ("default `baseline`", "movies", 0.5, partial(whole_run, movies)),
        ("default `baseline`", "the suite's 22 tables", 0.67, partial(whole_run, *suite)),
    ]:
        if arguments.only in f"{group}: {name}":
            race(group, name, target, make)
    if arguments.only in "growth":
        growth(flights)
