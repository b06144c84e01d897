"""Whole processes, from start to exit, with every file written."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from benchmarks.common import TABLES, duration, header, process, row
from kurves.tables.columns.numbers import read_numbers
from kurves.tables.sources import read

SCORES = {
    "aSAH.csv": "outcome --positive Poor --score s100b --score ndka --score wfns",
    "scores-two_class_example.csv": "truth --score Class1",
    "scores-hpc_cv.csv": "obs --score VF --score F --score M --score L --fold Resample",
}


def tenfold(path, target, copy):
    """Ten times the rows. Measurements are jittered, or the search would just merge the copies."""
    table, generator = read(path, [target]), np.random.default_rng(0)
    rows, columns = np.tile(np.arange(table.rows), 10), {}
    for name in table.names:
        numbers, columns[name] = read_numbers(table, name), table[name].take(rows)
        if not numbers.words.any() and len(np.unique(numbers.values)) > 20:
            jittered = numbers.values[rows] * (1 - 0.01 * generator.random(len(rows)))
            columns[name] = pa.array(jittered.round(6), from_pandas=True)
    pyarrow.csv.write_csv(pa.table(columns), copy)
    return table.rows


def main(arguments):
    with tempfile.TemporaryDirectory() as scratch:
        out, big = Path(scratch, "out"), Path(scratch, "big.csv")

        def best(*command):
            return min(process(*command)[0] for _ in range(5))

        if arguments.only in "demo":
            script = best("-m", "benchmarks.plain_script", Path(scratch, "plain.png"))
            demo = ("-m", "kurves", "demo", "--out", out)
            header("process", "time", "÷ the plain script", "target")
            row("the plain scikit-learn script", duration(script), "", "")
            for name, seconds, target in [
                ("`kurves demo`, warm", best(*demo), "1.2×"),
                (
                    "`kurves demo`, first run",
                    process(*demo, NUMBA_CACHE_DIR=f"{scratch}/cold")[0],
                    "12×",
                ),
                ("`kurves --help`", best("-m", "kurves", "--help"), "no heavy import"),
            ]:
                row(name, duration(seconds), f"{seconds / script:.2f}×", target)

        header("command", "file", "rows", "time", "at ten times the rows")
        jobs = [("knn", name, [target]) for name, (target, _) in TABLES.items()]
        for command, name, options in jobs + [
            ("scores", name, own.split()) for name, own in SCORES.items()
        ]:
            if arguments.only in name:
                rows = tenfold(arguments.data / name, options[0], big)
                times = [
                    process("-m", "kurves", command, path, "--out", out, "--target", *options)[0]
                    for path in (arguments.data / name, big)
                ]
                row(command, name, f"{rows:,}", *map(duration, times))
