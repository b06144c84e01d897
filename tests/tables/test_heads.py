import numpy as np
import openpyxl
import pandas as pd
import pytest

from kurves import baseline
from kurves.tables.sources import read

NAMES = ["size", "mass", "sick"]
MEASURED = [
    [round(size, 2), round(mass, 2), row % 2]
    for row, (size, mass) in enumerate(np.random.default_rng(0).normal(size=(40, 2)).tolist())
]
WORDS = [[["red", "blue", "green"][row % 3], ["yes", "no"][row % 2]] for row in range(40)]


@pytest.fixture(params=["csv", "xlsx"])
def saved(request, tmp_path):
    def save(rows):
        path = tmp_path / f"t.{request.param}"
        frame = pd.DataFrame(rows, dtype=object)
        write = frame.to_csv if request.param == "csv" else frame.to_excel
        write(path, header=False, index=False)
        return path

    return save


HEADS = {
    "letters above names": [["A", "B", "C"], NAMES],
    "counters above names": [["X1", "X2", "Y"], NAMES],
    "two languages": [NAMES, ["大小", "质量", "患病"]],
    "units": [NAMES, ["cm", "kg", ""]],
    "no units": [NAMES, ["-", "-", ""]],
    "one unit": [NAMES, ["", "(kg)", ""]],
    "units and a coding": [NAMES, ["cm", "kg", "0/1"]],
    "orange": [NAMES, ["c", "c", "d"], ["", "", "class"]],
    "groups": [["Body", "Body", "Outcome"], NAMES],
    "title, names and units": [["Ward 3", "", ""], NAMES, ["cm", "kg", "-"]],
}


@pytest.mark.parametrize("target", ["sick", -1])
@pytest.mark.parametrize("head", HEADS)
def test_every_head_gives_the_clean_result(saved, quick, head, target):
    clean = baseline(pd.DataFrame(MEASURED, columns=NAMES), target="sick", **quick)
    found = baseline(saved([*HEADS[head], *MEASURED]), target=target, **quick)
    assert found.to_dict() == clean.to_dict()


@pytest.mark.parametrize(
    ("head", "name"), [("letters above names", "C"), ("two languages", "患病")]
)
def test_a_name_from_either_row_finds_the_column(saved, head, name):
    table = read(saved([*HEADS[head], *MEASURED]), [name])
    assert (table.find(name), table.rows) == ("sick", 40)


@pytest.mark.parametrize("wanted", [[], ["y"]])
def test_groups_tell_repeated_names_apart(saved, wanted):
    head = [["Before", "", "After", "", ""], ["size", "mass", "size", "mass", "y"]]
    table = read(saved([*head, *([*row[:2], *row] for row in MEASURED)]), wanted)
    assert table.names == ["Before size", "Before mass", "After size", "After mass", "y"]


@pytest.mark.parametrize(
    "more", [[["颜色", "患病"]], [["discrete", "discrete"], ["", "class"]]], ids=["names", "orange"]
)
def test_a_second_header_above_words(saved, more):
    table = read(saved([["colour", "sick"], *more, *WORDS]), ["sick"])
    assert (table.names, table.rows) == (["colour", "sick"], 40)


@pytest.mark.parametrize(
    "rows",
    [
        WORDS,
        [["purple", "yes"], *WORDS],
        [["purple", ""], *WORDS],
        [[f"name {row}", f"town {row}"] for row in range(40)],
        [["cat", "pet"], ["oak", "tree"], ["rye", "grass"]],
        [["c", "d"], ["s", "t"]] * 20,
        [["unknown", "unknown", 1], *MEASURED],
        [["unknown", 2.5, ""], *MEASURED],
        [["<5", "<5", ""], *MEASURED],
        [["refused", "refused", "no"], *([*row[:2], ["no", "yes"][row[2]]] for row in MEASURED)],
    ],
)
def test_data_rows_are_not_taken_for_headers(saved, rows):
    assert read(saved([NAMES[-len(rows[0]) :], *rows]), ["sick"]).rows == len(rows)


def spectra():
    numbers = np.random.default_rng(1).normal(size=(60, 4)).round(2).tolist()
    return [[*row, ["good", "bad"][place % 2]] for place, row in enumerate(numbers)]


def test_a_header_of_numbers(saved):
    table = read(saved([[400, 410, 420, 430, "label"], *spectra()]), ["-1"])
    assert (table.names, table.rows) == (["400", "410", "420", "430", "label"], 60)
    unlabelled = [[400, 410, 420, 430], *(row[:4] for row in spectra())]
    assert read(saved(unlabelled), table.names).rows == 60


def test_a_header_of_dates(saved):
    days = ["2024-01-01", "2024-01-02", "2024-01-03", "2024-01-04"]
    assert read(saved([[*days, "label"], *spectra()])).names == [*days, "label"]


@pytest.mark.parametrize("first", [[0.1, -0.3, 0.5, 0.2, "rare"], [0.1, 0.2, 0.3, 0.4, "good"]])
def test_an_unusual_first_row_is_still_data(saved, first):
    table = read(saved([first, *spectra()]), ["-1"])
    assert (table.has_header, table.rows) == (False, 61)


def test_merged_cells_fill_their_range(tmp_path):
    book = openpyxl.Workbook()
    head = [["Survey"], ["region", "Body", None, "sick"], [None, "size", "mass", None]]
    regions = {0: "north", 20: "south"}
    body = [[regions.get(place), *row] for place, row in enumerate(MEASURED)]
    for row in [[], *head, *body]:
        book.active.append([None, *row])
    for cells in ("B2:E2", "B3:B4", "C3:D3", "E3:E4", "B5:B24", "B25:B44"):
        book.active.merge_cells(cells)
    book.save(tmp_path / "t.xlsx")
    table = read(tmp_path / "t.xlsx", ["sick"])
    assert table.names == ["region", *NAMES]
    assert table["region"].to_pylist() == ["north"] * 20 + ["south"] * 20
    assert table.find("Body mass") == "mass"
