import subprocess
import sys
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pytest

from kurves import InputError, baseline
from kurves.tables import frames
from kurves.tables.sources import read, with_column

ROWS = 240
CODES = np.arange(ROWS) % 7


@pytest.fixture(params=["memory", "parquet", "feather"])
def stored(request, tmp_path):
    """A pandas or Arrow table as it is, or saved in a file."""

    def store(frame):
        if request.param == "memory":
            return frame
        is_parquet = request.param == "parquet"
        write = pyarrow.parquet.write_table if is_parquet else pyarrow.feather.write_feather
        write(pa.table(frame), tmp_path / "t")
        return tmp_path / "t"

    return store


def kind_of_odd(source, quick):
    columns = baseline(source, target="churn", **quick).to_dict()["columns"]
    return next(column["kind"] for column in columns if column["name"] == "odd")


def test_columns_that_share_a_name(stored):
    table = read(stored(pa.table([[1], [2], [3]], names=["x", "x", "x (1)"])))
    found = {name: table[name].to_pylist() for name in table.names}
    assert found == {"x (2)": [1], "x (3)": [2], "x (1)": [3]}


ARROW_COLUMNS = {
    "uuid": (pa.array([uuid.UUID(int=row).bytes for row in range(ROWS)], pa.uuid()), "identifier"),
    "json": (pa.array([f'{{"a": {code}}}' for code in CODES], pa.json_()), "category"),
    "bytes": (pa.array([bytes([200 + code]) for code in CODES]), "category"),
    "decimal": (pa.array([Decimal(int(code)) / 4 for code in CODES]), "number"),
    "short decimal": (pa.array(map(Decimal, CODES.tolist()), pa.decimal32(3, 1)), "number"),
    "half float": (pa.array(CODES.astype(np.float16)), "number"),
    "list": (pa.array([[code, 1] for code in CODES]), "vector"),
    "ragged": (pa.array([[1] * (code + 1) for code in CODES]), "category"),
    "struct": (pa.array([{"a": code} for code in CODES]), "category"),
    "map": (pa.array([{"a": c} for c in CODES], pa.map_(pa.string(), pa.int64())), "category"),
    "tensor": (pa.FixedShapeTensorArray.from_numpy_ndarray(np.c_[CODES, CODES]), "vector"),
}


@pytest.mark.parametrize("name", ARROW_COLUMNS)
def test_exotic_arrow_columns(customers, stored, quick, name):
    column, kind = ARROW_COLUMNS[name]
    assert kind_of_odd(stored(pa.table(customers).append_column("odd", column)), quick) == kind


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (CODES.astype(">f8"), "number"),
        (CODES.astype(np.longdouble), "number"),
        (pd.arrays.SparseArray(CODES), "number"),
        (CODES + 1j, "category"),
        (pd.cut(CODES, 3), "category"),
        ([{code} for code in CODES], "category"),
        ([uuid.UUID(int=row) for row in range(ROWS)], "identifier"),
    ],
)
def test_exotic_pandas_columns(customers, quick, column, kind):
    assert kind_of_odd(customers.assign(odd=column), quick) == kind


@pytest.mark.parametrize(
    ("column", "kind"),
    [
        (pl.Series(CODES).cast(pl.Int128), "number"),
        (pl.Series([2**100 * int(code) for code in CODES], dtype=pl.Int128), "number"),
        (pl.Series([[code] for code in CODES.tolist()], dtype=pl.List(pl.Int128)), "category"),
        (pl.Series([uuid.UUID(int=row) for row in range(ROWS)], dtype=pl.Object), "identifier"),
        (pl.Series(CODES.astype(str)).cast(pl.Categorical), "category"),
    ],
)
def test_exotic_polars_columns(customers, quick, column, kind):
    assert kind_of_odd(pl.from_pandas(customers).with_columns(odd=column), quick) == kind


def test_types_that_arrow_cannot_open_are_named(tmp_path):
    pl.DataFrame({"x": pl.Series([1], dtype=pl.Int128)}).write_parquet(tmp_path / "long")
    pd.DataFrame({"x": pd.cut(CODES, 3)}).to_feather(tmp_path / "cut")
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match="a type that Arrow cannot read"):
            read(path)


def periods_and_intervals():
    return pd.DataFrame(
        {
            "quarter": pd.PeriodIndex(["2024Q2", None], freq="Q"),
            "band": pd.IntervalIndex.from_breaks([0, 1, 2]),
        }
    )


def test_periods_are_dates_and_intervals_are_text(stored):
    table = read(stored(periods_and_intervals()))
    assert table["quarter"].to_pylist() == [pd.Timestamp("2024-04-01"), None]
    assert table["band"].to_pylist() == ["(0, 1]", "(1, 2]"]


def test_a_period_is_a_date_before_pandas_is_imported(tmp_path):
    periods_and_intervals().to_parquet(tmp_path / "t")
    script = (
        "import sys; from kurves.tables.sources import read; print(read(sys.argv[1])['quarter'][0])"
    )
    command = [sys.executable, "-c", script, tmp_path / "t"]
    assert subprocess.check_output(command, text=True).startswith("2024-04-01")


@pytest.mark.parametrize(
    ("index", "names"),
    [
        (pd.RangeIndex(2), ()),
        (pd.Index([7, 3]), ()),
        (pd.Index(["a", "b"]), ("row name",)),
        (pd.Index([7, 3], name="id"), ("id",)),
        (pd.Index([7, 3], name="x"), ()),
        (pd.RangeIndex(5, 9, 2, name="id"), ("id",)),
        (pd.MultiIndex.from_arrays([["a", "b"], [7, 3]], names=["shop", "id"]), ("shop", "id")),
    ],
)
def test_an_index_has_a_name_but_no_position(stored, index, names):
    table = read(stored(pd.DataFrame({"x": [1, 2], "y": [3, 4]}, index=index)))
    assert (table.names, table.index_names, table.find(-1)) == (["x", "y"], names, "y")
    wider, _ = with_column(table, [5, 6], "z")
    for level, name in enumerate(names):
        assert wider[wider.find(name.upper())].to_pylist() == list(index.get_level_values(level))


def test_the_index_can_give_the_time(customers, stored, quick):
    options = {"target": "churn", "time": "joined", **quick}
    found = baseline(stored(customers.set_index("joined")), **options).to_dict()
    assert found["models"] == baseline(customers, **options).to_dict()["models"]


def test_parquet_columns_are_loaded_on_demand(customers, tmp_path, monkeypatch):
    loaded = []
    monkeypatch.setattr(frames, "ordinary_field", lambda _, field: loaded.append(field.name))
    customers.set_index("customer").to_parquet(tmp_path / "t")
    read(tmp_path / "t")["rate"]
    assert loaded == ["rate"]
