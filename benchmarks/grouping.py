"""Which real tables are grouped, what that does to AUC, and how long detection takes."""

import time
from unittest import mock

import kurves
from benchmarks.common import TABLES, duration, header, row
from kurves.api import knn_baseline


def time_baseline(path, target):
    """Return result.json of a default run, its seconds, and the seconds of detection among them."""
    detect, detection_times = knn_baseline.group_training_rows, []

    def time_detection(*arguments):
        start = time.perf_counter()
        grouped = detect(*arguments)
        detection_times.append(time.perf_counter() - start)
        return grouped

    with mock.patch.object(knn_baseline, "group_training_rows", time_detection):
        start = time.perf_counter()
        result = kurves.baseline(path, target=target)
        seconds = time.perf_counter() - start
    return result.to_dict(), seconds, sum(detection_times)


def main(arguments):
    targets = {arguments.data / name: target for name, (target, _) in TABLES.items()}
    for directory in ("suite", "panels", "large"):
        targets |= dict.fromkeys(sorted(arguments.data.glob(f"{directory}/*.parquet")), "target")
    kurves.baseline(arguments.data / "glass.csv", target=-1)  # Loads the kernels and SciPy.
    header("table", "source", "groups", "AUC", "random split", "run", "detection")
    for path, target in targets.items():
        if arguments.only in str(path):
            document, seconds, detection_seconds = time_baseline(path, target)
            grouping, knn = document["evaluation"]["grouping"], document["models"]["knn"]
            row(
                path.name,
                grouping["source"] if grouping else "",
                grouping["group_count"] if grouping else "",
                "{value:.3f} ({low:.3f} to {high:.3f})".format(**knn["auc"]),
                f"{knn['random_split']['auc']:.3f}" if grouping else "",
                duration(seconds),
                f"{detection_seconds / (seconds - detection_seconds):.1%}",
            )
