"""Building populations, with each way in which PyMC can be silently wrong."""

import os
import subprocess
import sys

import cloudpickle
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from pytensor.compile.mode import Mode
from scipy import stats

import bayessim as bs
from tests import zoo

NORMAL = pm.Normal.dist


def model_of(build, p=0.5, **options):
    with pm.Model(**options) as model:
        build(pm.Bernoulli("y", p))
    return model


def test_every_row_has_a_label_of_its_own():
    population = bs.from_model(model_of(lambda y: pm.Normal("x", 100 * y), p=0.7))
    rows, labels = population.sample(4000, rng=1)
    assert ((rows[:, 0] > 50) == (labels == "1")).all()
    assert stats.binomtest(int((labels == "1").sum()), 4000, 0.7).pvalue > 1e-4


def test_an_unnamed_draw_in_a_parameter_is_new_for_every_row():
    rows, _ = bs.from_model(model_of(lambda y: pm.Normal("x", NORMAL(0, 3), 4))).sample(4000, rng=1)
    assert stats.kstest(rows[:, 0], stats.norm(0, 5).cdf).pvalue > 1e-4


@pytest.mark.parametrize("name", ["custom_graph", "logit_normal"])
def test_a_class_keeps_its_label_inside_a_composite(name):
    population = bs.from_model(zoo.build(name))
    medians = [np.median(population.draw_class(k, 500, np.random.default_rng(1))) for k in range(3)]
    expected = np.exp([0, 1, 2]) if name == "custom_graph" else 1 / (1 + np.exp([1, 0, -1]))
    np.testing.assert_allclose(medians, expected, rtol=0.15)


def test_densities_take_untransformed_values_and_repeat():
    population = bs.from_model(
        model_of(lambda y: pm.Gamma("x", 2 + y, pm.Gamma("z", 3, 1))), "y", ["x"]
    )
    first, second = (population.log_joint(np.array([[1.5]]))[0] for _ in range(2))
    np.testing.assert_array_equal(first, second)
    np.testing.assert_allclose(first, stats.betaprime.logpdf(1.5, [2, 3], 3) + np.log(0.5))


@pytest.mark.parametrize(
    ("build", "words"),
    [
        (lambda y: pm.Potential("push", pm.Normal("x", y)), "'push' is a Potential"),
        (lambda y: pm.Normal("seen", pm.Normal("x", y), observed=1.0), "'seen' is observed"),
        (lambda y: pm.Normal("x", 0, 1 - 2 * y), "class '1'.*'x'.*sigma -1"),
        (lambda y: pm.Gamma("x", y, 1), "class '0'.*alpha > 0"),
        (lambda y: pm.Categorical("x", pm.Data("p", [0.2, 0.2])), "sum"),
        (lambda y: pm.Flat("x"), "improper"),
        (lambda y: pm.Normal("w", y), "no variable 'x'"),
        (
            lambda y: pm.Deterministic("x", pm.Normal("z", shape=(pm.Poisson("n", 3),)).sum()),
            "fixed shape",
        ),
    ],
)
def test_bad_models(build, words):
    with pytest.raises(bs.InputError, match=words):
        bs.from_model(model_of(build), "y", ["x"])


@pytest.mark.parametrize("method", ["count", "simulate"])
def test_a_parameter_that_is_sometimes_invalid(method):
    population = bs.from_model(
        model_of(lambda y: pm.Weibull("x", 2, pm.Normal("s", 1 + y))), "y", ["x", "s"]
    )
    with pytest.raises(bs.InputError, match="leaves its valid range"):
        bs.risk(population, method=method, rng=1)


def test_a_nan_parameter_in_an_excluded_class():
    def build(y):
        pm.Normal("x", pt.log(pm.Uniform("a", y, y + 2) - y))

    posterior = bs.from_model(model_of(build), "y", ["a", "x"]).posterior([0.5, 0])
    assert posterior.tolist() == [[1, 0]]


def test_a_mass_outweighs_a_density():
    censored = pm.Censored.dist(NORMAL(), lower=0)
    population = bs.from_distributions({"censored": censored, "plain": NORMAL()})
    np.testing.assert_allclose(population.posterior([0, -1, 1])[:, 0], [1, 0, 0.5])
    for method in ("analytic", "count", "simulate"):
        found = bs.bayes_error(population, method=method, rng=1)
        assert abs(found.value - 0.25) <= 4 * found.error


@pytest.mark.parametrize(
    ("distribution", "words"),
    [
        (NORMAL(0, -1), "sigma -1"),
        (NORMAL(0, 1e-200), "rescale"),
        (NORMAL(np.nan, 1), "must be finite"),
        (pm.MvNormal.dist([0, 0], [[1, 0.9], [0, 1]]), "not symmetric"),
        (pm.MvNormal.dist([0, 0], [[1, 2], [2, 1]]), "not positive definite"),
        (pm.Mixture.dist([0.5, 0.2], [NORMAL(), NORMAL()]), r"sum\(weights\)"),
        (pm.Mixture.dist([0.5, 0.5], [NORMAL(), NORMAL(0, 0)]), "sigma 0"),
        (pm.Bernoulli.dist(1.2), "1.2"),
        (pm.Uniform.dist(2, 1), "lower <= upper"),
        (pm.Censored.dist(NORMAL(), 2, 1), "lower 2 is above upper 1"),
        (NORMAL(shape=3), "3 values"),
        ({"other": NORMAL()}, "same ones"),
        (stats.norm(), "not a PyMC distribution"),
    ],
)
def test_bad_distributions_name_the_class(distribution, words):
    with pytest.raises(bs.InputError, match=words) as raised:
        bs.from_distributions({"well": NORMAL(), "sick": distribution})
    assert "'sick'" in str(raised.value)
    assert raised.value.key[:2] == ("classes", "sick")


