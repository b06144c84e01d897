"""Mean AP on real tables, on the folds of `--split random`, beside the peers' published figures."""

import time

import numpy as np

import kurves
from benchmarks.common import TABLES, duration, header, row
from kurves.tables.sources import read

PEERS = ("CatBoost", "LightGBM", "forest", "logistic")


def published(folder):
    """By table, each peer's mean AP, from the tables in the folder's README."""
    figures, names = {}, []
    for line in (folder / "README.md").read_text(encoding="utf-8").splitlines():
        first, *cells = [cell.strip() for cell in line.strip("| ").split("|")]
        if first in ("suite/", "large/"):
            part, names = first, cells
        elif names and cells and (folder / part / f"{first}.parquet").exists():
            by_name = dict(zip(names, cells, strict=True))
            figures[part + first] = {peer: float(by_name[peer]) for peer in PEERS if peer in names}
    return figures


def average_precision(table, target, **options):
    result = kurves.baseline(table, target=target, split="random", **options).to_dict()
    return [model["ap"]["value"] for model in result["models"].values()]


def suite(folder, peers):
    """The constants were chosen on every other table, from the first in alphabetical order."""
    header("table", "chose constants", "kurves", *PEERS, "below the best peer by")
    halves = {"yes": [], "no": []}
    for place, name in enumerate(sorted(peers)):
        [ours] = average_precision(folder / f"{name}.parquet", "target")
        half, theirs = "no" if place % 2 else "yes", list(peers[name].values())
        halves[half].append([ours, *theirs])
        behind = f"{max(theirs) - ours:.3f}" if max(theirs) > ours + 0.0005 else ""
        row(name.removeprefix("suite/"), half, *(f"{ap:.3f}" for ap in halves[half][-1]), behind)
    for half, figures in (*halves.items(), ("all", halves["yes"] + halves["no"])):
        row("**mean**", half, *(f"**{ap:.3f}**" for ap in np.mean(figures, axis=0)), "")


def large(folder, peers):
    header("table", "kurves", "its time", "LightGBM")
    for name in peers:
        start = time.perf_counter()
        [ours] = average_precision(folder / f"{name}.parquet", "target")
        seconds = duration(time.perf_counter() - start)
        row(name.removeprefix("large/"), f"{ours:.3f}", seconds, f"{peers[name]['LightGBM']:.3f}")


def nine(folder):
    header("table", "plain k=5", "default", "boosting")
    plain = {"k": 5, "weights": "distance", "p": 2, "scaling": "standard"}
    found = []
    for name, (target, is_one_of_nine) in TABLES.items():
        if is_one_of_nine:
            textbook, boosting = average_precision(
                folder / name, target, against="boosting", **plain
            )
            found.append([textbook, *average_precision(folder / name, target), boosting])
            row(name, *(f"{ap:.3f}" for ap in found[-1]))
    row("**mean**", *(f"**{ap:.3f}**" for ap in np.mean(found, axis=0)))

    table = read(folder / "phoneme.csv")
    clean = {name: table[name] for name in table.names}
    noise = np.random.default_rng(0).normal(size=(50, table.rows))
    noisy = {f"noise {place}": column for place, column in enumerate(noise)} | clean
    [before], [after] = average_precision(clean, -1), average_precision(noisy, -1)
    print(f"\n50 columns of noise take phoneme.csv from {before:.3f} to {after:.3f}.")


def main(arguments):
    peers = published(arguments.data)
    for part, run in (("suite", suite), ("large", large)):
        if arguments.only in part:
            run(arguments.data, {name: peers[name] for name in peers if name.startswith(part)})
    if arguments.only in "nine":
        nine(arguments.data)
