"""Negative costs are gains, and every method reports them as stated."""

import numpy as np
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

import bayessim as bs
from bayessim.report.verdict import verdict

LENDING = {"good": {"good": -0.3, "bad": 0}, "bad": {"good": 1, "bad": 0}}
CUTOFF = 0.75 + np.log(0.7 * 0.3 / 0.3) / 1.5


def lending_ecm(cutoff, good=0.7):
    return -0.3 * good * norm.cdf(cutoff) + (1 - good) * norm.cdf(cutoff - 1.5)


@pytest.fixture(scope="module")
def lending():
    classes = {"good": pm.Normal.dist(0, 1), "bad": pm.Normal.dist(1.5, 1)}
    return bs.Problem(bs.from_distributions(classes, [0.7, 0.3]), LENDING)


@pytest.mark.parametrize("method", ["analytic", "count", "simulate"])
def test_the_bayes_rule_gains(lending, method):
    found = bs.risk(lending, method=method, rng=1)
    assert abs(found.ecm.value - lending_ecm(CUTOFF)) <= 4 * found.ecm.error < 3e-3
    assert found.ecm.interval[0] < found.ecm.value < found.ecm.interval[1] < 0
    assert not found.capped


@pytest.mark.parametrize("method", ["analytic", "count", "simulate"])
def test_a_fitted_rule_and_its_regret(lending, method):
    rule = bs.fit(bs.LDA(), [-1, 1, 1, 3], ["good", "good", "bad", "bad"], lending)
    truth = lending_ecm(1 + np.log(0.3))  # the pooled variance is 2, and the means differ by 2
    found = bs.risk(lending, rule, method=method, draws=50_000, rng=1)
    assert abs(found.ecm.value - truth) <= 4 * found.ecm.error + 1e-12
    assert abs(found.regret.value - truth + lending_ecm(CUTOFF)) <= 4 * found.regret.error + 1e-12


@settings(max_examples=10)
@given(st.integers(0, 10**6))
def test_an_amount_off_each_class_moves_only_the_ecm(seed):
    rng = np.random.default_rng(seed)
    classes = {name: pm.Normal.dist(rng.normal(size=2), rng.uniform(0.7, 1.5)) for name in "abc"}
    population = bs.from_distributions(classes, rng.dirichlet([3] * 3))
    plain, rebates = rng.uniform(0.2, 2, (3, 4)) * (1 - np.eye(3, 4)), rng.uniform(0, 3, (3, 1))
    before, after = (
        bs.risk(bs.Problem(population, bs.Costs(tuple("abc"), (*"abc", "refer"), matrix)))
        for matrix in (plain, plain - rebates)
    )
    assert after.ecm.value == pytest.approx(before.ecm.value - population.priors @ rebates[:, 0])
    assert after.tpm.value == pytest.approx(before.tpm.value)


@pytest.mark.parametrize(("method", "tolerance"), [("analytic", 1e-5), ("simulate", 1e-3)])
def test_the_analyses(lending, method, tolerance):
    cutoffs = np.linspace(-8, 8, 200_001)
    found = bs.analysis.prevalence(lending, 0.5, method=method, rng=1)
    assert found.best == pytest.approx(lending_ecm(cutoffs, 0.5).min(), abs=tolerance)
    assert found.kept == pytest.approx(lending_ecm(CUTOFF, 0.5), abs=tolerance)
    found = bs.analysis.cost_ratio(lending, 1 / 0.3, method=method, rng=1)
    assert found.stated == pytest.approx(1 / 0.3)
    assert found.best == pytest.approx(lending_ecm(CUTOFF), abs=tolerance)
    # Were every applicant bad, the best that can be done is to lend to none.
    found = bs.analysis.minimax(lending, method=method, rng=1)
    assert found.value.value == pytest.approx(0, abs=tolerance)


def test_a_study(lending):
    training = {"sizes": [200], "replications": 20, "measures": ["cv_error"]}
    study = bs.Study(lending, ["lda", "knn"], training, simulation={"draws": 20_000})
    tree = bs.run(study, report=False)
    assert verdict(tree).agrees
    performance = tree["performance/value"].sel(n_train=200)
    ecm, regret = performance.sel(quantity="ecm").values, performance.sel(quantity="regret").values
    assert (ecm < 0).all()
    assert ecm - regret == pytest.approx(lending_ecm(CUTOFF), abs=1e-6)
