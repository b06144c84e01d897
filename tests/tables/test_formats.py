import bz2
import gzip
import io
import json
import subprocess
import sys
import zipfile
from datetime import date, datetime, timedelta

import openpyxl
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest

from kurves import InputError, baseline
from kurves.tables.files import archives
from kurves.tables.sources import read


def contents(table):
    return {name: table[name].to_pylist() for name in table.names}


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def written(method, **options):
    def write(frame):
        buffer = io.BytesIO()
        getattr(frame, method)(buffer, **options)
        return buffer.getvalue()

    return write


def arrow_stream(frame):
    table, buffer = pa.table(frame), io.BytesIO()
    with pa.ipc.new_stream(buffer, table.schema) as stream:
        stream.write(table)
    return buffer.getvalue()


as_csv = written("to_csv", index=False)
ARFF_HEADER = """% Customers, and whether they left
@RELATION 'churn data'
@ATTRIBUTE customer string
@ATTRIBUTE\tage\tINTEGER
@attribute 'income' real % a year's
@attribute rate numeric
@attribute plan {basic, plus, café}
@attribute joined date "yyyy-MM-dd"
@attribute churn {no,yes}
@data
"""
KEEL_HEADER = """@relation churn
@attribute customer string
@attribute age integer [18, 80]
@attribute income real[0.0,1e6]
@attribute rate real [0.0, 1.0]
@attribute plan{basic,plus,café}
@attribute joined string
@attribute churn {no, yes}
@inputs customer, age, income, rate, plan, joined
@outputs churn
@data
"""
FORMATS = {
    "arff": lambda t: ARFF_HEADER + t.to_csv(index=False, header=False, na_rep="?"),
    "keel": lambda t: (
        KEEL_HEADER + t.to_csv(index=False, header=False, na_rep="<null>").replace(",", ", ")
    ),
    "json lines": lambda t: t.to_json(orient="records", lines=True),
    "json records": lambda t: t.to_json(orient="records", indent=2),
    "wrapped json": lambda t: t.to_json(orient="table", index=False),
    "parquet": written("to_parquet"),
    "feather": written("to_feather"),
    "arrow stream": arrow_stream,
    "excel": written("to_excel", index=False),
    "stata 12": written("to_stata", write_index=False, version=114),
    "stata 14": written("to_stata", write_index=False, version=118),
    "gzip": lambda t: gzip.compress(as_csv(t)),
    "bzip2": lambda t: bz2.compress(as_csv(t)),
    "zip": lambda t: zipped(
        {"d/": "", "d/t.csv": as_csv(t), "d/README.txt": "Hi", "__MACOSX/d/._t.csv": "\0"}
    ),
    "zip of parquet": lambda t: zipped({"t": written("to_parquet")(t)}),
    "zip of excel": lambda t: zipped({"t": written("to_excel", index=False)(t)}),
}


@pytest.fixture
def file(tmp_path):
    """Save content under a name that says nothing true of its format."""

    def save(content):
        path = tmp_path / "table.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_gives_the_clean_result(customers, file, quick, name):
    path = file(FORMATS[name](customers))
    found = baseline(path, target="churn", **quick).to_dict()
    assert found == baseline(customers, target="churn", **quick).to_dict()
    assert read(path).path == path


@pytest.mark.parametrize("first", ["PAR1", "FEA1", "BMI", "ID3", "MZ", "[id]", "{id}", "@id", "%"])
def test_a_header_may_begin_like_another_format(file, first):
    assert read(file(f"{first},y\n" + "1,a\n2,b\n" * 20)).names == [first, "y"]


def test_arff_values(file):
    table = read(
        file(
            "@relation r\r\n@attribute 'a note' string\r\n@attribute day date 'dd/MM/yyyy'\r\n"
            "@attribute code {1,2}\r\n@data\r\n'it\\'s, fine',01/02/2024,1\r\n% skipped\r\n?,?,2\r\n"
        )
    )
    assert contents(table) == {
        "a note": ["it's, fine", None],
        "day": [datetime(2024, 2, 1), None],
        "code": ["1", "2"],
    }
    assert pa.types.is_dictionary(table["code"].type)


def test_sparse_arff_omits_zeros_and_first_levels(file):
    path = file("@relation r\n@attribute x real\n@attribute y {no,yes}\n@data\n{0 2.5}\n{1 yes}\n")
    assert contents(read(path)) == {"x": [2.5, 0], "y": ["no", "yes"]}


def test_json_nesting_and_mixed_types(file):
    records = [
        {"a": {"b": 1, "c": {"d": True}}, "mixed": 1, "tags": ["x"], "id": 2**70},
        {"a": None, "mixed": "two", "late": 0.5, "id": 1},
    ]
    assert contents(read(file("\n".join(map(json.dumps, records))))) == {
        "a.b": [1, None],
        "a.c.d": [True, None],
        "mixed": ["1", "two"],
        "tags": ['["x"]', ""],
        "id": [str(2**70), "1"],
        "late": [None, 0.5],
    }