def test_one_distribution_used_twice_is_two_draws():
    noise, first = NORMAL(), NORMAL()
    features = {"a": noise, "b": noise, "c": first, "d": NORMAL(first, 1)}
    rows, _ = bs.from_distributions({0: features, 1: features}).sample(5000, rng=1)
    correlations = np.corrcoef(rows.T)
    assert abs(correlations[0, 1]) < 4 / 5000**0.5
    assert correlations[2, 3] == pytest.approx(0.5**0.5, abs=0.03)


@pytest.mark.parametrize("order", ["abz", "zab", "ab"])
def test_features_on_one_parent_are_dependent_in_any_order(order):
    def features(shift):
        parent = NORMAL(shift, 1)
        every = {"a": parent + NORMAL(), "b": NORMAL(parent, 1), "z": parent}
        return {name: every[name] for name in order}

    population = bs.from_distributions({0: features(0), 1: features(2)})
    deviation = 1 if "z" in order else 1.5**0.5  # of the parent, or of the mean of a and b
    assert bs.bayes_error(population).value == pytest.approx(stats.norm.cdf(-1 / deviation))


def test_a_component_of_two_mixtures_does_not_join_them():
    parts = [NORMAL(0, 1), NORMAL(3, 1)]
    features = {name: pm.Mixture.dist([0.5, 0.5], parts) for name in "ab"}
    rows, _ = bs.from_distributions({0: features, 1: features}).sample(5000, rng=1)
    assert abs(np.corrcoef(rows.T)[0, 1]) < 4 / 5000**0.5


def test_a_repeated_distribution_with_a_parent_in_view_is_refused():
    parent = NORMAL()
    reading = NORMAL(parent, 1)
    features = {"z": parent, "a": reading, "b": reading}
    with pytest.raises(bs.InputError, match="'a' and 'b' are one distribution"):
        bs.from_distributions({0: features, 1: features})


def test_thousands_of_features_do_not_underflow():
    population = bs.from_distributions({y: NORMAL(0.05 * y, 1, shape=2000) for y in (0, 1)})
    np.testing.assert_allclose(population.posterior(np.full(2000, 0.025)), 0.5)


def test_names_come_from_coords():
    coords = {"diagnosis": ["well", "sick"], "side": ["left", "right"]}
    population = bs.from_model(model_of(lambda y: pm.Normal("eye", y, dims="side"), coords=coords))
    assert population.classes == ("well", "sick")
    assert population.columns == ("eye[left]", "eye[right]")
    assert set(population.sample(50, rng=1)[1]) == {"well", "sick"}


def test_set_data_reaches_the_population():
    model = model_of(lambda y: pm.Normal("x", pm.Data("shift", 2.0) * y))
    population = bs.from_model(model)
    problem, before = bs.Problem(population), population.fingerprint
    pm.set_data({"shift": 4.0}, model=model)
    assert bs.risk(problem).tpm.value == pytest.approx(stats.norm.sf(2))
    assert population.fingerprint != before


def test_seeds_repeat_and_empty_samples_keep_their_shape():
    population = bs.from_model(zoo.build("mixed_chain"), "y", ["size", "flag", "place"])
    np.testing.assert_array_equal(*(population.sample(9, rng=3)[0] for _ in range(2)))
    assert len(np.unique(population.sample(9)[0][:, 0])) == 9
    assert population.sample(0)[0].shape == (0, 5)
    assert population.discrete.tolist() == [False, True, False, False, False]


@pytest.mark.parametrize("dependent", [False, True])
def test_the_model_of_distributions_is_the_same_population(dependent):
    def features(y):
        size = pm.Gamma.dist(2 + y, 1)
        return {"size": size, "y": pm.MvNormal.dist([y, size if dependent else 0], np.eye(2))}

    population = bs.from_distributions({"a": features(0), "b": features(1)}, [0.3, 0.7])
    model = population.model
    rows, _ = population.sample(5, rng=1)
    again = bs.from_model(model, "y_", ["size", "y"])
    assert again.classes == population.classes
    np.testing.assert_allclose(again.log_joint(rows), population.log_joint(rows))
    assert pm.draw(model["y"], 3, mode=Mode(linker="py", optimizer=None)).shape == (3, 2)


def test_fingerprints_follow_content_across_processes():
    def fingerprint(mean=1.0, priors=None):
        return bs.from_distributions(
            {"a": NORMAL(), "b": pm.Gumbel.dist(mean, 1)}, priors
        ).fingerprint

    assert len({fingerprint(), fingerprint(1 + 1e-12), fingerprint(priors=[0.4, 0.6])}) == 3
    population = bs.from_model(zoo.build("custom_functions"))
    script = "import pickle, sys; print(pickle.load(sys.stdin.buffer).fingerprint)"
    payload, environment = cloudpickle.dumps(population), os.environ | {"PYTHONHASHSEED": "7"}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], input=payload, env=environment
    )
    assert printed.decode().strip() == population.fingerprint
