import csv
import gzip
from typing import NamedTuple

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from kurves import InputError, baseline
from kurves.errors import in_a_command
from kurves.tables.sources import read


def text(table, **options):
    return table.to_csv(index=False, **options)


def formatted(table, **formats):
    return table.assign(
        **{name: table[name].map(write, na_action="ignore") for name, write in formats.items()}
    )


def european(value):
    return f"{value:,.2f}".translate(str.maketrans(",.", ".,"))


def dated(table, pattern):
    return text(table.assign(joined=pd.to_datetime(table.joined).dt.strftime(pattern)))


FORMS = {
    **{f"separator {s!r}": lambda t, s=s: text(t, sep=s, na_rep="NA") for s in ";\t| "},
    **{name: lambda t, e=name: text(t).encode(e) for name in ("utf-8-sig", "utf-16", "cp1252")},
    **{f"line end {e!r}": lambda t, e=e: text(t, lineterminator=e) for e in ("\r\n", "\r")},
    **{f"gaps as {g}": lambda t, g=g: text(t, na_rep=g) for g in ("?", "N/A", "NA", " ")},
    **{
        f"dates as {d}": lambda t, d=d: dated(t, d)
        for d in ("%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%d.%m.%Y", "%Y年%m月%d日")
    },
    "all quoted": lambda t: text(t, quoting=csv.QUOTE_ALL),
    "spaces after commas": lambda t: text(t, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "titles": lambda t: "Churn report\nMade on 3 May, by sales\n\n" + text(t),
    "padded titles": lambda t: "Churn report,,,,,,\n,,,,,,\n" + text(t),
    "empty rows": lambda t: text(t).replace("\n", "\n\n,,,,,,\n  \n", 9),
    "trailing separators": lambda t: text(t).replace("\n", ",\n"),
    "R row names": lambda t: t.set_axis(t.index + 1).to_csv(index_label=False),
    "pandas index": lambda t: t.to_csv(),
    "decimal commas": lambda t: text(t, sep=";", decimal=","),
    "thousands": lambda t: text(formatted(t, income="${:,.2f}".format)),
    "european thousands": lambda t: text(formatted(t, income=european, rate=european), sep=";"),
    "percentages": lambda t: text(formatted(t, rate="{:.0%}".format)),
    "letter case": lambda t: text(
        t.assign(
            churn=t.churn.where(t.index % 5 > 0, " " + t.churn.str.upper()),
            plan=t.plan.where(t.index % 3 > 0, t.plan.str.title()),
        )
    ),
}


@pytest.fixture
def outcome(quick):
    return lambda source: baseline(source, target="churn", **quick).to_dict()


@pytest.mark.parametrize("form", FORMS)
def test_every_text_form_gives_the_clean_result(customers, outcome, tmp_path, form):
    content = FORMS[form](customers)
    (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    assert outcome(tmp_path / "t.csv") == outcome(customers)


def test_every_other_source_gives_the_clean_result(customers, outcome, tmp_path):
    typed = customers.assign(joined=pd.to_datetime(customers.joined))
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(text(customers).encode()))
    typed.to_parquet(tmp_path / "t.parquet")
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["churn", "is the label"]}).to_excel(book, sheet_name="notes")
        typed.to_excel(book, sheet_name="data", index=False, startrow=2, startcol=1)
    frames = [typed, pl.from_pandas(typed), pa.table(typed), typed.astype({"plan": "category"})]
    for source in [*frames, *tmp_path.iterdir()]:
        assert outcome(source) == outcome(customers), source


