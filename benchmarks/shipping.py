"""Scoring with a saved model: its time, its memory, and how often `drift` is right."""

import pickle
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
from sklearn.compose import make_column_transformer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import kurves
from benchmarks.common import duration, header, process, row
from kurves.shipping.watch import Watch

SCRIPT = """
import pickle, sys
import pandas as pd
with open(sys.argv[1], "rb") as file:
    model = pickle.load(file)
table = pd.read_csv(sys.argv[2])
table["score"] = model.predict_proba(table)[:, 1]
table["decision"] = table.score >= 0.3
table.to_csv(sys.argv[3], index=False)
"""
SIZES, UNITS, BATCHES = (50, 500, 5000, 100_000), (2.2, 1 / 2.54, 30, 0.01), 20


def customers(rows, seed):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame({f"x{place}": generator.normal(size=rows).round(3) for place in range(6)})
    table["months"] = generator.integers(1, 72, rows)
    table["plan"] = generator.choice(["basic", "plus", "pro"], rows)
    risk = table.x0 + table.x1 * table.x2 - table.months / 20 + (table.plan == "basic")
    return table.assign(target=risk + generator.logistic(size=rows) > 0)


def small(folder):
    training, new = customers(5000, 0), folder / "new.csv"
    customers(1000, 1).drop(columns="target").to_csv(new, index=False)
    model = kurves.baseline(training, target="target", save=folder / "m.kurves").model
    prepare = make_column_transformer((OneHotEncoder(), ["plan"]), remainder=StandardScaler())
    vote = KNeighborsClassifier(model.best_params_["n_neighbors"], weights="distance")
    pipeline = make_pipeline(prepare, vote).fit(training.drop(columns="target"), training.target)
    (folder / "m.pickle").write_bytes(pickle.dumps(pipeline))
    script, ours = (
        min(process(*command)[0] for _ in range(7))
        for command in (
            ("-c", SCRIPT, folder / "m.pickle", new, folder / "theirs.csv"),
            ("-m", "kurves", "predict", folder / "m.kurves", new, "--out", folder / "out"),
        )
    )
    row("1,000 rows of CSV", f"{duration(ours)}, {ours / script:.2f}× the script's", "", "0.67×")


def large(folder):
    kurves.baseline(customers(5000, 0), target="target", save=folder / "m.kurves")
    for name, writer in (
        ("Parquet", pyarrow.parquet.ParquetWriter),
        ("CSV", pyarrow.csv.CSVWriter),
    ):
        parts = (
            pa.table(customers(1_000_000, seed).drop(columns="target")) for seed in range(1, 11)
        )
        first = next(parts)
        with writer(folder / "new", first.schema) as file:
            file.write_table(first)
            for part in parts:
                file.write_table(part)
        command = ("-m", "kurves", "predict", folder / "m.kurves", folder / "new")
        seconds, memory = process(*command, "--out", folder / "out")
        row(f"10,000,000 rows of {name}", duration(seconds), f"{memory:.2f} GB", "1 GB")


def findings(shipment, batch):
    schema, watch = shipment.papers.schema, Watch(shipment, "predict")
    watch.count(shipment.predictor.scores(watch.read(schema.read(batch))))
    return watch.findings()


def drift(data):
    """Each table trains on a part of its rows, and batches are drawn from the others."""
    fired = defaultdict(list)
    for path in sorted([*data.glob("suite/*.parquet"), *data.glob("large/*.parquet")]):
        table = pd.read_parquet(path).sample(frac=1, random_state=0)
        half = min(len(table) // 2, 10_000)
        model, rest = kurves.baseline(table[:half], target="target").model, table[half:]
        for size in (size for size in SIZES if size <= len(rest)):
            for seed in range(BATCHES):
                batch = rest.sample(size, random_state=seed)
                fired[f"unchanged, {size:,} rows"].append(bool(findings(model._shipment, batch)))
        numbers = [name for name in rest.select_dtypes("number") if rest[name].nunique() > 2]
        weights = {name: model.column_weights_.get(name, 0) for name in numbers}
        important = [name for name in numbers if weights[name] * len(model.column_weights_) >= 1]
        for seed, name in enumerate(important if len(rest) >= 500 else ()):
            batch = rest.sample(500, random_state=seed)
            for unit in UNITS:
                found = findings(model._shipment, batch.assign(**{name: batch[name] * unit}))
                named = any(finding.evidence.get("column") == name for finding in found)
                fired[f"an important column × {unit:.3g}, 500 rows"].append(named)
    header("batch", "batches", "`drift` fires")
    for name, outcomes in sorted(fired.items()):
        row(name, len(outcomes), f"{np.mean(outcomes):.1%}")


def main(arguments):
    header("`kurves predict`", "time", "peak memory", "target")
    for job in (small, large):
        if arguments.only in job.__name__:
            with tempfile.TemporaryDirectory() as folder:
                job(Path(folder))
    if arguments.only in "drift":
        drift(arguments.data)
