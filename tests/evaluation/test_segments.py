import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from kurves import InputError, baseline, evaluate


def regions(rows=2000, seed=0, shift_in_the_north=1.5):
    """Positives are far more common in some regions, which is no weakness."""
    generator = np.random.default_rng(seed)
    region = generator.choice(["North", "South", "East", "West"], rows, p=[0.15, 0.5, 0.3, 0.05])
    y = generator.random(rows) < np.where(region == "South", 0.4, 0.15)
    shift = np.where(region == "North", shift_in_the_north, 1.5)
    return pd.DataFrame(
        {"y": y, "score": generator.normal(size=rows) + shift * y, "region": region}
    )


def judged(table, **options):
    return evaluate(table, target="y", score="score", **{"by": "region"} | options).to_dict()


def weak(document):
    return [one["evidence"] for one in document["findings"] if one["code"] == "weak-segment"]


def test_each_segment_is_counted_at_the_one_threshold():
    table = regions().astype({"y": float})
    table.loc[:40, "region"], table.loc[41:60, "y"] = None, None
    table.loc[table.region.eq("East") & (table.index > 1000), "region"] = " east"
    document = judged(table)
    threshold = document["models"]["score"]["decision"]["threshold"]
    table = table.dropna(subset="y").astype({"y": bool}).fillna("").replace(" east", "East")
    assert [one["value"] for one in document["segments"]] == ["East", "North", "South", "West", ""]
    for one in document["segments"]:
        rows = table[table.region == one["value"]]
        assert (one["rows"], one["decision"]["tp"]) == (
            len(rows),
            (rows.y & (rows.score >= threshold)).sum(),
        )
        assert one["auc"]["value"] == pytest.approx(roc_auc_score(rows.y, rows.score))


def test_a_segment_where_the_model_ranks_worse():
    [evidence] = weak(judged(regions(shift_in_the_north=0)))
    assert evidence["value"] == "North" and evidence["auc"] < 0.6 < 0.8 < evidence["elsewhere"]


def test_a_segment_where_the_threshold_finds_too_few():
    table = regions()
    table.loc[table.region == "East", "score"] -= 2
    [evidence] = weak(judged(table))
    assert evidence["value"] == "East" and evidence["recall"] < 0.3


def test_a_right_model_that_flags_few_where_the_risk_is_low_is_not_weak():
    table = regions(6000)
    table["score"] += (
        np.where(table.region == "South", np.log(0.4 / 0.6), np.log(0.15 / 0.85)) / 1.5
    )
    document = judged(table)
    recalls = [one["decision"]["recall"] for one in document["segments"]]
    assert max(recalls) - min(recalls) > 0.2 and not weak(document)


def test_equal_segments_are_seldom_called_weak():
    assert sum(bool(weak(judged(regions(600, seed)))) for seed in range(60)) <= 4


def test_a_measurement_is_cut_into_quarters_and_names_are_not():
    table = regions().assign(age=np.arange(2000) % 80 + 10, name=[f"n{i}" for i in range(2000)])
    values = [one["value"] for one in judged(table, by="age")["segments"]]
    assert values == ["10 – 29", "30 – 49", "50 – 69", "70 – 89"]
    with pytest.raises(InputError, match="2,000 different values"):
        judged(table, by="name")


def test_a_segment_of_one_class_still_has_its_counts():
    table = regions()
    table.loc[table.region == "West", "y"] = False
    west = judged(table, by=table.region)["segments"][-1]
    assert (
        west["auc"]["value"] is None
        and west["decision"]["fp"] + west["decision"]["tn"] == west["rows"]
    )


def test_a_baseline_keeps_the_column_as_a_feature(customers, quick):
    document = baseline(
        customers[:160], target="churn", test=customers[160:], by="plan", **quick
    ).to_dict()
    sizes = {one["value"]: one["rows"] for one in document["segments"]}
    assert "plan" in document["features"] and sizes == customers.plan[160:].value_counts().to_dict()


def test_a_few_groups_point_to_segments():
    findings = judged(regions(), by=None, group="region")["findings"]
    assert ["--by" in one["message"] for one in findings if one["code"] == "few-groups"] == [True]
