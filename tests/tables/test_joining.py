"""Labels in another table, and rows that lack a score."""

import numpy as np
import pandas as pd
import pytest

from kurves import InputError, evaluate


@pytest.fixture
def whole():
    generator = np.random.default_rng(0)
    y = generator.random(200) < 0.3
    columns = {"id": np.arange(200) * 7 + 13_800_000_000, "score": generator.random(200) + y / 2}
    return pd.DataFrame(columns | {"site": generator.choice(["a", "b"], 200), "y": y})


def joined(scores, labels, **options):
    return evaluate(scores, target="y", score="score", labels=labels, id="id", **options).to_dict()


@pytest.mark.parametrize(
    "written",
    [lambda ids: ids, lambda ids: ids.astype(float), lambda ids: ids.map(" 00{}.0".format)],
)
def test_labels_are_matched_however_the_identifiers_are_written(whole, written, tmp_path):
    labels = whole.drop(columns="score").sample(frac=1, random_state=0)
    labels = labels.assign(id=written(labels.id))
    labels.rename(columns=str.upper).to_csv(tmp_path / "labels.csv", sep=";", index=False)
    expected = evaluate(whole, target="y", score="score", by="site").to_dict()
    assert joined(whole[["id", "score"]], labels, by="site") == expected
    stale = whole[["id", "score"]].assign(y=False)
    assert joined(stale, tmp_path / "labels.csv")["models"] == expected["models"]


def test_rows_without_a_partner_are_counted(whole):
    document = joined(whole[["id", "score"]][:150], whole[["id", "y"]][20:])
    assert (document["rows"], document["unlabelled"], document["unscored"]) == (130, 20, 50)


def test_identifiers_that_a_table_tells_apart_stay_apart():
    scores = {"id": ["7", "07", "a", "A", None], "score": [0.9, 0.1, 0.8, 0.2, 0.5]}
    labels = {"id": ["A", "a", "07", "7", None], "y": [0, 1, 0, 1, 1]}
    document = joined(scores, labels)
    assert document["models"]["score"]["auc"]["value"] == 1 and document["unlabelled"] == 1


def test_what_cannot_be_matched_is_refused(whole):
    scores, labels = whole[["id", "score"]], whole[["id", "y"]]
    with pytest.raises(InputError, match="'13800000000' more than once, so a score"):
        joined(scores, pd.concat([labels, labels[:1]]))
    with pytest.raises(InputError, match="group='id'"):
        joined(pd.concat([scores, scores[:1]]), labels)
    assert joined(pd.concat([scores, scores[:1]]), labels, group="id")["rows"] == 201
    with pytest.raises(InputError, match="none is in both"):
        joined(scores, labels.assign(id=labels.id.map("C{}".format)))
    with pytest.raises(InputError, match="go together"):
        evaluate(scores, target="y", score="score", labels=labels)


def test_complete_cases_leave_the_same_rows_for_every_model(whole):
    table = whole.assign(other=whole.score[::-1].to_numpy(), y=whole.y.where(whole.index > 1))
    table.loc[:9, "score"], table.loc[5:14, "other"] = None, None
    options = {"target": "y", "score": ["score", "other"]}
    with pytest.raises(InputError, match="complete_cases"):
        evaluate(table, **options)
    document = evaluate(table, **options, complete_cases=True).to_dict()
    assert (document["rows"], document["incomplete"], document["unlabelled"]) == (185, 13, 2)
    assert document["models"] == evaluate(table[15:], **options).to_dict()["models"]
    with pytest.raises(InputError, match="is 'high'"):
        evaluate(table.assign(other=[*table.other[:-1], "high"]), **options, complete_cases=True)
