"""Turn sorted candidates into votes or into lists of neighbours.

A candidate is the first of `copies[id]` identical rows of one class; `following` links the rest.
"""

import numpy as np

from kurves.arrays import Array, Floats
from kurves.kernels.jit import helper, kernel

TIE = 1e-9  # Distances within this share of the k-th tie with it, and split its votes.
WEIGHTS = ("uniform", "distance", "smooth")
_BY_DISTANCE, _SMOOTH = WEIGHTS.index("distance"), WEIGHTS.index("smooth")
_WEIGHT_AT_THE_EDGE = 1e-3  # Of a smooth vote. It decides where all k rows are equally far.


@helper
def _weight(weighting: int, distance: float, nearest: float, kth_distance: float) -> float:
    if weighting == _BY_DISTANCE and distance > 0.0:
        # Relative to the nearest, 1 / distance cannot overflow, and 0 silences the rest.
        return nearest / distance
    if weighting == _SMOOTH and kth_distance > 0.0:
        closeness = 1.0 - distance / kth_distance
        return closeness * closeness + _WEIGHT_AT_THE_EDGE
    return 1.0


@kernel
def vote(
    distances: Floats,
    ids: Array,
    counts: Array,
    labels: Array,
    copies: Array,
    ks: Array,
    weightings: Array,
    targets: Array,
    shares: Floats,
    closer: Floats,
    tied: Floats,
) -> None:
    """Write each class's share of the vote, for several weightings and values of k at once.

    Parameters
    ----------
    distances, ids : float64 and int32 (n_queries, width)
        Each query's candidates, as `exact.rank` sorted them.
    counts : int32 (n_queries,)
        The number of candidates of each query. A FAILED query is skipped.
    labels, copies : int32 (n_rows,)
        Each training row's class, and the number of rows that it stands for.
    ks : int64 (n_ks,)
        The values of k, increasing.
    weightings : int64 (n_weightings,)
        Places in WEIGHTS.
    targets : int (n_queries,)
        Where each query belongs in `shares`.
    shares : float64 (n_all_queries, n_weightings, n_ks, n_classes)
        Output.
    closer, tied : float64 (n_classes,)
        Scratch: the weight of the rows nearer than the k-th, and of those tied with it.
    """
    classes = shares.shape[3]
    for query in range(len(counts)):
        count, query_distances, query_ids = counts[query], distances[query], ids[query]
        if count <= 0:
            continue
        nearest = query_distances[0]
        for place in range(len(weightings)):
            weighting = weightings[place]
            kth, covered = 0, copies[query_ids[0]]
            first_tied = closer_rows = 0
            for k_index in range(len(ks)):
                while covered < ks[k_index]:
                    kth += 1
                    covered += copies[np.uint64(query_ids[np.uint64(kth)])]
                kth_distance = query_distances[kth]
                # Other weights do not depend on k, so their sums carry over to the next.
                if k_index == 0 or weighting == _SMOOTH:
                    first_tied = closer_rows = 0
                    for label in range(classes):
                        closer[label] = 0.0
                for label in range(classes):
                    tied[label] = 0.0
                i, tied_rows = first_tied, 0
                while i < count and query_distances[np.uint64(i)] <= kth_distance * (1.0 + TIE):
                    member = np.uint64(query_ids[np.uint64(i)])
                    distance = query_distances[np.uint64(i)]
                    weight = copies[member] * _weight(weighting, distance, nearest, kth_distance)
                    i += 1
                    if distance < kth_distance * (1.0 - TIE):
                        closer[np.uint64(labels[member])] += weight
                        first_tied, closer_rows = i, closer_rows + copies[member]
                    else:
                        tied[np.uint64(labels[member])] += weight
                        tied_rows += copies[member]
                # Whole numbers until the one division, so equal shares are equal to the bit.
                places_left, total = ks[k_index] - closer_rows, 0.0
                for label in range(classes):
                    tied[label] = closer[label] * tied_rows + tied[label] * places_left
                    total += tied[label]
                for label in range(classes):
                    shares[targets[query], place, k_index, label] = tied[label] / total


@kernel
def list_nearest(
    distances: Floats,
    ids: Array,
    counts: Array,
    following: Array,
    targets: Array,
    nearest_distances: Floats,
    nearest_rows: Array,
) -> None:
    """Write the k nearest rows of each query, copies included, by distance and then row.

    Parameters
    ----------
    distances, ids : float64 and int32 (n_queries, width)
        Each query's candidates, as `exact.rank` sorted them.
    counts : int32 (n_queries,)
        The number of candidates of each query. A FAILED query is skipped.
    following : int32 (n_rows,)
        The next copy of each training row, or -1. Empty if copies were not merged.
    targets : int (n_queries,)
        Where each query belongs in the outputs.
    nearest_distances, nearest_rows : float64 and int (n_all_queries, k)
        Output.
    """
    k = nearest_rows.shape[1]
    for query in range(len(counts)):
        out_distance, out_row = nearest_distances[targets[query]], nearest_rows[targets[query]]
        filled = 0
        for i in range(counts[query] if counts[query] < k else k):
            distance, row = distances[query, i], np.int64(ids[query, i])
            while row >= 0:
                if filled < k:
                    filled += 1
                elif distance > out_distance[k - 1] or row > out_row[k - 1]:
                    break
                place = filled - 1
                while place and out_distance[place - 1] == distance and out_row[place - 1] > row:
                    out_distance[place], out_row[place] = distance, out_row[place - 1]
                    place -= 1
                out_distance[place], out_row[place] = distance, row
                row = following[row] if len(following) else -1
