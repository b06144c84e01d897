"""Slow and obviously right."""

import numpy as np


def distances(X, query, p):
    if p == "cosine":
        norms = np.linalg.norm(X, axis=1) * np.linalg.norm(query)
        return 1 - X @ query / np.where(norms > 0, norms, 1)
    gaps = np.abs(np.asarray(X, float) - np.asarray(query, float))
    if p == np.inf:
        return gaps.max(axis=1)
    return (gaps**p).sum(axis=1) ** (1 / p)


def votes(X, y, queries, k, weights, p):
    shares = []
    for query in queries:
        d = distances(X, query, p)
        edge = np.sort(d)[k - 1]
        tied = np.abs(d - edge) <= 1e-9 * edge
        closer = (d < edge) & ~tied
        vote = closer + tied * (k - closer.sum()) / tied.sum()
        if weights == "distance":
            vote = vote * (d == 0) if d.min() == 0 else vote / d
        if weights == "smooth" and edge > 0:
            vote = vote * ((1 - d / edge) ** 2 + 0.001)
        shares.append([vote[y == label].sum() / vote.sum() for label in np.unique(y)])
    return np.array(shares)


def auc(y, scores, weights=None):
    y = np.asarray(y, bool)
    weights = np.ones(len(y)) if weights is None else weights
    wins = (np.sign(scores[y][:, None] - scores[~y]) + 1) / 2
    return np.average(wins, weights=np.outer(weights[y], weights[~y]))


def counts(y, scores, weights=None):
    """(threshold, tp, fp) at each distinct score, from the highest."""
    y = np.asarray(y, bool)
    weights = np.ones(len(y)) if weights is None else weights
    return [
        (cut, weights[y & (scores >= cut)].sum(), weights[~y & (scores >= cut)].sum())
        for cut in np.unique(scores[weights > 0])[::-1]
    ]


def ap(y, scores, weights=None):
    _, tp, fp = np.array(counts(y, scores, weights)).T
    return (np.diff(tp, prepend=0) * tp / (tp + fp)).sum() / tp[-1]


def binormal(positives, negatives, shift, seed):
    """Labels and scores. The negatives are standard normal, and the positives lie `shift` above."""
    y = np.arange(positives + negatives) < positives
    return y, np.random.default_rng(seed).normal(size=len(y)) + shift * y


def placements(y, scores):
    """DeLong's: the share of the other class that each positive beats, and each negative trails."""
    wins = (np.sign(scores[y][:, None] - scores[~y]) + 1) / 2
    return wins.mean(axis=1), wins.mean(axis=0)


def embeddings(rows, columns, classes, noise=1.0, seed=0):
    """Rows around a random centre for each class, and their labels."""
    generator, y = np.random.default_rng(seed), np.arange(rows) % classes
    centres = generator.normal(size=(classes, columns))
    return centres[y] + noise * generator.normal(size=(rows, columns)), y


def reviews(rows, seed=0):
    """Chinese sentences without spaces, each with one telling word, and their labels."""
    generator, y = np.random.default_rng(seed), np.arange(rows) % 2
    telling = [["失望", "糟糕", "退货"], ["满意", "喜欢", "推荐"]]
    filler = ["今天", "这个", "东西", "快递", "包装", "颜色", "价格", "朋友", "客服", "感觉"]
    words = ([*generator.choice(filler, 4), generator.choice(telling[label])] for label in y)
    return ["".join(generator.permutation(each)) for each in words], y
