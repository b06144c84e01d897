"""Time kurves beside its peers on the same input, through public interfaces, on all cores."""

import math
import statistics

import numpy as np

import kurves
from benchmarks.cases import CASES, table
from benchmarks.common import best_time, duration, header, row


def share_of_sgemm():
    X, y = table(45_000, 128)
    model, Q = kurves.KNNClassifier(30).fit(X[5000:], y[5000:]), X[:5000]
    search = 2 * 40_000 * 5_000 * 128 / best_time(lambda: model.kneighbors(Q))[0] / 1e9
    square = np.ones((4096, 4096), np.float32)
    sgemm = 2 * 4096**3 / best_time(lambda: square @ square)[0] / 1e9
    print(f"The search runs at {search:.0f} GFLOP/s, {search / sgemm:.0%} of SGEMM's {sgemm:.0f}.")


def race(group, name, target, make):
    """Print one case, and return how many times faster kurves is than the fastest peer."""
    ours, peers, agree = make()
    ours()
    our_time, answer = best_time(ours)
    times = {}
    for peer, work in peers.items():
        times[peer], theirs = best_time(work, min(times.values(), default=math.inf))
        if not agree(answer, theirs):
            raise AssertionError(f"{group}, {name}: {peer} gives another answer")
    fastest = min(times, key=times.get)
    ratio = times[fastest] / our_time
    verdict = f"{target}×" + ("" if ratio >= target else ", **missed**")
    peer = f"{fastest}, {duration(times[fastest])}"
    row(group, name, duration(our_time), peer, f"{ratio:.{1 if ratio >= 1 else 2}f}×", verdict)
    return ratio


def main(arguments):
    header("work", "input", "kurves", "fastest peer", "ratio", "target")
    float64 = []
    for group, name, target, make in CASES:
        if arguments.only in f"{group}: {name}":
            ratio = race(group, name, target, make)
            float64 += [ratio] * (group == "search, float64")
    if float64:
        print(
            f"\nThe geometric mean of the float64 searches is {statistics.geometric_mean(float64):.1f}×."
        )
        share_of_sgemm()
