"""The narrow filter may only rule out rows that cannot be neighbours."""

import numpy as np
import pytest
import reference

from kurves.kernels.simd import narrow_bits
from kurves.search import index, narrow
from kurves.search.index import Index

GENERATOR = np.random.default_rng(0)
PLAIN = GENERATOR.normal(size=(700, 41))
ROWS = {
    "plain": PLAIN,
    "wide float32": GENERATOR.normal(size=(700, 301)).astype(np.float32),
    "ties": (PLAIN > 1) * 1.0,
    "closer than a step": PLAIN[:7].repeat(100, axis=0) + 1e-5 * PLAIN,
    "one axis": PLAIN * np.geomspace(1, 1e-9, 41),
    "lengths": PLAIN * np.geomspace(1e-40, 1e9, 700)[:, None],
    "tiny and far off": 1e-80 * (PLAIN + 1e6),
}


@pytest.mark.parametrize("name", ROWS)
@pytest.mark.parametrize("bits", sorted({16, *narrow_bits()}))
def test_it_is_exact(monkeypatch, name, bits):
    monkeypatch.setattr(index, "quickest_bits", lambda *_: bits)
    rows, labels = ROWS[name], np.arange(700) % 3
    queries = np.vstack([rows[::20], rows[:20] + rows[20:40], 0 * rows[:1], 1e14 * rows[-1:]])
    searched = Index(rows, labels, 2)
    expected = [np.sort(reference.distances(rows, query, 2))[:9] for query in queries]
    np.testing.assert_allclose(searched.nearest(queries, 9)[0], expected, rtol=1e-12)
    found = searched.votes(queries, [9], ["uniform"], 3)[:, 0, 0]
    np.testing.assert_allclose(found, reference.votes(rows, labels, queries, 9, "uniform", 2))


def test_fewer_bits_are_used_only_where_they_can_tell_rows_apart(monkeypatch):
    def bits(rows, p=2, k=5):
        return narrow.quickest_bits(rows, p, np.abs(rows).max(), k)

    monkeypatch.setattr(narrow, "narrow_bits", lambda: (16, 8))
    rows = np.random.default_rng(1).normal(size=(12_000, 64))
    with_an_outlier, clustered = rows.copy(), rows + 1000 * rows[np.arange(12_000) % 5]
    with_an_outlier[1234, 5] = 1e6
    assert (bits(rows), bits(rows, k=300)) == (8, 16)
    assert {bits(rows, p=1), bits(with_an_outlier), bits(clustered)} == {None}