def test_gbk_and_no_header(customers, outcome, tmp_path, quick):
    chinese = customers.rename(columns={"age": "年龄"}).replace({"café": "高级套餐"})
    (tmp_path / "gbk.csv").write_bytes(text(chinese).encode("gbk"))
    assert outcome(tmp_path / "gbk.csv") == outcome(chinese)
    (tmp_path / "bare.csv").write_bytes(text(customers, header=False).encode())
    assert (
        baseline(tmp_path / "bare.csv", target=-1, **quick).to_dict()["models"]
        == outcome(customers)["models"]
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda t: text(t)[:-20], "line 241"),
        (lambda t: text(t[:9]) + "C9,1,2,3,4,5,6,7\n" + text(t[9:], header=False), "line 11"),
        (
            lambda t: text(t[:9]) + 'C9,1,2,3,a,2020-01-01,"no\n' + text(t[9:], header=False),
            "line 11",
        ),
        (lambda t: "1,2\n" + text(t.iloc[:, 1:], header=False), "line 1:"),
        (lambda t: text(t)[:-2], "cut short"),
        (lambda t: text(t[:99]) + text(t[99:]), "header is repeated"),
        (lambda t: dated(t, "%m/01/%Y"), "'joined'.*ambiguous"),
        (
            lambda t: text(t.drop(columns="rate").assign(income="1,234"), sep="\t"),
            "'income'.*ambiguous",
        ),
        (lambda t: text(t.assign(churn=t.income)), "continuous"),
        (lambda t: text(t.assign(churn=t.customer)), "too few rows for so many classes"),
        (lambda t: text(t) + "Total,1,2,3,,,44\n", "summary of the others"),
        (lambda t: text(t.assign(churn=["0", "1", "1.0"] * 80)), "both 1 and 1.0"),
        (lambda t: text(t.assign(age=t.age * 1e305)), "'age', data row .* too large"),
        (lambda t: text(t[:0]), "empty"),
    ],
)
def test_damage_is_named(customers, tmp_path, damage, message):
    (tmp_path / "t.csv").write_bytes(damage(customers).encode())
    with pytest.raises(InputError, match=message):
        baseline(tmp_path / "t.csv", target=-1)


@pytest.mark.parametrize(
    ("name", "method"),
    [
        ("t.csv.gz", "to_csv"),
        ("t.csv.zip", "to_csv"),
        ("t.parquet", "to_parquet"),
        ("t.feather", "to_feather"),
        ("t.xlsx", "to_excel"),
        ("t.dta", "to_stata"),
    ],
)
def test_truncated_binary_files(customers, tmp_path, name, method):
    path = tmp_path / name
    getattr(customers, method)(path)
    assert read(path).rows == len(customers)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match="cannot be read"):
        read(path)


def test_a_truncated_xls_file(data, tmp_path):
    (tmp_path / "t.xls").write_bytes((data / "titanic3.xls").read_bytes()[:100_000])
    with pytest.raises(InputError, match="cannot be read"):
        read(tmp_path / "t.xls")


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, frame in sheets.items():
            frame.to_excel(book, sheet_name=name, index=False)
    return path


def second_sheet(training_path, path, **options):
    training = read(training_path, ["churn"], sheet="train")
    return read(path, training.names, besides=training, **options).reading.sheet


def test_two_sheets_with_the_target_are_ambiguous(customers, tmp_path):
    path = workbook(tmp_path / "t.xlsx", a=customers, b=customers[:50])
    with pytest.raises(InputError, match="one with sheet="):
        read(path, ["churn"])
    assert read(path, ["churn"], sheet="b").rows == 50


def test_the_training_sheet_is_not_its_own_test(customers, tmp_path, quick):
    notes = pd.DataFrame({"About": ["churn", "is the label"]})
    path = workbook(tmp_path / "t.xlsx", notes=notes, train=customers[:200], test=customers[200:])
    found = baseline(path, target="churn", sheet="train", test=path, **quick)
    apart = baseline(customers[:200], target="churn", test=customers[200:], **quick)
    assert found.to_dict()["models"] == apart.to_dict()["models"]
    assert second_sheet(path, path, sheet="train") == "train"

    alone = workbook(tmp_path / "alone.xlsx", notes=notes, train=customers)
    with pytest.raises(InputError, match=r"is the training table.*with test_sheet="):
        second_sheet(alone, alone, sheet_option="test_sheet")
    assert second_sheet(alone, alone, or_same=True) == "train"