def test_libsvm(file):
    path = file("# counts\n-1\n+1 1:23 3:0.5 # first\n-1 2:16\n")
    assert contents(read(path)) == {
        "feature 1": [0, 23, 0],
        "feature 2": [0, 0, 16],
        "feature 3": [0, 0.5, 0],
        "label": [-1, 1, -1],
    }
    assert read(path).find(-1) == "label"
    assert read(path, ["feature 5"])["feature 5"].to_pylist() == [0, 0, 0]


def test_spss_labels_and_missing_codes(tmp_path):
    frame = pd.DataFrame({"age": [30, 999, 90], "sick": [1, 2, 9]})
    pyreadstat.write_sav(
        frame,
        tmp_path / "t",
        variable_value_labels={"age": {90: "90 or more"}, "sick": {1: "yes", 2: "no"}},
        missing_ranges={"age": [999], "sick": [9]},
    )
    assert contents(read(tmp_path / "t")) == {"age": [30, None, 90], "sick": ["yes", "no", ""]}


def test_comments_and_fences_around_json(file):
    assert contents(read(file('```json\n# rows\n{"x": 1}\n{"x": 2}\n```\n'))) == {"x": [1, 2]}


def test_the_missing_extra_is_named(customers, file, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(InputError, match=r"kurves\[stats\]"):
        read(file(FORMATS["stata 14"](customers)))


def test_excel_cells_keep_their_types(tmp_path):
    columns = {
        "phone": [13800138000, 13800138001],
        "size": [1.5, 2],
        "paid": [True, False],
        "day": [date(2024, 1, 2), None],
        "seen": [datetime(2024, 1, 2), datetime(2024, 1, 2, 3, 4)],
        "wait": [timedelta(minutes=7), timedelta(hours=30)],
    }
    book = openpyxl.Workbook()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    book.save(tmp_path / "t.xlsx")
    table = read(tmp_path / "t.xlsx")
    assert contents(table) == columns
    assert (table["phone"].type, table["paid"].type) == (pa.int64(), pa.bool_())


def test_long_identifiers_reach_the_output_as_written(customers, tmp_path, quick):
    path = tmp_path / "t.xlsx"
    customers.assign(customer=13800138000 + customers.index).to_excel(path, index=False)
    baseline(path, target="churn", predict=path, out=tmp_path / "out", **quick)
    for name in ("predictions.csv", "scored.csv"):
        assert "13800138000," in (tmp_path / "out" / name).read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "Parquet, Feather"),
        (b"SQLite format 3\0" + bytes(500), "Parquet, Feather"),
        (zipped({"[Content_Types].xml": "", "word/document.xml": ""}), "Parquet, Feather"),
        (gzip.compress(gzip.compress(gzip.compress(b"x,y\n1,2\n"))), "Parquet, Feather"),
        (zipped({"train.csv": "x", "test.csv": "x"}), "'train.csv', 'test.csv'"),
        (zipped({"folder/": ""}), "no table"),
        (
            b"x,y\n" + b"".join(b"%d,a\n" % row for row in range(50)) + b"2,b\0\n",
            "line 52 holds a NUL",
        ),
        (b"", "empty"),
        ("[]", "empty"),
        ('{"x": 1}\n{"x": 2}\n{"x": ', "line 3: this is not valid JSON"),
        ('{"x": {"0": 1, "1": 2}}', "not one list of records"),
        ("1 1:1 900000000:1\n", "limit is 268,435,456"),
        ("1 1:1\n0 2:1 1:1\n", "cannot be read as LIBSVM"),
        ("@relation r\n% c\n@attribute x real\n@data\n1\n2,5%\n", "line 6: .* does not fit"),
        ("@relation r\n@attribute bag relational\n@data\n", "line 2: .* cannot be read"),
        ("@relation r\n@attribute x real\n", "@data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "bytes",
)
def test_what_cannot_be_read_is_explained(file, content, message):
    with pytest.raises(InputError, match=message):
        read(file(content))


@pytest.mark.parametrize("name", ["zip", "gzip"])
def test_the_unpacked_size_is_bounded(customers, file, monkeypatch, name):
    monkeypatch.setattr(archives, "MOST_BYTES", 5_000)
    with pytest.raises(InputError, match="over 5,000 bytes"):
        read(file(FORMATS[name](customers)))


def test_reading_a_csv_imports_nothing_heavy(customers, file):
    script = (
        "import sys; from kurves.tables.sources import read; read(sys.argv[1]); print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, file(as_csv(customers))]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not {"sklearn", "pandas", "polars", "pyreadstat", "arff"} & set(imported)
