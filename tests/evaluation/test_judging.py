import numpy as np
import pytest
import reference
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from kurves import InputError, baseline, evaluate, memory
from kurves.evaluation.records import Comparison
from kurves.metrics.differences import Difference
from kurves.metrics.ranking import Area


def model(*arguments, **options):
    return evaluate(*arguments, **options).to_dict()["models"]["model"]


def findings(*arguments, **options):
    found = evaluate(*arguments, **options).to_dict()["findings"]
    return {finding["code"]: finding["evidence"] for finding in found}


@pytest.mark.parametrize(
    ("measure", "z", "tests", "outcome"),
    [
        ("auc", 2, 1, "better"),
        ("auc", -2, 1, "worse"),
        ("auc", 2, 1.2, "unclear"),
        ("cost", 2, 1, "worse"),
    ],
)
def test_an_outcome_goes_by_the_adjusted_p_value(measure, z, tests, outcome):
    differences = {measure: Difference(value=z / 10, variance=0.01, freedom=None, tests=tests)}
    comparison = Comparison(
        model="new", baseline="old", differences=differences, deciding=[measure]
    )
    assert comparison.outcome == outcome


def test_a_narrow_win_is_unclear_among_many_rivals():
    y, old = reference.binormal(200, 200, 1, seed=0)
    # One of these is significant alone, but not as one of fifteen pairs.
    for shift in np.arange(0, 0.8, 0.02):
        _, new = reference.binormal(200, 200, 1 + shift, seed=1)
        [alone] = evaluate(y, {"old": old, "new": new}).to_dict()["comparisons"]
        if alone["outcome"] == "better":
            break
    copies = dict.fromkeys("abcd", old)
    among_many = evaluate(y, {"old": old, "new": new, **copies}).to_dict()["comparisons"][0]
    assert among_many["auc"]["p_holm"] == pytest.approx(15 * alone["auc"]["p_holm"])
    assert (alone["outcome"], among_many["outcome"]) == ("better", "unclear")


def test_select_names_what_tuning_maximises():
    generator, y = np.random.default_rng(2), np.arange(300) < 30
    # A small k finds the knot of positives, which helps AP. A large k ranks the rest, for AUC.
    X = generator.normal(size=(300, 2)) + 0.8 * y[:, None]
    X[:10] = generator.normal(-0.5, 0.15, size=(10, 2))
    grid = {"k": [1, 5, 15, 30], "weights": "distance", "p": 2, "scaling": "standard"}
    runs = {area: baseline(X, y, select=area, jobs=1, **grid).to_dict() for area in ("auc", "ap")}
    for area, run in runs.items():
        assert run["best"]["k"] == max(run["sweep"], key=lambda setting: setting[area])["k"]
    assert runs["auc"]["best"] != runs["ap"]["best"]
    assert runs["auc"]["best_by_fold"] != runs["ap"]["best_by_fold"]


@pytest.mark.parametrize(
    ("options", "basis"),
    [
        ({}, "corrected"),
        ({"max_fpr": 0.3, "observed": True}, "corrected"),
        ({"max_fpr": 0.001}, "plain"),
        ({"threshold": 0}, "plain"),
        ({"top": 5}, "plain"),
    ],
)
def test_only_a_threshold_that_the_labels_chose_is_corrected(options, basis):
    decision = model(*reference.binormal(9, 11, 1, seed=0), **options)["decision"]
    assert decision["basis"] == basis
    plain = {"value": decision["recall"], **decision["intervals"]["recall"]}
    assert (decision["expected"]["recall"] == plain) == (basis == "plain")


def test_rates_over_folds_are_less_sure_than_those_of_a_fixed_model():
    y, scores = reference.binormal(100, 200, 1, seed=0)
    fixed, folded = (
        model(y, scores, threshold=0.5, fold=folds)["decision"]["intervals"]["recall"]
        for folds in (None, np.arange(300) % 5)
    )
    assert folded["low"] < fixed["low"] < fixed["high"] < folded["high"]


def test_figures_that_only_some_runs_have():
    y, scores = reference.binormal(20, 40, 1, seed=0)
    partial = model(y, scores, max_fpr=0.3)["partial_auc"]
    assert partial == pytest.approx(roc_auc_score(y, scores, max_fpr=0.3))
    assert model(y, scores)["at_half"] is None
    assert model(y, scores, max_fpr=0)["partial_auc"] is None
    thin_folds = model(y, scores, fold=np.arange(60) % 3)
    assert thin_folds["pooled_ap"] == pytest.approx(reference.ap(y, scores))
    assert model(y, scores, fold=np.arange(60) % 2)["pooled_ap"] is None
    assert model(y[15:], scores[15:])["pooled_ap"] is None
    for lowest, highest in [(-0.01, 1), (0, 1.01)]:
        assert model([0, 1], [lowest, highest])["brier"] is None
    assert model([0, 1], [-1e-7, 1 + 1e-7])["brier"] == pytest.approx(0)


