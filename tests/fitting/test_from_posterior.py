"""Models of N rows with their posterior draws, against the predictive written out in SciPy."""

import arviz as az
import cloudpickle
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy import stats
from scipy.special import expit, softmax

import bayessim as bs

RNG = np.random.default_rng(0)
N = 120
LABELS = RNG.binomial(1, 0.4, N)
X = RNG.normal(1.5 * LABELS[:, None], 1, (N, 2))
GROUPS = np.arange(N) % 3
NEW = np.array([[0.2, 1.0], [2.5, 0.4]])
MU = np.array([[0.0, 0.0], [1.5, 1.5]]) + RNG.normal(0, 0.3, (6, 2, 2))
SHARE = RNG.uniform(0.2, 0.6, 6)
BETA = RNG.normal(1, 0.3, (6, 2))
UNCOMPILED = {"cores": 1, "nuts_sampler": "pymc", "compile_kwargs": {"mode": "FAST_COMPILE"}}


def draws_of(**samples):
    """Six draws of each parameter, as two chains."""
    chains = {name: each.reshape(2, 3, *each.shape[1:]) for name, each in samples.items()}
    return az.from_dict({"posterior": chains})


def predictive(log_densities, share=SHARE):
    """P(y | x), from log f(x | y, draw) of shape (row, draw, class)."""
    joint = (np.exp(log_densities) * np.column_stack([1 - share, share])).mean(axis=1)
    return joint / joint.sum(axis=1, keepdims=True)


def test_a_real_sample_of_a_generative_model():
    with pm.Model(coords={"class": ["well", "ill"]}) as model:
        mu = pm.Normal("mu", 0, 3, dims="class")
        y = pm.Bernoulli("y", pm.Beta("share", 1, 1), observed=LABELS)
        pm.Normal("x", mu[y], 1, observed=X[:, 0])
        idata = pm.sample(100, tune=100, chains=2, random_seed=1, quiet=True, **UNCOMPILED)
    means = idata.posterior["mu"].to_numpy().reshape(-1, 2)
    share = idata.posterior["share"].to_numpy().ravel()
    grid = np.linspace(-8, 10, 9001)
    joint = stats.norm.pdf(grid[:, None, None], means) * np.column_stack([1 - share, share])

    population = bs.from_posterior(model, idata, label="y", features=["x"])
    assert (population.classes, population.columns) == (("well", "ill"), ("x",))
    found = bs.bayes_error(population, rng=1)
    truth = np.trapezoid(joint.mean(axis=1).min(axis=1), grid)
    assert found.value == pytest.approx(truth, abs=4 * found.error + 1e-6)

    assessment = population.assess(rng=1)
    by_draw = np.trapezoid(joint.min(axis=2), grid, axis=0).reshape(2, 100)
    np.testing.assert_allclose(assessment.posterior["bayes_error"], by_draw, atol=1e-3)
    assert "bayes_error" in az.summary(assessment.posterior).index
    assert assessment.check.passed


INDEXINGS = {
    "variable": lambda mu, y: mu[y],
    "array": lambda mu, y: mu[LABELS],
    "data": lambda mu, y: mu[pm.Data("codes", LABELS)],
    "one-hot": lambda mu, y: np.eye(2)[LABELS] @ mu,
    "arithmetic": lambda mu, y: pt.zeros((N, 2)) + mu[0] + LABELS[:, None] * (mu[1] - mu[0]),
}


@pytest.mark.parametrize("name", INDEXINGS)
def test_however_the_label_reaches_the_features(name):
    with pm.Model(coords={"trait": ["u", "v"], "row": range(N)}) as model:
        y = pm.Bernoulli("y", pm.Beta("share", 1, 1), observed=LABELS)
        mean = INDEXINGS[name](pm.Normal("mu", shape=(2, 2)), y)
        pm.Normal("x", mean, 1, observed=X, dims=("row", "trait"))
    population = bs.from_posterior(model, draws_of(mu=MU, share=SHARE))
    assert population.columns == ("x[u]", "x[v]")
    logs = stats.norm.logpdf(NEW[:, None, None], MU).sum(axis=-1)
    np.testing.assert_allclose(population.posterior(NEW), predictive(logs))
    np.testing.assert_allclose(population.priors[1], SHARE.mean())