def test_several_other_sheets_are_ambiguous(customers, tmp_path):
    unlabelled = customers.drop(columns="churn")
    path = workbook(tmp_path / "t.xlsx", train=customers, test=customers, new=unlabelled)
    with pytest.raises(InputError, match=r"'test', 'new'.*with predict_sheet="):
        second_sheet(path, path, sheet_option="predict_sheet")
    with in_a_command(), pytest.raises(InputError, match=r"with --predict-sheet\."):
        second_sheet(path, path, sheet_option="predict_sheet")


def test_the_sheet_of_another_workbook(customers, tmp_path):
    training = workbook(tmp_path / "t.xlsx", train=customers)
    notes = pd.DataFrame({"About": ["churn", "is the label"]})
    same_name = workbook(tmp_path / "a.xlsx", old=customers, train=customers[:50])
    same_columns = workbook(tmp_path / "b.xlsx", train=notes, may=customers)
    assert second_sheet(training, same_name) == "train"
    assert second_sheet(training, same_columns) == "may"
    with pytest.raises(InputError, match="no sheet 'june'"):
        second_sheet(training, same_columns, sheet="june")


@pytest.mark.parametrize("rows_before", [0, 20, 100_000])
@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("utf-8", "é"),
        ("utf-8", "女"),
        ("cp1252", "Zürich"),
        ("gbk", "是"),
        ("gbk", "男"),
        ("utf-16", "é"),
        ("utf-16-le", "a"),
        ("utf-16-be", "是"),
    ],
)
def test_one_short_word_is_enough_to_decode(tmp_path, encoding, word, rows_before):
    content = "x,y\n" + "2,b\n" * rows_before + f"1,{word}\n2,b\n" * 20
    (tmp_path / "t.csv").write_bytes(content.encode(encoding))
    assert read(tmp_path / "t.csv")["y"][rows_before].as_py() == word


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
@pytest.mark.parametrize("header", ["x,y", "xx,y", "xxx,y"])
def test_a_long_file_of_two_chinese_words(tmp_path, encoding, header):
    words = ["阳性", "阴性"]
    content = f"{header}\n" + f"1,{words[0]}\n2,{words[1]}\n" * 30_000
    (tmp_path / "t.csv").write_bytes(content.encode(encoding))
    assert read(tmp_path / "t.csv")["y"].unique().to_pylist() == words


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_late_in_a_long_file(tmp_path, encoding):
    (tmp_path / "t.csv").write_bytes(
        ("x,y\n" + "1,Bern\n" * 200_000 + "2,Zürich\n").encode(encoding)
    )
    assert read(tmp_path / "t.csv")["y"][-1].as_py() == "Zürich"


def test_a_named_encoding_is_obeyed(tmp_path):
    (tmp_path / "t.csv").write_bytes(("x,y\n" + "1,女\n" * 20).encode("gbk"))
    assert read(tmp_path / "t.csv", encoding="gbk")["y"][0].as_py() == "女"
    with pytest.raises(InputError, match="as ascii text"):
        read(tmp_path / "t.csv", encoding="ascii")


@pytest.mark.parametrize(
    "note", ['a\nb, "c"', "Dear Sir,\nthanks, truly\nyours, Ann", "one\n" * 300]
)
def test_line_breaks_inside_quotes(tmp_path, note):
    content = text(pd.DataFrame({"y": [1, 0], "note": [note, "d"]}), lineterminator="\n")
    (tmp_path / "t.csv").write_bytes(content.encode())
    assert read(tmp_path / "t.csv")["note"].to_pylist() == [note, "d"]


@pytest.mark.parametrize(("opens", "closes"), [(10, 210), (10, 11), (0, 30)])
@pytest.mark.parametrize("column", [0, 4, 6])
def test_two_stray_quotes_do_not_swallow_rows(customers, tmp_path, opens, closes, column):
    rows = [line.split(",") for line in text(customers).splitlines()]
    rows[opens][column] = '"' + rows[opens][column]
    rows[closes][column] += '"'
    (tmp_path / "t.csv").write_bytes("\n".join(map(",".join, rows)).encode())
    with pytest.raises(InputError, match=f"line {opens + 1}: a quote opens"):
        read(tmp_path / "t.csv")


