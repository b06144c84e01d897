import numpy as np
import pandas as pd
import pytest


def build_subjects(seed=0, count=80, size=6, noise=0.5, column_count=6, is_shuffled=True):
    """Return a table whose label is random for each subject, and each row's subject."""
    generator, subjects = np.random.default_rng(seed), np.arange(count).repeat(size)
    if is_shuffled:
        subjects = generator.permutation(subjects)
    X = generator.normal(size=(count, column_count))[subjects]
    X += noise * generator.normal(size=X.shape)
    labels = generator.integers(2, size=count)[subjects]
    return pd.DataFrame(X).add_prefix("x").assign(y=labels), pd.Series(subjects)


@pytest.fixture
def make_subjects():
    return build_subjects