def test_labels_given_as_data_set_the_priors_and_composite_features_keep_their_density():
    times, counts = np.exp(X[:, 0]).clip(max=5), (X[:, 1] > 1) * 2
    with pm.Model() as model:
        mu = pm.Normal("mu", shape=(2, 2))[pm.Data("y", LABELS)]
        pm.Censored("time", pm.Weibull.dist(1.5, pt.exp(mu[:, 0])), None, 5, observed=times)
        pm.ZeroInflatedPoisson("count", 0.7, pt.exp(mu[:, 1]), observed=counts)
    population = bs.from_posterior(model, draws_of(mu=MU))
    failure, rate = stats.weibull_min(1.5, scale=np.exp(MU[..., 0])), np.exp(MU[..., 1])
    logs = [
        failure.logpdf(2) + np.log(0.3 + 0.7 * np.exp(-rate)),
        failure.logsf(5) + np.log(0.7) + stats.poisson.logpmf(3, rate),
    ]
    expected = predictive(np.array(logs), np.full(6, LABELS.mean()))
    np.testing.assert_allclose(population.posterior([[2, 0], [5, 3]]), expected, rtol=1e-6)


def test_a_new_case_draws_its_own_random_effect():
    with pm.Model() as model:
        y = pm.Bernoulli("y", pm.Beta("share", 1, 1), observed=LABELS)
        effect = pm.Normal("effect", 0, 0.5, shape=N)
        pm.Normal("x", pm.Normal("mu", shape=(2, 2))[y] + effect[:, None], 1, observed=X)
    idata = draws_of(mu=MU, share=SHARE, effect=np.full((6, N), 9.0))
    marginal = stats.multivariate_normal(cov=np.eye(2) + 0.25)
    logs = marginal.logpdf(NEW[:, None, None] - MU)
    np.testing.assert_allclose(bs.from_posterior(model, idata).posterior(NEW), predictive(logs))


def regression(index):
    with pm.Model() as model:
        log_odds = index(pm.Data("x", X), pm.Normal("beta", shape=2))
        pm.Bernoulli("y", logit_p=log_odds, observed=LABELS)
    return model


def test_a_regression_on_centred_covariates_and_groups():
    effects = RNG.normal(0, 0.5, (6, 3))
    model = regression(
        lambda x, beta: (x - x.mean(0)) @ beta + pm.Normal("a", shape=3)[pm.Data("group", GROUPS)]
    )
    population = bs.from_posterior(model, draws_of(beta=BETA, a=effects))
    population = cloudpickle.loads(cloudpickle.dumps(population))
    assert population.columns == ("x[0]", "x[1]", "group")
    risks = expit(BETA @ (X - X.mean(axis=0)).T + effects[:, GROUPS])
    mean_risks = risks.mean(axis=0)
    found = bs.bayes_error(population)
    assert found.value == pytest.approx(np.minimum(mean_risks, 1 - mean_risks).mean())
    by_draw = population.assess(rng=1).posterior["bayes_error"].to_numpy().ravel()
    np.testing.assert_allclose(by_draw, np.minimum(risks, 1 - risks).mean(axis=1))
    new_risk = expit(BETA @ (NEW[0] - X.mean(axis=0)) + effects[:, 2]).mean()
    assert population.posterior([[*NEW[0], 2]])[0, 1] == pytest.approx(new_risk)
    rows, labels = population.sample(4000, rng=1)
    assert set(rows[:, 0]) <= set(X[:, 0])
    assert np.mean(labels == "1") == pytest.approx(mean_risks.mean(), abs=4 * 0.5 / 4000**0.5)


def test_three_classes_and_new_covariates():
    weights = RNG.normal(size=(6, 2, 3))
    with pm.Model() as model:
        x = pm.Data("x", X)
        logits = x @ pm.Normal("w", shape=(2, 3))
        pm.Categorical("y", logit_p=logits, observed=GROUPS, shape=x.shape[0])
        idata = draws_of(w=weights)
        idata["constant_data"] = az.dict_to_dataset({"x": X}, sample_dims=[])
        pm.set_data({"x": X[:50]})
    expected = 1 - softmax(X[:50] @ weights, axis=-1).mean(axis=0).max(axis=1).mean()
    assert bs.bayes_error(bs.from_posterior(model, idata)).value == pytest.approx(expected)


def test_data_that_only_gives_observed_values_or_a_shape_is_no_covariate():
    with pm.Model(coords={"sex": ["F", "M"]}) as model:
        log_odds = pm.Normal("a", dims="sex")[pm.Data("male", GROUPS % 2)]
        rows = pm.Data("ids", np.arange(N)).shape[0]
        pm.Bernoulli("y", logit_p=log_odds, observed=pm.Data("seen", LABELS), shape=rows)
    population = bs.from_posterior(model, draws_of(a=BETA))
    assert (population.classes, population.columns) == (("0", "1"), ("male",))
    assert population.posterior([[1]])[0, 1] == pytest.approx(expit(BETA[:, 1]).mean())
    with pytest.raises(bs.InputError, match="impossible"):
        population.posterior([[0.5]])


