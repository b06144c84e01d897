from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from sklearn.datasets import make_classification
from typer.testing import CliRunner

from kurves.cli.commands import app

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public tables are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def textbook():
    return make_classification(
        n_samples=2000,
        n_features=20,
        n_informative=12,
        n_redundant=4,
        n_clusters_per_class=1,
        weights=[0.85, 0.15],
        flip_y=0.05,
        random_state=42,
    )


@pytest.fixture
def customers():
    """A small table with a column of every kind."""
    generator, rows = np.random.default_rng(0), 240
    age, plan = generator.integers(18, 80, rows), generator.choice(["basic", "plus", "café"], rows)
    income = (generator.lognormal(8, 1, rows)).round(2)
    income[::17] = np.nan
    risk = (age - 50) / 12 + (plan == "basic") + generator.normal(size=rows)
    return pd.DataFrame(
        {
            "customer": [f"C{i:04}" for i in generator.permutation(rows)],
            "age": age,
            "income": income,
            "rate": generator.integers(1, 100, rows) / 100,
            "plan": plan,
            "joined": (
                pd.Timestamp("2020-01-01") + pd.to_timedelta(generator.integers(0, 900, rows), "D")
            ).strftime("%Y-%m-%d"),
            "churn": np.where(risk > 1.2, "yes", "no"),
        }
    )


@pytest.fixture
def quick():
    """Options that turn tuning off."""
    return {"k": 7, "weights": "distance", "p": 2, "scaling": "standard"}


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run `kurves` in an empty folder."""
    monkeypatch.chdir(tmp_path)
    runner = CliRunner()
    runner.mix_stderr = False  # Click before 8.2 otherwise adds stderr to stdout.
    return lambda *words: runner.invoke(app, list(map(str, words)), catch_exceptions=False)
