"""Where latents are sampled, intervals hold the true best values, however poor the oracle is."""

import numpy as np
import pymc as pm
import pytest
from scipy.stats import nbinom

import bayessim as bs
from bayessim import analysis
from bayessim.evaluation.assessment import Assessment
from bayessim.evaluation.scorer import Scorer
from bayessim.evaluation.stacks import OneRule

COUNTS = np.arange(200)
# Poisson counts whose rate is a sum of gammas. The likelihood ratio rises with the count.
MASSES = np.array([nbinom.pmf(COUNTS, n, 0.5) for n in (3, 6)])
FALSE_ALARMS, POWERS = MASSES[:, ::-1].cumsum(axis=1)
DRAWS = 2**13


@pytest.fixture(scope="module")
def population():
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        pm.Poisson("x", pm.Gamma("z", (1 + y) / 2, 1, shape=6).sum())
    population = bs.from_model(model, "y", ["x"])
    assert bs.Problem(population).oracle.kind == "bounded"
    return population


@pytest.fixture(params=[0.0, 1.5], ids=["usual", "poor"])
def distortion(request, monkeypatch):
    def scores(rule, rows):
        return rule.population.log_joint(rows) + request.param * np.cos(3 * rows) * [0, 1]

    monkeypatch.setattr(bs.core.BayesRule, "scores", scores)
    return request.param


def least_error(prevalence):
    return (MASSES * [[1 - prevalence], [prevalence]]).min(axis=0).sum()


def assert_holds(estimate, truth, distortion):
    assert estimate.interval[0] <= truth <= estimate.interval[1]
    assert estimate.error < (0.06 if distortion else 0.01)


def test_the_best_roc_curve(population, distortion):
    auc = analysis.roc(population, draws=DRAWS, rng=1).auc
    assert_holds(auc, np.trapezoid(POWERS, FALSE_ALARMS), distortion)


def test_the_best_rule_for_other_priors(population, distortion):
    found = analysis.prevalence(population, [0.3, 0.5, 0.8], draws=DRAWS, rng=1)
    truths = [least_error(prevalence) for prevalence in found.prevalence]
    assert ((found.best_lower <= truths) & (truths <= found.best_upper)).all()


def test_the_minimax_value(population, distortion):
    truth = max(map(least_error, np.linspace(0, 1, 2001)))
    assert_holds(analysis.minimax(population, draws=DRAWS, rng=1).value, truth, distortion)


def test_the_regret_of_fits_is_against_the_bayes_rule(population, distortion):
    scorer = Scorer(population, draws=DRAWS, rng=1)
    rule = bs.as_rule(lambda cases: cases["x"] > 6, population)
    assessment = Assessment(scorer, OneRule(rule, None), np.array([0]))
    ecm = (MASSES[0, 7:].sum() + MASSES[1, :7].sum()) / 2
    assert_holds(assessment.regret().estimate(), ecm - least_error(0.5), distortion)
    assert_holds(assessment.total(1 - np.eye(2)).estimate(), ecm, distortion)


def test_the_best_measures_of_probabilities(population, distortion):
    joint = MASSES / 2
    risks = joint[1] / joint.sum(axis=0)
    truths = {
        "auc": np.trapezoid(POWERS, FALSE_ALARMS),
        "brier": joint[0] @ risks,
        "log_loss": -(joint * np.log(joint / joint.sum(axis=0))).sum(),
        "net_benefit@0.4": np.maximum(joint[1] - joint[0] * 0.4 / 0.6, 0).sum(),
    }
    found = bs.score(population, None, list(truths), draws=DRAWS, rng=1)
    for name, truth in truths.items():
        assert found[name].interval[0] <= truth <= found[name].interval[1]
        assert found[name].error < (0.1 if distortion else 0.02) and not found[name].bound
