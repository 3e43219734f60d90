"""The test of a density against its draws, with one model's density and another's draws."""

import cloudpickle
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats

import bayessim as bs
from bayessim.core import NoDensity
from bayessim.models.population import base as populations
from bayessim.numerics.residuals import feature_functions, largest_departure
from bayessim.report.verdict import verdict


def stated(feature, prior=0.5):
    with pm.Model() as model:
        feature(pm.Bernoulli("y", prior))
    return bs.from_model(model, "y", ["x"])


def misread(density, draws, prior=0.5):
    population = stated(density, prior)
    population.sources = stated(draws, prior).sources
    return population


def normal(shift):
    return lambda y: pm.Normal("x", shift * y)


def in_a_window(y):
    """One case of class 1 in 15 is near 0.4, which a calibration curve cannot show."""
    pm.NormalMixture("x", pt.stack([1 - y / 15, y / 15]), [0, 0.4], [1, 0.03])


def correlated(strength):
    return lambda y: pm.MvNormal("x", np.zeros(2), np.eye(2) + strength * y * (1 - np.eye(2)))


FAULTS = {
    "shift": lambda: misread(normal(2), normal(2.5)),
    "rare class": lambda: misread(normal(3), normal(2), prior=1e-6),
    "window": lambda: misread(normal(0), in_a_window),
    "dependence": lambda: misread(correlated(0), correlated(0.4)),
    "support": lambda: misread(lambda y: pm.HalfNormal("x"), normal(0)),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_density_that_its_draws_contradict_is_not_used(fault):
    population = FAULTS[fault]()
    rows, _ = population.sample(5, rng=0)
    for answer in (
        lambda: bs.bayes_error(population),
        lambda: bs.bayes_error(population, method="count", draws=100),
        lambda: population.posterior(rows),
        lambda: population.with_priors([0.2, 0.8]).posterior(rows),
    ):
        with pytest.raises(NoDensity, match="draws contradict its density"):
            answer()
    assert population.structure.line(0) is None


def test_a_density_that_from_distributions_derives_is_tested_too():
    def given(mean):
        return {"a": pt.exp(pm.Laplace.dist(0, 1)), "b": pt.exp(pm.Laplace.dist(mean, 1))}

    population = bs.from_distributions(given(1))
    population.sources = bs.from_distributions(given(2)).sources
    assert not population.has_density


def test_a_run_with_a_contradicted_density_gives_no_bayes_error_and_fails():
    tree = bs.run(bs.Study(FAULTS["window"]()), report=False)
    assert "oracle" not in tree and not verdict(tree).agrees


@pytest.mark.parametrize(
    "feature",
    [
        lambda y: pm.Laplace("x", y, 1),  # its posterior is flat in each tail, but for rounding
        lambda y: pm.Beta("x", 0.02 + 0.03 * y, 0.02),  # many draws round to 1
        lambda y: pm.Gamma("x", 0.001 + 0.002 * y, 1),  # many draws underflow to 0
        lambda y: pm.Gumbel("x", 1e13 + y, 1),
        lambda y: pm.Normal("x", 100 * y, 1),
        lambda y: pm.Poisson("x", pt.exp(pm.Normal("z", y, 1, shape=3).cumsum())),
    ],
)
def test_rounding_and_sampled_latents_raise_no_alarm(feature):
    assert stated(feature).has_density


def test_the_test_runs_once_for_all_copies_and_workers(monkeypatch):
    tested = []
    monkeypatch.setattr(populations, "contradiction", lambda *given: tested.append(given))
    population = stated(normal(2))
    for _ in range(2):
        cloudpickle.loads(cloudpickle.dumps(population)).posterior([0.0])
        population.with_priors([0.1, 0.9]).posterior([0.0])
    assert len(tested) == 1


@pytest.mark.parametrize("slope", [0, 1, 30])
def test_the_p_value_is_valid_under_true_chances(slope):
    rng, p_values = np.random.default_rng(slope), []
    for _ in range(100):
        rows = rng.standard_cauchy((300, 2))
        chances = stats.norm.cdf(slope * rows[:, :1] - 2)
        events = rng.random(chances.shape) < chances
        p_values.append(largest_departure(feature_functions(rows, "ab"), events, chances).p_value)
    assert np.mean(np.array(p_values) < 0.1) <= 0.1