def test_weighted_figures_of_probabilities():
    y, scores, weights = [0, 1, 0, 1], [0.2, 0.4, 0.5, 0.9], [1, 2, 3, 4]
    found = model(y, scores, weight=weights)
    assert found["brier"] == pytest.approx((0.04 + 2 * 0.36 + 3 * 0.25 + 4 * 0.01) / 10)
    # The isotonic fit pools the two middle rows at 2/5.
    recalibrated = (2 * 0.6**2 + 3 * 0.4**2) / 10
    del found["calibration"]["slope"], found["calibration"]["intercept"]
    assert found["calibration"] == pytest.approx(
        {
            "miscalibration": found["brier"] - recalibrated,
            "discrimination": 0.24 - recalibrated,
            "uncertainty": 0.24,
        }
    )
    assert (found["at_half"]["tp"], found["at_half"]["fp"]) == (4, 3)
    decision = model(y, scores, weight=weights, threshold=0.5)["decision"]
    assert [decision[cell] for cell in ("tp", "fp", "fn", "tn")] == [4, 3, 2, 1]


def test_weighted_figures_of_many_classes():
    scores = np.array([[0.5, 0.5, 0], [0, 1, 0], [0.6, 0, 0.4]])
    found = model([0, 1, 2], scores, weight=[1, 2, 5])
    assert found["brier"] == pytest.approx((0.5 + 0 + 5 * 0.72) / 8)
    assert found["confusion"] == [[1, 0, 0], [0, 2, 0], [5, 0, 0]]
    assert (found["accuracy"], found["majority_accuracy"]) == (3 / 8, 5 / 8)
    assert model([0, 1, 2], scores * 2)["brier"] is None


@pytest.mark.parametrize("prevalence", [None, 0.1])
def test_cost_and_benefit_match_a_full_search(prevalence):
    y, scores = reference.binormal(30, 50, 1, seed=0)
    scores, share = expit(scores), prevalence or 30 / 80
    result = evaluate(y, scores, cost_fp=2, cost_fn=400, prevalence=prevalence)
    found = result._run.models[0].usefulness
    assert (found.ratios[0], found.ratios[-1]) == pytest.approx((0.1, 400))
    _, tp, fp = np.array([(np.inf, 0, 0), *reference.counts(y, scores)]).T
    for ratio, cost in zip(found.ratios, found.cost, strict=True):
        least = ((1 - share) * fp / 50 + ratio * share * (1 - tp / 30)).min()
        assert cost == pytest.approx(least / min(1 - share, ratio * share))
    for cut, benefit in zip(found.probabilities, found.benefit, strict=True):
        recall, fpr = np.mean(scores[y] >= cut), np.mean(scores[~y] >= cut)
        assert benefit == pytest.approx(share * recall - (1 - share) * fpr * cut / (1 - cut))
    assert evaluate(y, scores + 1)._run.models[0].usefulness.benefit is None


@pytest.mark.parametrize("are_probabilities", [False, True])
def test_the_distribution_is_a_histogram_of_each_class(are_probabilities):
    y, scores = reference.binormal(30, 50, 1, seed=0)
    scores = expit(scores) if are_probabilities else scores
    span = (0, 1) if are_probabilities else (scores.min(), scores.max())
    found = evaluate(y, scores)._run.models[0].distribution
    for shares, rows in ((found.positives, y), (found.negatives, ~y)):
        counts, edges = np.histogram(scores[rows], len(shares), span)
        np.testing.assert_allclose(shares, counts / rows.sum(), atol=1e-12)
        np.testing.assert_allclose(found.edges, edges, atol=1e-12)


@pytest.mark.parametrize(
    ("positives", "negatives", "shift", "codes"),
    [
        (50, 50, 1.5, []),
        (49, 50, 1.5, ["few-positives"]),
        (50, 49, 1.5, ["few-positives"]),
        (64, 159, 1.5, []),
        (64, 161, 1.5, ["imbalance"]),
        (161, 64, 1.5, ["imbalance"]),
        (100, 100, 0, ["no-signal"]),
        (100, 100, -0.7, ["reversed"]),
        (20, 200, -2, ["reversed", "few-positives", "imbalance"]),
    ],
)
def test_findings_about_sizes_and_skill(positives, negatives, shift, codes):
    assert list(findings(*reference.binormal(positives, negatives, shift, seed=0))) == codes