def test_an_observed_measure_of_each_group_keeps_its_values():
    altitudes = np.array([-1.0, 0.5, 2.0])
    with pm.Model() as model:
        beta = pm.Normal("beta", shape=2)
        altitude = pm.Normal("altitude", beta[0], observed=altitudes)
        pm.Bernoulli("y", logit_p=beta[1] * altitude[pm.Data("site", GROUPS)], observed=LABELS)
    population = bs.from_posterior(model, draws_of(beta=BETA), features=["site"])
    expected = expit(BETA[:, 1:] * altitudes).mean(axis=0)
    np.testing.assert_allclose(population.posterior([[0], [1], [2]])[:, 1], expected)


def test_covariates_cannot_be_replaced_under_their_own_mean():
    with pm.Model() as model:
        x = pm.Data("x", X)
        log_odds = (x - x.mean(axis=0)) @ pm.Normal("beta", shape=2)
        pm.Bernoulli("y", logit_p=log_odds, observed=LABELS, shape=x.shape[0])
    idata = draws_of(beta=BETA)
    idata["constant_data"] = az.dict_to_dataset({"x": X}, sample_dims=[])
    bs.from_posterior(model, idata)
    pm.set_data({"x": X[LABELS == 1]}, model=model)
    with pytest.raises(bs.InputError, match="summary of 'x'"):
        bs.from_posterior(model, idata)


def test_data_that_would_lose_its_tie_to_the_label_is_refused():
    with pm.Model() as model:
        codes = pm.Data("codes", LABELS)
        pm.Bernoulli("y", pm.Beta("share", 1, 1), observed=codes)
        mu = pm.Normal("mu", shape=(2, 2))
        pm.Normal("x", mu[codes], 1, observed=pm.Data("seen", X))
        pm.Potential("ordering", pt.switch(mu[0, 0] < mu[1, 0], 0, -np.inf))
        pm.Data("age", X[:, 0])
        pm.Data("cohort", GROUPS)
    idata = draws_of(mu=MU, share=SHARE)
    logs = stats.norm.logpdf(NEW[:, None, None], MU).sum(axis=-1)
    np.testing.assert_allclose(bs.from_posterior(model, idata).posterior(NEW), predictive(logs))
    with pytest.raises(bs.InputError, match="only holds the values of 'x'"):
        bs.from_posterior(model, idata, features=["seen"])
    with pytest.raises(bs.InputError, match=r"both pm\.Data"):
        bs.from_posterior(model, idata, "cohort", ["x", "age"])
    pm.set_data({"codes": np.zeros(N, dtype=int)}, model=model)
    with pytest.raises(bs.InputError, match="placeholder"):
        bs.from_posterior(model, idata)


@pytest.mark.filterwarnings("ignore::pymc.exceptions.ImputationWarning")
def test_gaps_are_named_as_the_cause():
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5, observed=LABELS)
        pm.Normal("x", pm.Normal("mu", shape=2)[y], observed=np.where(GROUPS, X[:, 0], np.nan))
    for features in (None, ["x"]):
        with pytest.raises(bs.InputError, match="'x' is observed with gaps"):
            bs.from_posterior(model, draws_of(mu=BETA), features=features)


REFUSALS = {
    "The Potential": lambda x, beta: x @ beta + 0 * pm.Potential("weights", -(x @ beta)),
    "depends on 'age'": lambda x, beta: x @ beta + pm.Data("age", X[:, 0] ** 2) * beta[0],
    "not a feature": lambda x, beta: x @ beta + beta[GROUPS % 2],
    "ties its rows together": lambda x, beta: (x @ beta).cumsum(0),
    "no draws of 'other'": lambda x, beta: x @ beta + pm.Normal("other"),
    "a value for each row": lambda x, beta: x @ beta + pm.Normal("noise", shape=N),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_model_that_does_not_state_a_new_case_is_refused(cause):
    with pytest.raises(bs.InputError, match=cause):
        bs.from_posterior(regression(REFUSALS[cause]), draws_of(beta=BETA), features=["x"])


def test_the_two_constructors_point_to_each_other():
    model = regression(pt.dot)
    with pytest.raises(bs.InputError, match="from_posterior"):
        bs.from_model(model)
    with pytest.raises(bs.InputError, match="from_model"):
        bs.from_posterior(model, draws_of(beta=BETA), features=["beta"])
    with pytest.raises(bs.InputError, match=r"result of pm\.sample"):
        bs.from_posterior(model, {"beta": BETA})
