"""The largest jobs. Together they take about ten minutes on two cores."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
from distributed import Client, LocalCluster
from sklearn.datasets import make_classification

import kurves
from benchmarks.common import best_time, duration, header, process, row
from benchmarks.real import five_folds

ONE_SETTING = {"k": 30, "weights": "distance", "p": 2, "scaling": "standard"}


def table(rows):
    """The textbook experiment, with more rows."""
    return make_classification(
        rows,
        20,
        n_informative=12,
        n_redundant=4,
        n_clusters_per_class=1,
        weights=[0.85, 0.15],
        flip_y=0.05,
        random_state=42,
    )


def tuning(folder):
    X, y = table(1_000_000)
    path, frame = folder / "table.parquet", pd.DataFrame(X).add_prefix("x").assign(target=y)
    frame.to_parquet(path)
    command = ("-m", "kurves", "knn", path, "--target", "target", "--out", folder / "out")
    options = (f"--{name}={value}" for name, value in ONE_SETTING.items())
    seconds, memory = process(*command, *options)
    row("`knn`, 1,000,000 × 20, one setting", duration(seconds), f"{memory:.1f} GB", "")
    seconds, memory = process(*command)
    boosting, _ = best_time(lambda: five_folds(frame))
    times = f"{duration(seconds)}, {seconds / boosting:.1f}× five LightGBM folds"
    row("the same, default settings", times, f"{memory:.1f} GB", "5×, 3 GB")


def scores(folder):
    path, generator = folder / "scores.parquet", np.random.default_rng(0)
    with pyarrow.parquet.ParquetWriter(
        path, pa.schema({"y": pa.int64(), "score": pa.float64()})
    ) as file:
        for _ in range(100):
            y = (generator.random(1_000_000) < 0.15).astype(np.int64)
            file.write_table(
                pa.table(
                    {"y": y, "score": 1 / (1 + np.exp(2 - 2 * y - generator.normal(size=len(y))))}
                )
            )
    seconds, memory = process(
        "-m", "kurves", "scores", path, "--target", "y", "--score", "score", "--out", folder / "out"
    )
    row("`scores`, 100,000,000 rows of Parquet", duration(seconds), f"{memory:.1f} GB", "4 GB")


def cluster(_):
    X, y = table(200_000)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as workers,
        Client(workers) as client,
    ):
        for name, options in (("one setting", ONE_SETTING), ("default settings", {})):
            local, here = best_time(
                lambda options=options: kurves.baseline(X, y, jobs=2, **options)
            )
            remote, there = best_time(
                lambda options=options: kurves.baseline(X, y, client=client, **options)
            )
            if here.to_dict() != there.to_dict():
                raise AssertionError("The cluster gives another result")
            speed = f"{duration(remote)}, {local / remote:.0%} of the speed of two threads"
            row(f"two Dask workers, 200,000 × 20, {name}", speed, "", "80%")


def main(arguments):
    header("job", "time", "peak memory", "target")
    for job in (scores, tuning, cluster):
        if arguments.only in job.__name__:
            with tempfile.TemporaryDirectory() as folder:
                job(Path(folder))
