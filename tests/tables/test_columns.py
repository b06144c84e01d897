from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import psutil
import pytest

from kurves import InputError, baseline
from kurves.scaling.fitting import MOST_INDICATORS, SCALINGS, fit_scalings
from kurves.tables.schema import Asked, infer
from kurves.tables.sources import read

GENERATOR = np.random.default_rng(0)
UNIQUE = GENERATOR.choice(10**7, 200, replace=False)


def treatment(name, values, **options):
    table = read({name: values, "other": UNIQUE})
    return infer(table, table.names, Asked(**options))[2][0]


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("amount", UNIQUE, "number"),
        ("paid", UNIQUE, "number"),
        ("userId", UNIQUE, "identifier"),
        ("客户编号", UNIQUE, "identifier"),
        ("EmployeeNumber", np.sort(UNIQUE), "identifier"),
        ("CLIENTNUM", UNIQUE, "identifier"),
        ("voucher_no", UNIQUE, "identifier"),
        ("education-num", UNIQUE % 16, "number"),
        ("size", ["5k", "800", "7k", "2k"] * 50, "category"),
        ("size", ["70 kg", "154 lb"] * 100, "category"),
        ("flag", ["yes", "Y", "no", "N"] * 50, "boolean"),
        ("call", ["0:07:26", "0:12:00"] * 100, "duration"),
        ("n", np.arange(200) + 5, "counter"),
        ("code", [f"x{number}" for number in UNIQUE], "identifier"),
        ("note", [f"it was number {number} again" for number in UNIQUE], "text"),
        ("same", ["a"] * 200, "constant"),
        ("empty", [None] * 200, "constant"),
        ("flag", ["是", "否"] * 100, "boolean"),
        ("flag", [True, None, False, True] * 50, "boolean"),
        ("day", ["2024-02-29", "2024-03-01T10:00:00Z"] * 100, "date"),
        ("time", ["9:05", "13:45:10"] * 100, "date"),
        ("month", pd.Series(pd.period_range("2020-01", periods=200, freq="M")), "date"),
        ("band", pd.Series(pd.cut(UNIQUE, 4)), "category"),
        ("mixed", [1, "2", 3.5, "?"] * 50, "number"),
    ],
)
def test_kinds(name, values, kind):
    assert treatment(name, values).kind == kind


def test_overrides():
    assert treatment("id", UNIQUE, keep=["id"]).kind == "number"
    assert treatment("zip", UNIQUE % 3, categorical=["zip"]).levels == ("0", "1", "2")


def test_a_stray_word_is_reported(customers, quick):
    table = customers.astype({"age": object})
    table.loc[4, "age"] = "forty"
    table.loc[[0, 1], "churn"] = None
    summary = " ".join(repr(baseline(table, target="churn", **quick)).split())
    assert "“forty”; 1 in all, the first in data row 5): they are taken as gaps" in summary
    assert "no label: 2 of the rows" in summary


def values_of(cells, **others):
    table = read({"x": cells, **others})
    return infer(table, ["x"])[1].numbers[:, 0].tolist()


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["70 kg", "81.5kg", "90", "-2 KG"], [70, 81.5, 90, -2]),
        (["1 year", "3 years"], [1, 3]),
        (["1.200,5 m²", "7 m²"], [1200.5, 7]),
        (["25岁", "31岁"], [25, 31]),
        (["0:07:26", "26:00:01", "1 day, 0:00:02", "-1 days +23:59:59"], [446, 93601, 86402, -1]),
        (["73.7 mm Hg", "80 mm Hg"], [73.7, 80]),
        (["4.5 10^9/L", "6×10^9/L"], [4.5, 6]),
        (["1.25万", "8400", "2亿元"], [12500, 8400, 2e8]),
        (["12h 8m", "45m", "1小时30分"], [43680, 2700, 5400]),
        (["45:30", "1:02:10"], [2730, 3730]),
    ],
)
def test_units_and_durations(cells, values):
    assert values_of(cells) == values


def test_a_comma_in_one_column_shows_the_thousands_of_another(tmp_path):
    (tmp_path / "t.csv").write_text('rate,amount\n"-0,10",5.800\n"1,25",753\n')
    table = read(tmp_path / "t.csv")
    assert infer(table, table.names)[1].numbers.tolist() == [[-0.1, 5800], [1.25, 753]]


def test_the_table_is_searched_for_its_decimal_mark_once():
    loads = []
    table = read({f"x{i}": ["8.123", "7.001"] for i in range(50)})
    table = replace(table, load=lambda i, load=table.load: loads.append(i) or load(i))
    assert infer(table, table.names)[1].numbers[0].tolist() == [8.123] * 50
    assert len(loads) <= 10 * 50


@pytest.mark.parametrize(
    "pattern", ["%y-%m-%d", "%y/%m/%d", "%d/%m/%y", "%m-%d-%y", "%y年%m月%d日"]
)
@pytest.mark.parametrize("step", ["3D", "50D"])
def test_years_of_two_digits(pattern, step):
    days = pd.date_range("2004-01-05", periods=100, freq=step)
    assert values_of(list(days.strftime(pattern))) == values_of(days)


@pytest.mark.parametrize("cells", [["24-03-14", "24-03-15"], ["05-03-01", "14-03-01", "24-03-01"]])
def test_dates_that_do_not_show_their_order(cells):
    with pytest.raises(InputError, match="order of day, month and year"):
        values_of(cells)


def test_dates_of_birth_keep_their_century_in_a_later_table():
    days = pd.date_range("1935-01-05", "2004-12-01", freq="100D")
    table = read({"x": list(days.strftime("%d/%m/%y"))})
    schema, features, _ = infer(table, ["x"])
    assert features.numbers[:, 0].tolist() == values_of(days)
    assert schema.encode(read({"x": ["05/01/35"]})).numbers == features.numbers[0]


@pytest.mark.parametrize(
    ("training", "later", "value"),
    [
        (["0:12:08", "0:40:00"], "12:27", 747),
        (["9:12:08", "20:40:00"], "25:00:01", 90001),
        ([0, 1], "Y", 1),
        ([0, 1], "2", 2),
    ],
)
def test_training_settles_how_a_later_cell_is_read(training, later, value):
    schema = infer(read({"x": training}), ["x"])[0]
    assert schema.encode(read({"x": [later]})).numbers == value


def test_na_is_a_category():
    assert treatment("region", ["EU", "NA", "US", "?"] * 50).levels == ("eu", "na", "us")


def test_thousands_of_categories_stay_narrow():
    codes, labels = GENERATOR.integers(5000, size=(20_000, 1)) * 1.0, np.arange(20_000) % 2
    for scaling in fit_scalings(SCALINGS, codes, labels, np.array([5000]), 0).values():
        assert scaling.transform(codes).shape[1] <= MOST_INDICATORS


def test_limits(customers, monkeypatch):
    with pytest.raises(InputError, match="limit is 10,000"):
        read(np.zeros((2, 10_001)))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=1000))
    with pytest.raises(InputError, match="GB of memory"):
        baseline(customers, target="churn")
