"""Run one benchmark and print its table as Markdown."""

import argparse
import importlib
from pathlib import Path

NAMES = {
    "speed": "the library beside its peers, with the answers checked",
    "real": "the search and the default run on large real tables, beside the peers",
    "sparse": "cosine search on TF-IDF, beside the peers",
    "vectors": "the search and whole runs on embeddings and text, and with many classes",
    "commands": "whole processes: the demo, the first run, and real tables",
    "scale": "1,000,000 rows, 100,000,000 scores, and a Dask cluster",
    "strength": "mean AP on real tables, beside plain KNN and boosting",
    "shipping": "the time and memory of `kurves predict`, and how often drift is found",
    "grouping": "which real tables are grouped, and the time of detection",
    "coverage": "how often the intervals and the promises hold",
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "name",
        nargs="?",
        default="speed",
        choices=NAMES,
        help="; ".join(f"{name}: {what}" for name, what in NAMES.items()),
    )
    parser.add_argument("--only", default="", help="run the cases whose name has this text")
    parser.add_argument("--runs", type=int, help="the seeds of each coverage cell")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the real tables")
    arguments = parser.parse_args()
    importlib.import_module(f"benchmarks.{arguments.name}").main(arguments)
