"""A test table, or rows to score, are read as training was and checked against it."""

import numpy as np
import pandas as pd
import pytest

from kurves import DriftWarning, InputError, baseline

may_drift = pytest.mark.filterwarnings("ignore::kurves.DriftWarning")


@pytest.fixture
def table(customers):
    generator = np.random.default_rng(1)
    is_member = (customers.churn == "yes") ^ (generator.random(240) < 0.2)
    return customers.assign(
        member=np.where(is_member, "yes", "no"),
        phone=generator.choice(["Yes", "No", "No service"], 240),
        sex=generator.choice(["Male", "Female"], 240),
        call=pd.to_timedelta(generator.integers(10, 9000, 240), "s").as_unit("s"),
        weight=[f"{kilos} kg" for kilos in generator.integers(50, 99, 240)],
    )


@pytest.fixture
def result(table, quick):
    return baseline(table, target="churn", **quick)


@pytest.mark.parametrize(("no", "yes"), ["NY", "FT", "否是", (0.0, 1.0), (False, True)])
def test_yes_and_no_in_any_spelling(table, result, quick, no, yes):
    spellings = {"no": no, "yes": yes, "No": str(no), "Yes": str(yes), "No service": "no_service"}
    other = table.assign(
        **{name: table[name].map(spellings) for name in ("member", "phone", "churn")}
    )
    assert result.predict(other).equals(result.predict(table))
    tested, expected = (
        baseline(table[:160], target="churn", test=rows[160:], **quick).to_dict()
        for rows in (other, table)
    )
    assert tested == expected


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.assign(call=t.call.dt.as_unit("us")),
        lambda t: t.assign(call=t.call.astype(str)),
        lambda t: t.assign(call=[str(length.to_pytimedelta()) for length in t.call]),
        lambda t: t.assign(weight=t.weight.str.replace(" kg", "KG")),
        lambda t: t.assign(weight=t.weight.str.removesuffix(" kg").astype(int)),
    ],
)
def test_the_same_quantity_written_otherwise(table, result, change):
    assert result.predict(change(table)).equals(result.predict(table))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(member=["maybe", *t.member[1:]]), "'maybe' is not yes or no"),
        (lambda t: t.assign(weight=t.weight.str.replace("kg", "lbs")), "'lb'.*training had 'kg'"),
        (lambda t: t.assign(call=t.call.dt.total_seconds()), "is not a duration"),
        (lambda t: t.assign(age=t.call), "is not a number"),
    ],
)
def test_what_cannot_be_read_as_training_was(table, result, change, message):
    with pytest.raises(InputError, match=message):
        result.predict(change(table))


@may_drift
def test_the_decimal_mark_and_date_order_of_training_hold(table, quick, tmp_path):
    table = table.assign(joined=pd.to_datetime(table.joined), income=table.income.round())
    new = table[(table.joined.dt.day <= 12) & table.income.between(1000, 99999)]

    def save(rows, name):
        rows.assign(income=rows.income.map("{:,.0f}".format).str.replace(",", ".")).to_csv(
            tmp_path / name, index=False, decimal=",", date_format="%d/%m/%Y"
        )
        return tmp_path / name

    result = baseline(save(table, "old.csv"), target="churn", keep="rate", **quick)
    from_file = result.predict(save(new.assign(rate=1), "new.csv"))["score"]
    assert from_file.to_pylist() == result.predict(new.assign(rate=1)).score.tolist()


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("sex", lambda t: t.sex.str[0]),
        ("sex", "M"),
        ("age", np.nan),
        ("plan", "NA"),
        ("member", ""),
    ],
)
def test_an_unusable_column(table, result, quick, column, cells):
    changed = table.assign(**{column: cells})
    for call in (
        lambda: result.predict(changed),
        lambda: baseline(table, target="churn", predict=changed),
    ):
        with pytest.raises(InputError, match=f"'{column}'.*unusable.*allow.drift"):
            call()
    with pytest.warns(DriftWarning, match=f"“{column}”"):
        assert len(result.predict(changed, allow_drift=True)) == 240
    allowed = baseline(table, target="churn", predict=changed, allow_drift=True, **quick)
    assert [own.evidence["column"] for own in allowed._run.findings if own.code == "drift"] == [
        column
    ]
    tested = baseline(table[:160], target="churn", test=changed[160:], **quick).to_dict()
    assert f"could not use “{column}”" in tested["verdict"].split(" knn ")[0]


@may_drift
def test_one_new_level_or_a_few_gaps_leave_a_column_usable(table, result):
    for rows in (
        table.assign(plan="premium"),
        table.assign(plan=["Pay_Later", "pay later"] * 120),
        table.assign(plan=["gold", "silver", *table.plan[2:]]),
        table[:3].assign(age=np.nan),
        table.assign(age=table.age.where(table.index % 3 > 0)),
    ):
        assert len(result.predict(rows)) == len(rows)


def test_the_training_table_is_never_its_own_test(table, quick, tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx") as book:
        table[:200].to_excel(book, sheet_name="train", index=False)
        table[200:].to_excel(book, sheet_name="test", index=False)
    found = baseline(path, target="churn", sheet="train", test=path, **quick).to_dict()
    assert found["evaluation"]["rows"] == 40
    with pytest.raises(InputError, match="very rows"):
        baseline(path, target="churn", sheet="train", test=path, test_sheet="train")
    with pytest.raises(InputError, match="very rows"):
        baseline(table, target="churn", test=table[::-1])


def test_time_runs_forward_into_the_test_table(table, quick):
    ordered = table.sort_values("joined")
    early, late = ordered[:160], ordered[160:]
    assert baseline(early, target="churn", time="joined", test=late, **quick)._run.models
    with pytest.raises(InputError, match=r"'joined', data row 1.*before the last training row"):
        baseline(late, target="churn", time="joined", test=early)


def test_a_training_period_of_one_class(table):
    table = table.assign(day=np.arange(240), churn=np.where(table.index > 200, table.churn, "no"))
    with pytest.raises(InputError, match="training period has only one class"):
        baseline(table, target="churn", time="day", holdout=0.3)


def test_identifiers_reach_the_files_as_written(table, quick, tmp_path):
    numbers = 13800138000 + 7 * np.arange(240.0)
    numbers[-1] = np.nan
    table = table.assign(phone_id=numbers).set_index("customer")
    table.to_parquet(tmp_path / "t.parquet")
    table.to_excel(tmp_path / "t.xlsx")
    for source in (table, tmp_path / "t.parquet", tmp_path / "t.xlsx"):
        baseline(source, target="churn", predict=source, out=tmp_path / "out", **quick)
        for name in ("predictions.csv", "scored.csv"):
            first = pd.read_csv(tmp_path / "out" / name, dtype=str).iloc[0]
            assert (first.customer, first.phone_id) == (table.index[0], "13800138000")