@pytest.mark.parametrize(
    ("write", "options", "in_python", "in_the_command"),
    [
        (text, {"positive": "maybe"}, "positive='maybe' is not", "--positive maybe is not"),
        (text, {"encoding": "ascii"}, "with encoding=", "with --encoding"),
        (lambda t: dated(t, "%m/01/%Y"), {}, "with drop=", "with --drop"),
        (lambda t: text(t[["customer", "churn"]]), {}, "with keep=", "with --keep"),
    ],
    ids=["positive", "encoding", "drop", "keep"],
)
def test_a_remedy_is_written_as_the_user_would(
    customers, tmp_path, write, options, in_python, in_the_command
):
    path = tmp_path / "t.csv"
    path.write_bytes(write(customers).encode())
    with pytest.raises(InputError, match=in_python):
        baseline(path, target="churn", **options)
    with in_a_command(), pytest.raises(InputError, match=in_the_command):
        baseline(path, target="churn", **options)


class Expected(NamedTuple):
    target: str | int
    rows: int
    positive: str | None
    prevalence: float | None
    features: int
    findings: list[str]
    grouping_source: str | None = None


# These follow from the sizes of the classes alone, and say nothing of how a file was read.
ABOUT_CLASS_SIZES = {"imbalance", "few-positives"}
REAL = {
    "mammography.csv": (-1, 11183, "1", 0.023, 6, []),
    "phoneme.csv": (-1, 5404, "1", 0.29, 5, []),
    "german.csv": (-1, 1000, "2", 0.30, 20, []),
    "adult-train.csv": (-1, 32561, ">50K", 0.24, 14, []),
    "adult-test.csv": (-1, 16281, ">50K.", 0.24, 14, []),
    "bank-additional.csv": ("y", 4119, "yes", 0.11, 20, []),
    "Telco-Customer-Churn.csv": ("Churn", 7043, "Yes", 0.27, 19, []),
    "spambase.data": ("spamornot", 4601, "1", 0.39, 57, [], "duplicates"),
    "diabetes-iflytek-gbk.csv": ("患有糖尿病标识", 5070, "1", 0.38, 8, []),
    "Bank_Personal_Loan_Modelling.xlsx": ("Personal Loan", 5000, "1", 0.096, 12, ["outliers"]),
    "breast-cancer-wisconsin.data": (-1, 699, "4", 0.34, 9, [], "column"),
    "titanic3.xls": ("survived", 1309, "1", 0.38, 10, ["leak"], "column"),
    "titanic.parquet": ("Survived", 891, "1", 0.38, 7, ["label-noise"], "column"),
    "parkinsons.data": ("status", 195, "1", 0.75, 22, ["no-signal"], "prefix"),
    "occupancy-datatraining.txt": ("Occupancy", 8143, "1", 0.21, 6, ["leak"], "blocks"),
    "glass.csv": (-1, 214, None, None, 9, [], "blocks"),
    "ecoli.data": (-1, 336, None, None, 7, []),
    "winequality-white.csv": ("quality", 4898, None, None, 11, [], "duplicates"),
}


@pytest.mark.parametrize("name", REAL)
def test_real_tables(data, quick, name):
    expected = Expected(*REAL[name])
    found = baseline(data / name, target=expected.target, **quick).to_dict()
    assert found["rows"] == expected.rows
    assert found["positive"] == expected.positive
    assert found["prevalence"] == pytest.approx(expected.prevalence, abs=0.005)
    assert len(found["features"]) == expected.features
    assert (found["evaluation"]["grouping"] or {}).get("source") == expected.grouping_source
    codes = {finding["code"] for finding in found["findings"]}
    assert codes - ABOUT_CLASS_SIZES == set(expected.findings)
