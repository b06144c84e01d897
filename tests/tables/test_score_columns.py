import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, softmax

from kurves import InputError, evaluate

GENERATOR = np.random.default_rng(0)
Y = (GENERATOR.random(300) < 0.25).astype(int)
CHANCE = expit(GENERATOR.normal(size=300) + 3 * Y - 2)
THREE = GENERATOR.integers(3, size=300)
SHARES = softmax(GENERATOR.normal(size=(300, 3)) + 2 * np.eye(3)[THREE], axis=1)


def judged(y, **columns):
    return evaluate(pd.DataFrame({"y": y, **columns}), target="y", score=list(columns)).to_dict()


@pytest.mark.parametrize("name", ["p{}", "prediction_score_{}", "P(y={})", "{}_prob", "score_{}.0"])
def test_a_column_for_each_class_is_one_model(name):
    two = judged(Y, **{name.format(0): 1 - CHANCE, name.format(1): CHANCE})
    assert two["models"] == evaluate(Y, CHANCE).to_dict()["models"]
    three = judged(THREE, **{name.format(c): SHARES[:, c] for c in (2, 0, 1)})
    assert three["models"] == evaluate(THREE, SHARES).to_dict()["models"]


def test_several_models_each_with_a_column_for_each_class():
    labels = np.array(["cat", "wildcat", "dog"])
    columns = {
        f"{model}_{label}": shares[:, place]
        for model, shares in (("rf", SHARES), ("xgb", SHARES[::-1]))
        for place, label in enumerate(labels)
    }
    found = judged(labels[THREE], **columns)
    assert list(found["models"]) == ["rf", "xgb"] and found["comparisons"][0]["outcome"] == "worse"


def test_a_class_that_no_row_has():
    shares = np.column_stack([0.9 * SHARES, np.full(300, 0.1)])
    labels = np.array(list("abc"))[THREE]
    model = judged(labels, **{f"prob_{c}": shares[:, i] for i, c in enumerate("abcd")})["models"][
        "model"
    ]
    assert list(model["classes"]) == list("abc")
    assert model["auc"] == evaluate(THREE, SHARES).to_dict()["models"]["model"]["auc"]
    assert model["brier"] == pytest.approx(((shares - np.eye(4)[THREE]) ** 2).sum(axis=1).mean())

    shares[:30] = [0.1, 0.1, 0.1, 0.7]  # To predict the absent class is to be wrong.
    result = evaluate(THREE, shares)
    assert (
        result.to_dict()["models"]["model"]["accuracy"] == (shares.argmax(axis=1) == THREE).mean()
    )
    assert "not in the means over classes: 3" in result.to_html()


@pytest.mark.parametrize("y", [Y, 1 - Y])
def test_the_score_of_the_predicted_class(y):
    chance = CHANCE if y is Y else 1 - CHANCE
    table = pd.DataFrame(
        {"y": y, "prediction_label": (chance > 0.5) * 1, "s": np.maximum(chance, 1 - chance)}
    )
    with pytest.raises(InputError, match="score of the predicted class"):
        evaluate(table, target="y", score="s")
    assert (
        evaluate(table.assign(s=0.5 + chance / 2), target="y", score="s")._run.models[0].auc.value
        > 0.9
    )


def test_the_score_of_the_predicted_class_in_percent_at_another_threshold():
    table = pd.DataFrame({"y": Y, "pred": (CHANCE > 0.3) * 1})
    with pytest.raises(InputError, match="score of the predicted class"):
        evaluate(
            table.assign(s=100 * np.where(table.pred, CHANCE, 1 - CHANCE)), target="y", score="s"
        )
    assert evaluate(table.assign(s=CHANCE), target="y", score="s")._run.models


def test_columns_that_add_up_are_never_rivals():
    assert list(judged(np.where(Y, "yes", "no"), p0=1 - CHANCE, p1=CHANCE)["models"]) == ["model"]
    with pytest.raises(InputError, match=r"add up to 1.*'prob_1'"):
        judged(THREE + 1, p0=SHARES[:, 0], p1=SHARES[:, 1], p2=SHARES[:, 2])


def test_the_score_of_the_predicted_class_without_that_class():
    sure = np.maximum(CHANCE / 1.5, 1 - CHANCE / 1.5)
    assert "score of the predicted class" in evaluate(Y, sure).to_dict()["findings"][0]["message"]


def test_a_score_just_over_one_is_still_a_probability():
    scores = np.append(CHANCE[:-1], 1.0000000000000007)
    assert evaluate(Y, scores)._run.models[0].brier == pytest.approx(((scores - Y) ** 2).mean())
    assert "they are not probabilities" in evaluate(Y, 2 * scores).to_html()
