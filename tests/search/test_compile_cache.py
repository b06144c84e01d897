"""A damaged compile cache costs one compilation."""

import os
import shutil
import subprocess
import sys

import pytest

TWO_SIGNATURES = """
import numpy as np
from kurves.kernels.ranking import upper_hull
for kind in (np.int32, np.int64):
    corners = np.zeros(3, kind)
    assert upper_hull(np.array([0.0, 1, 2]), np.array([0.0, 0, 2]), corners) == 2
    assert corners[1] == 2
print(len(upper_hull.stats.cache_misses))
"""


def compilations(cache):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    return int(subprocess.check_output([sys.executable, "-c", TWO_SIGNATURES], env=environment))


def flip_machine_code(content):
    """Leave the pickle valid, and invert the bytes just behind the object file's header."""
    start = max(content.find(b"\x7fELF"), 0) + 64
    flipped = bytes(byte ^ 0xFF for byte in content[start : start + 200])
    return content[:start] + flipped + content[start + 200 :]


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    cache = tmp_path_factory.mktemp("filled")
    assert compilations(cache) == 2
    return cache


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [
        pytest.param("nbi", lambda content: b"", id="empty index"),
        pytest.param("nbi", lambda content: b"garbage" * 9, id="garbage index"),
        pytest.param("nbc", lambda content: content[: len(content) // 2], id="truncated code"),
        pytest.param("nbc", flip_machine_code, id="flipped code"),
    ],
)
def test_damage_is_a_miss_and_is_repaired(filled, tmp_path, suffix, damage):
    cache = shutil.copytree(filled, tmp_path / "cache")
    for file in cache.rglob(f"*.{suffix}"):
        file.write_bytes(damage(file.read_bytes()))
    assert compilations(cache) == 2
    assert compilations(cache) == 0


def test_code_for_another_signature_is_a_miss(filled, tmp_path):
    cache = shutil.copytree(filled, tmp_path / "cache")
    first, second = cache.rglob("*.nbc")
    shutil.copy(first, second)
    assert compilations(cache) == 1
