"""Timing, tables, and the real data sets."""

import math
import os
import subprocess
import sys
import time

# file: (target, whether it is one of the nine tables of the strength benchmark)
TABLES = {
    "mammography.csv": ("-1", True),
    "phoneme.csv": ("-1", True),
    "german.csv": ("-1", True),
    "adult-test.csv": ("-1", True),
    "bank-additional.csv": ("y", True),
    "Telco-Customer-Churn.csv": ("Churn", True),
    "spambase.data": ("spamornot", True),
    "diabetes-iflytek-gbk.csv": ("患有糖尿病标识", True),
    "Bank_Personal_Loan_Modelling.xlsx": ("Personal Loan", True),
    "adult-train.csv": ("-1", False),
    "breast-cancer-wisconsin.data": ("-1", False),
    "titanic3.xls": ("survived", False),
    "titanic.parquet": ("Survived", False),
    "parkinsons.data": ("status", False),
    "occupancy-datatraining.txt": ("Occupancy", False),
    "glass.csv": ("-1", False),
    "ecoli.data": ("-1", False),
    "winequality-white.csv": ("quality", False),
}


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def best_time(work, rival=math.inf):
    """The best of several runs, and the answer. One run is enough for a clear loser."""
    time.sleep(0.25)  # Lets the last library's spinning threads go to sleep.
    times = []
    while len(times) < 3 or (sum(times) < 0.3 and len(times) < 200):
        start = time.perf_counter()
        answer = work()
        times.append(time.perf_counter() - start)
        if times[-1] > max(1.0, 2 * rival) or (len(times) > 1 and times[-1] > 8):
            break
    return min(times), answer


def process(*arguments, **environment):
    """The seconds and the peak gigabytes of a whole Python process."""
    start = time.perf_counter()
    child = subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | environment,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(child.pid, 0)
    child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode:
        raise RuntimeError(f"{arguments} exited with {child.returncode}")
    return time.perf_counter() - start, usage.ru_maxrss / (
        1e9 if sys.platform == "darwin" else 1e9 / 1024
    )
