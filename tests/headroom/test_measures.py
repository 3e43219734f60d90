from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, log_loss, roc_auc_score

from bayessim.core import Estimate
from bayessim.headroom.findings import Findings
from bayessim.headroom.intervals import HeldOutRows
from bayessim.headroom.measures import DecisionCost, LogLoss, Misranking


@given(st.integers(0, 99), st.integers(2, 4))
def test_measures_match_scikit_learn(seed, classes):
    rng = np.random.default_rng(seed)
    labels = np.r_[np.arange(classes), rng.integers(classes, size=40)]
    predicted = rng.dirichlet(np.ones(classes), 12)[rng.integers(12, size=len(labels))]
    outcomes, even = np.eye(classes)[labels], np.ones(classes)
    balancing = 1 / classes / outcomes.mean(axis=0)

    def mean_loss(measure):
        return measure.losses(predicted, outcomes).mean()

    assert mean_loss(LogLoss(even)) == pytest.approx(log_loss(labels, predicted))
    assert 1 - mean_loss(Misranking(even, 1)) == pytest.approx(roc_auc_score(outcomes, predicted))
    assert 1 - mean_loss(DecisionCost(1 - np.eye(classes), balancing)) == pytest.approx(
        balanced_accuracy_score(labels, (predicted * balancing).argmax(axis=1))
    )


def test_the_error_of_an_auc_is_its_spread_over_samples():
    rng = np.random.default_rng(0)
    found = []
    for _ in range(400):
        labels = 1 * (rng.random(300) < 0.3)
        risk = 1 / (1 + np.exp(-rng.normal(labels)))
        outcomes = np.eye(2)[labels]
        losses = Misranking(np.ones(2), 1).losses(np.column_stack([1 - risk, risk]), outcomes)
        found.append(HeldOutRows(outcomes, np.arange(300)).mean(losses, 1))
    spread = np.std([each.value for each in found])
    assert np.mean([each.error for each in found]) == pytest.approx(spread, rel=0.1)


def test_repeating_each_case_does_not_narrow_an_interval():
    labels, losses = np.arange(50) % 2, 1.0 * (np.arange(50) < 10)
    once, repeated = (
        HeldOutRows(np.eye(2)[labels[case]], case).mean(losses[case], 1)
        for case in (np.arange(50), np.arange(50).repeat(8))
    )
    assert repeated.interval == pytest.approx(once.interval)


@pytest.mark.parametrize(
    ("half", "excess", "low", "verdict"),
    [
        (0.04, 0.01, 0.015, "would help:"),
        (0.04, 0.002, 0.015, "is unclear"),
        (0.021, 0.002, 0.015, "would help little"),
        (0.021, 0.002, 0.005, "too few to tell"),
    ],
)
def test_more_rows_help_little_only_if_the_curve_is_surely_flat(half, excess, low, verdict):
    full = Estimate(0.02, 0.002, (low, 0.025), "stack")
    error = SimpleNamespace(
        estimate=full,
        held_out=full,
        baseline=Estimate.exact(0.5),
        learning_curve=lambda: {100: Estimate.exact(half), 200: full},
        excess=excess,
    )
    assert verdict in Findings.more_rows(SimpleNamespace(error=error))