def test_few_distinct_scores_are_a_finding_unless_they_suffice():
    y, scores = reference.binormal(100, 100, 1.5, seed=0)
    ranks = scores.argsort().argsort()
    assert findings(y, ranks * 10 // 200) == {"coarse-scores": {"model": "model", "distinct": 10}}
    assert findings(y, ranks * 11 // 200) == {}
    assert findings(y, y * 1.0) == {}
    assert "coarse-scores" not in findings([0, 1, 0, 1], [1, 2, 3, 4])


def test_scores_of_the_winning_class_are_recognised():
    y, scores = reference.binormal(100, 100, 0, seed=0)
    for values, kind in [
        (expit(abs(scores)), "winner"),
        (expit(scores), "main"),
        (0.5 + abs(scores), "main"),
        (0.5 + expit(scores) / 10, "main"),
        (0.6 + expit(scores) / 3, "main"),
    ]:
        assert [finding.kind for finding in evaluate(y, values)._run.findings] == [kind]
    of_three_classes = expit(abs(scores[:198])).reshape(-1, 3)
    found = evaluate(np.arange(66) % 3, of_three_classes)._run.findings
    assert [finding.kind for finding in found if finding.code == "no-signal"] == ["main"]


def test_wrong_labels_are_told_from_overlap():
    y, scores = reference.binormal(1000, 1000, 2.5, seed=0)
    chances = expit(2.5 * (scores - 1.25))
    assert findings(y, chances) == {}

    noisy = y ^ (np.arange(2000) % 12 == 0)
    document = evaluate(noisy, chances).to_dict()
    sure_of_yes, sure_of_no = chances >= chances[noisy].mean(), chances <= chances[~noisy].mean()
    doubted = np.flatnonzero(np.where(noisy, sure_of_no, sure_of_yes))
    confidence = np.maximum(chances, 1 - chances)
    worst = doubted[np.argsort(-confidence[doubted])][:20]
    surest = np.where(
        chances > 0.5,
        chances >= np.quantile(chances[chances > 0.5], 0.75),
        chances <= np.quantile(chances[chances <= 0.5], 0.25),
    )
    [finding] = document["findings"]
    assert finding["evidence"] == {
        "doubted": len(doubted),
        "rate": pytest.approx(np.mean(noisy[surest] != (chances[surest] > 0.5))),
        "rows": (worst + 1).tolist(),
    }
    assert [doubt["confidence"] for doubt in document["review"]] == pytest.approx(confidence[worst])
    for not_fine_probabilities in (scores, (chances * 9).round() / 9):
        assert evaluate(noisy, not_fine_probabilities).to_dict()["review"] == []


@pytest.mark.parametrize(("every", "is_listed"), [(5, True), (3, False)])
def test_a_weak_model_does_not_accuse_the_labels(every, is_listed):
    y, scores = reference.binormal(500, 500, 3, seed=0)
    document = evaluate(y ^ (np.arange(1000) % every == 0), expit(scores - 1.5)).to_dict()
    assert document["findings"] == []
    assert bool(document["review"]) == is_listed


def test_equal_scores_still_have_bins():
    found = evaluate([0, 1], [7, 7])._run.models[0].distribution
    assert (found.edges[0], found.edges[-1], found.positives[0]) == (7, 8, 1)


def test_folds_of_one_class_are_refused_with_their_cause():
    y, scores, folds = [0, 1, 0, 1], [1, 2, 3, 4], [1, 1, 2, 2]
    with pytest.raises(InputError, match="two classes, so AUC"):
        evaluate(y, scores, fold=y)
    with pytest.raises(InputError, match="two classes with a weight above 0"):
        evaluate(y, scores, fold=folds, weight=[1, 0, 0, 1])


def test_the_memory_asked_for_grows_with_rows_models_and_classes(monkeypatch):
    def bytes_needed(y, scores):
        asked = []
        monkeypatch.setattr(memory, "require", lambda size, job: asked.append(size))
        evaluate(y, scores)
        return asked[-1]

    y, scores = reference.binormal(30, 30, 1, seed=0)
    one = bytes_needed(y, scores)
    assert one >= scores.nbytes
    assert bytes_needed(y.repeat(3), {"a": scores.repeat(3), "b": -scores.repeat(3)}) == 6 * one
    labels = np.arange(60) % 3
    assert bytes_needed(labels, np.eye(3)[labels]) >= 3 * one


def test_ap_leads_only_where_the_classes_are_imbalanced():
    balanced, rare = (reference.binormal(100, negatives, 1, seed=0) for negatives in (100, 400))
    assert [evaluate(*case)._run.lead for case in (balanced, rare)] == [Area.AUC, Area.AP]
    assert findings(*rare)["imbalance"] == pytest.approx({"smallest": 0.2, "majority": 0.8})


def test_errors_among_tied_sure_scores_are_not_called_label_noise():
    y = np.arange(1000) % 2 == 0
    chances = np.where(y, 0.9, 0.1)
    chances[:40] += np.where(y[:40], -1, 1) * np.linspace(0.01, 0.3, 40)
    document = evaluate(y ^ (np.arange(1000) % 11 == 0), chances).to_dict()
    assert document["review"] and document["findings"] == []
