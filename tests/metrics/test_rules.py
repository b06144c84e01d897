import math
from dataclasses import replace

import numpy as np
import pytest
import reference
from scipy import stats

from kurves import InputError
from kurves.metrics import ranking
from kurves.metrics.promises import EVERYTHING, NOTHING
from kurves.metrics.rules import (
    BestF1,
    GivenThreshold,
    LeastCost,
    MaxFpr,
    MinPrecision,
    MinRecall,
    rule_from,
)
from kurves.metrics.sample import Sample

PROMISES = [MaxFpr(max_fpr=0.1), MinRecall(min_recall=0.8), MinPrecision(min_precision=0.7)]


def ranked(labels, **known):
    """Rows from the highest score down. The scores are 0, -1, -2 and on."""
    return Sample(np.array(labels, bool), -np.arange(len(labels), dtype=float), **known)


@pytest.mark.parametrize(
    ("options", "rule"),
    [
        ({"max_fpr": None, "seed": 3}, BestF1()),
        ({"prevalence": 0.1, "observed": np.True_}, BestF1(prevalence=0.1, observed=True)),
        ({"max_fpr": 0, "min_recall": None}, MaxFpr(max_fpr=0)),
        ({"min_recall": 1, "observed": True}, MinRecall(min_recall=1, observed=True)),
        ({"min_precision": np.float32(0.5)}, MinPrecision(min_precision=0.5)),
        ({"cost_fp": 0.5, "cost_fn": 4}, LeastCost(cost_fp=0.5, cost_fn=4)),
        ({"threshold": 0}, GivenThreshold(threshold=0)),
    ],
)
def test_options_name_one_rule(options, rule):
    assert rule_from(options) == rule


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_fpr": 0.1, "youden": True}, "max_fpr.* and youden.* different threshold rules"),
        ({"cost_fn": 2}, "both cost_fp.* and cost_fn"),
        ({"max_fpr": "0.1"}, "not a number"),
        ({"max_fpr": 1.5}, "max_fpr=1.5 is not a share"),
        ({"min_recall": -0.1}, "min_recall=-0.1 is not a share"),
        ({"min_precision": math.nan}, "not a share"),
        ({"cost_fp": 0, "cost_fn": 1}, "cost_fp=0 is no cost"),
        ({"cost_fp": 1, "cost_fn": math.inf}, "cost_fn=inf is no cost"),
        ({"threshold": math.inf}, "not finite"),
        ({"prevalence": 0}, "prevalence=0 is not a share"),
        ({"prevalence": 1, "max_fpr": 0.1}, "prevalence=1 is not a share"),
    ],
)
def test_options_that_name_no_rule_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        rule_from(options)


@pytest.mark.parametrize("rule", PROMISES, ids=lambda rule: rule.name)
def test_a_refitted_model_gets_a_wider_margin_than_a_fixed_one(rule):
    def room(rule, refit_gain):
        """By how much the scores that chose the threshold beat the promise, on average."""
        rates = []
        for seed in range(10):
            sample = Sample(*reference.binormal(1000, 2000, 1.5, seed), refit_gain=refit_gain)
            choice = rule.choose(sample)
            assert choice.met
            rates.append(getattr(sample.ranking.at(choice.threshold), rule.name[4:]))
        return abs(np.mean(rates) - rule.target)

    fixed, observed = room(rule, refit_gain=0), replace(rule, observed=True)
    assert 1.05 * fixed < room(rule, refit_gain=0.2) < 3 * fixed
    assert room(rule, refit_gain=0.2) < room(rule, refit_gain=0.5)
    assert room(observed, refit_gain=0.2) == room(observed, refit_gain=0) < fixed / 4


def test_a_fixed_model_gets_all_the_errors_that_a_binomial_test_allows():
    alternating = ranked([1, 0] * 200)
    allowed = max(errors for errors in range(200) if stats.binom.cdf(errors, 200, 0.1) <= 0.05)
    at_fpr = alternating.ranking.at(MaxFpr(max_fpr=0.1).choose(alternating).threshold)
    at_recall = alternating.ranking.at(MinRecall(min_recall=0.9).choose(alternating).threshold)
    assert (at_fpr.fp, at_recall.fn) == (allowed, allowed)


def test_promises_that_ask_nothing_find_every_positive():
    sample = ranked([0, 1, 0, 1, 0])
    for rule in (MaxFpr(max_fpr=1), MinPrecision(min_precision=0)):
        choice = rule.choose(sample)
        assert (choice.met, choice.threshold) == (True, -3)


def test_full_recall_needs_no_negative_below_it():
    assert MinRecall(min_recall=1, observed=True).choose(ranked([1, 0, 1])).threshold == -2


