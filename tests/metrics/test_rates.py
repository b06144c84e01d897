import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import matthews_corrcoef

from kurves.metrics import rates
from kurves.metrics.sample import Sample

TP, FP, FN, TN = CELLS = 30, 20, 10, 140


def estimates(cells=CELLS, inflation=1.0, **known):
    truth = np.repeat([True, False, True, False], cells)
    flagged = np.repeat([True, True, False, False], cells)
    return rates.estimate_rates(Sample(truth, flagged * 1.0, **known), flagged, inflation)


def ends(estimate):
    return np.array([estimate.value, estimate.low, estimate.high])


def exact(hits, rows):
    return np.array([hits / rows, *stats.binomtest(hits, rows).proportion_ci()])


def propagated(formula):
    """For a formula that rises with recall and falls with FPR."""
    recall, least_recall, most_recall = exact(TP, TP + FN)
    fpr, least_fpr, most_fpr = exact(FP, FP + TN)
    value = formula(recall, fpr)
    down = np.hypot(formula(least_recall, fpr) - value, formula(recall, most_fpr) - value)
    up = np.hypot(formula(most_recall, fpr) - value, formula(recall, least_fpr) - value)
    return value, value - down, value + up


def mcc(tp, fp, fn, tn):
    return (tp * tn - fp * fn) / np.sqrt((tp + fp) * (tp + fn) * (tn + fp) * (tn + fn))


def test_each_rate_has_the_exact_binomial_interval():
    jaccard = exact(TP, TP + FP + FN)
    expected = {
        "precision": exact(TP, TP + FP),
        "recall": exact(TP, TP + FN),
        "fpr": exact(FP, FP + TN),
        "f1": 2 * jaccard / (1 + jaccard),
        "accuracy": exact(TP + TN, sum(CELLS)),
    }
    found = estimates()
    for name, interval in expected.items():
        assert ends(found[name]) == pytest.approx(interval), name


def test_precision_is_undefined_where_nothing_is_flagged():
    found = estimates((0, 0, 10, 20))
    assert np.isnan(ends(found["precision"])).all()
    assert ends(found["recall"]) == pytest.approx(exact(0, 10))


def test_inflation_weights_and_copies_leave_what_the_rows_are_worth():
    doubled = np.multiply(CELLS, 2)
    for found in (
        estimates(doubled, inflation=2),
        estimates(weights=np.full(200, 7.0)),
        estimates(doubled, weights=np.tile([3.0, 0.0], 200)),
        estimates(doubled, groups=np.arange(400) // 2),
        estimates(doubled, groups=np.arange(400) // 2, weights=np.full(400, 5.0)),
    ):
        for name, plain in estimates().items():
            assert ends(found[name]) == pytest.approx(ends(plain), abs=0.003, rel=0.004), name


def test_rates_at_another_prevalence_follow_from_recall_and_fpr():
    found = estimates(prevalence=0.02)
    formulas = {
        "precision": lambda recall, fpr: 0.02 * recall / (0.02 * recall + 0.98 * fpr),
        "f1": lambda recall, fpr: 0.04 * recall / (0.02 * recall + 0.98 * fpr + 0.02),
        "accuracy": lambda recall, fpr: 0.02 * recall + 0.98 * (1 - fpr),
    }
    for name, formula in formulas.items():
        assert ends(found[name]) == pytest.approx(propagated(formula)), name
    assert ends(found["recall"]) == pytest.approx(exact(TP, TP + FN))
    assert ends(found["fpr"]) == pytest.approx(exact(FP, FP + TN))


def test_a_share_stays_between_0_and_1():
    precision = estimates((1, 1, 9, 9), prevalence=0.5)["precision"]
    assert (precision.low, precision.high) == (0, 1)


@pytest.mark.parametrize("prevalence", [None, 0.02])
def test_a_new_rate_that_is_no_share_gets_an_interval(monkeypatch, prevalence):
    def of(counts):
        return mcc(counts.tp, counts.skew * counts.fp, counts.fn, counts.skew * counts.tn)

    monkeypatch.setattr(rates, "RATES", (*rates.RATES, rates.Rate("mcc", of)))
    share = prevalence or (TP + FN) / sum(CELLS)

    def formula(recall, fpr, share=share):
        return mcc(share * recall, (1 - share) * fpr, share * (1 - recall), (1 - share) * (1 - fpr))

    value, low, high = propagated(formula)
    if prevalence is None:  # The observed prevalence is uncertain too, and MCC rises with it here.
        below, above = (
            formula(TP / (TP + FN), FP / (FP + TN), end) for end in exact(TP + FN, 200)[1:]
        )
        low = value - np.hypot(value - low, value - below)
        high = value + np.hypot(high - value, above - value)
    assert ends(estimates(prevalence=prevalence)["mcc"]) == pytest.approx((value, low, high))
    backwards = estimates((FN, TN, TP, FP))["mcc"]
    expected = matthews_corrcoef([1, 0, 1, 0], [0, 0, 1, 1], sample_weight=CELLS)
    assert backwards.value == pytest.approx(expected)
    assert backwards.low < backwards.value < backwards.high < 0


def test_a_new_share_within_a_class_is_exact_at_any_prevalence(monkeypatch):
    share = rates.Share(hits=("tn",), among=("fp", "tn"))
    specificity = rates.Rate("specificity", lambda counts: 1 - counts.fpr, share)
    monkeypatch.setattr(rates, "RATES", (specificity,))
    assert ends(estimates(prevalence=0.02)["specificity"]) == pytest.approx(exact(TN, FP + TN))