def test_too_few_rows_say_what_they_could_prove():
    sample = ranked([1] * 20 + [0] * 25)
    fpr, recall = MaxFpr(max_fpr=0.1).choose(sample), MinRecall(min_recall=0.9).choose(sample)
    assert (fpr.met, fpr.threshold, fpr.rows_available) == (False, NOTHING, 25)
    assert (recall.met, recall.threshold, recall.rows_available) == (False, EVERYTHING, 20)
    assert fpr.rows_needed == recall.rows_needed == 29
    assert fpr.observed_threshold == recall.observed_threshold == -19
    assert fpr.attainable == pytest.approx(
        stats.binomtest(0, 25, alternative="less").proportion_ci().high
    )
    assert recall.attainable == pytest.approx(
        stats.binomtest(20, 20, alternative="greater").proportion_ci().low
    )
    assert math.isnan(MaxFpr(max_fpr=0).choose(sample).rows_needed)
    assert MaxFpr(max_fpr=0.1).choose(ranked([1] * 20 + [0] * 29)).met


def test_a_model_that_is_too_weak_says_what_it_attains():
    sample = ranked([0] * 30 + [1] * 10 + [0] * 70)
    bound = stats.binomtest(30, 100, alternative="less").proportion_ci().high
    for rule, attainable in [
        (MaxFpr(max_fpr=0.1), bound),
        (MaxFpr(max_fpr=0.1, observed=True), 0.3),
        (MinPrecision(min_precision=0.5, observed=True), 0.25),
    ]:
        choice = rule.choose(sample)
        assert (choice.met, choice.threshold) == (False, NOTHING)
        assert choice.attainable == pytest.approx(attainable)
    assert MaxFpr(max_fpr=0.1).choose(ranked([0] * 50 + [1])).attainable == 1


def test_one_class_meets_no_rule():
    for rule in (*PROMISES, BestF1()):
        choice = rule.choose(ranked([1] * 99))
        assert not choice.met and math.isnan(choice.observed_threshold)
        assert choice.threshold == (EVERYTHING if rule.name == "min_recall" else NOTHING)


@pytest.mark.parametrize("block", [ranking.BLOCK, 17])
def test_precision_is_proven_down_to_the_first_test_that_fails(monkeypatch, block):
    monkeypatch.setattr(ranking, "BLOCK", block)
    labels = np.array([1] * 100 + [0, 1] * 300)
    flagged = np.arange(1, 701)
    p_values = stats.binom.sf(labels.cumsum() - 1, flagged, 0.7)
    # The risk is shared among the starts, at about 14, 28, 57, 114, 228 and 455 rows.
    first_failure = flagged[(p_values > 0.05 / 6) & (flagged > 100)][0]
    last_positive = np.flatnonzero(labels[: first_failure - 1])[-1]
    assert MinPrecision(min_precision=0.7).choose(ranked(labels)).threshold == -last_positive


def test_a_later_recovery_in_precision_does_not_resume_the_walk(monkeypatch):
    # The test fails among the first negatives, and would pass again after them, between two starts.
    sample = ranked([1] * 135 + [0] * 45 + [1] * 25 + [0] * 195)
    rule = MinPrecision(min_precision=0.7)
    assert rule.choose(sample).threshold == -134
    monkeypatch.setattr(ranking, "BLOCK", 1)
    assert rule.choose(sample).threshold == -134


def test_precision_at_another_prevalence_is_the_same_promise_rescaled():
    y, scores = reference.binormal(1000, 1000, 2, seed=0)
    # With nine times the negatives, a precision of 9/10 falls to 9/18.
    plain = MinPrecision(min_precision=0.9).choose(Sample(y, scores))
    rare = MinPrecision(min_precision=0.5).choose(Sample(y, scores, prevalence=0.1))
    assert plain.met and rare.threshold == plain.threshold


def test_a_precision_that_is_not_proven_says_what_it_would_take():
    choice = MinPrecision(min_precision=0.9).choose(ranked([1] * 25 + [0] * 25))
    assert not choice.met and choice.observed_threshold == -24
    assert 0.3 < choice.attainable < 25 / 49 and math.isnan(choice.rows_needed)
    close = MinPrecision(min_precision=0.7).choose(ranked([1, 1, 1, 0] * 25))
    assert not close.met and 0.55 < close.attainable < 0.7
    assert 100 < close.rows_needed < 300
    assert MinPrecision(min_precision=0.7).choose(ranked([1] * 15 + [0] * 10)).met


@pytest.mark.parametrize("rule", PROMISES, ids=lambda rule: rule.name)
def test_equal_weights_do_not_change_a_promise(rule):
    y, scores = reference.binormal(300, 600, 2, seed=0)
    heavy = rule.choose(Sample(y, scores, weights=np.full(900, 64.0)))
    assert heavy.met and heavy.threshold == rule.choose(Sample(y, scores)).threshold


def test_copies_of_the_positives_in_groups_prove_no_more_precision():
    copies = np.concatenate([np.arange(5).repeat(20), np.arange(5, 105)])
    distinct = ranked([1] * 5 + [0] * 100)
    rule = MinPrecision(min_precision=0.7)
    assert rule.choose(distinct[copies]).met
    assert not rule.choose(replace(distinct[copies], groups=copies)).met


def test_a_refit_is_trusted_less_where_the_model_has_no_signal():
    def fpr_left(shift):
        sample = Sample(*reference.binormal(1000, 2000, shift, seed=0), refit_gain=0.2)
        return sample.ranking.at(MaxFpr(max_fpr=0.1).choose(sample).threshold).fpr

    assert fpr_left(0) < fpr_left(1.5) - 0.005
