from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.stats import invwishart, norm, ttest_ind

import bayessim as bs
from bayessim.fitting.assessment import DrawRisks
from bayessim.fitting.gibbs import Moments, Sampler, _wishart
from tests.reference import CASES, problem

DATA = Path(__file__).parents[2] / "experiments/data"
QUICK = {"rng": 1, "chains": 2, "draws": 30}


def table_of(population, n):
    X, y = population.sample(n, rng=2)
    return pd.DataFrame(X, columns=[f"x{j}" for j in range(X.shape[1])]).assign(y=y)


def assert_near(draws, truth):
    assert abs(draws.mean() - truth) < 3 * draws.std() < 0.1


def test_point_fits_are_the_textbook_classifiers():
    table = pd.read_csv(DATA / "penguins.csv").dropna()
    X, y = table.drop(columns="sex"), table["sex"]
    naive = bs.from_data(table, "sex", "naive_bayes")
    assert naive.posterior(X) == pytest.approx(bs.NaiveBayes().fit(X, y).predict_proba(X))
    X = X[["bill_length_mm", "body_mass_g"]]
    gaussian = bs.from_data(table, "sex", features=list(X))
    assert gaussian.posterior(X) == pytest.approx(bs.QDA().fit(X, y).predict_proba(X))
    assert set(X) <= set(gaussian.model.named_vars)


def test_the_posterior_holds_the_true_risks_under_costs_and_priors():
    truth = bs.from_distributions({"a": pm.Normal.dist(0), "b": pm.Normal.dist(2)}, [0.8, 0.2])
    fitted = bs.from_data(table_of(truth, 1000), "y", priors=[0.5, 0.5])
    found = fitted.assess({"a": {"b": 1}, "b": {"a": 9}}, **QUICK)
    assert_near(found.posterior["ecm"], 0.350303)
    assert_near(found.posterior["bayes_error"], norm.cdf(-1))
    assert found.check.passed


def test_noise_features_do_not_pass_for_separation():
    # A plug-in fit to these 300 rows puts the Bayes error at half the truth.
    shift = np.r_[1.0, np.zeros(14)]
    truth = bs.from_distributions({"a": pm.Normal.dist(shift * 0), "b": pm.Normal.dist(shift)})
    found = bs.from_data(table_of(truth, 300), "y").assess(**QUICK)
    assert_near(found.posterior["bayes_error"], norm.cdf(-0.5))


def test_a_mixture_finds_ripleys_clusters():
    fitted = bs.from_data(table_of(problem("ripley_synthetic").population, 600), "y", "mixture")
    found = fitted.assess(**QUICK)
    assert len(fitted.structure.gaussians.owner) == 4
    assert_near(found.posterior["bayes_error"], CASES["ripley_synthetic"]["values"]["bayes_error"])
    assert found.check.passed


def test_a_family_that_misses_the_structure_is_beaten():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2))
    table = pd.DataFrame(X).assign(y=X.prod(axis=1) > 0)
    check = bs.from_data(table, "y", "naive_bayes").assess(**QUICK).check
    assert check.beaten and "FAILS" in str(check)


def test_a_study_of_pima_carries_the_posterior_and_says_that_the_fit_fails(tmp_path):
    config = tmp_path / "pima.yaml"
    config.write_text(
        f"data: {{file: {DATA / 'pima.csv'}, label: diabetes, family: gaussian}}\n"
        "classifiers: [lda]\ntraining: {sizes: [50], replications: 4}\nsimulation: {draws: 1e4}\n"
    )
    tree = bs.run(config, workers=1)
    summary = az.summary(tree, round_to="none").loc["bayes_error"]
    assert summary["r_hat"] < 1.02 and summary["ess_bulk"] > 400 and summary["sd"] > 0.005
    assert not tree["fit"]["passed"] and "FAILS" in tree["fit"]["message"].item()
    assert tree["classifiers"]["regret"].min() > 0


def test_the_users_own_model():
    truth = bs.from_distributions({"a": pm.LogNormal.dist(0), "b": pm.LogNormal.dist(2)})
    with pm.Model(coords={"class": ["b", "a"]}) as model:
        y = pm.Bernoulli("y", 0.5)
        pm.LogNormal("x0", pm.Normal("mu", 0, 5) * (1 - y), 1)
    table = table_of(truth, 400)
    fitted = bs.from_data(table, "y", model=model)
    found = fitted.assess(**QUICK)
    logs = np.log(table["x0"][table["y"] == "b"])
    exact = norm.cdf(-logs.sum() / (len(logs) + 1 / 25) / 2)
    draws = found.posterior["bayes_error"]
    assert fitted.classes == ("b", "a") and found.check.passed
    assert abs(draws.mean() - exact) < 4 * az.mcse(found.posterior)["bayes_error"]


@pytest.mark.parametrize(
    "features", [["bill_depth_mm"], ["bill_depth_mm", "body_mass_g", "island"]]
)
def test_a_draws_arrays_and_its_pymc_population_are_one_distribution(features):
    family = bs.from_data(
        DATA / "penguins.csv", "sex", "mixture", components=2, features=features
    ).fit
    rng = np.random.default_rng(0)
    drawn = next(family.sample(np.ones(len(family.data), dtype=bool), 1, 1, rng))
    population = drawn.population()
    ours, theirs = drawn.points(4000, rng), population.draw(4000, rng)[0]
    assert drawn.log_joint(ours) == pytest.approx(population.log_joint(ours))
    logs = [population.log_joint(rows).max(axis=1) for rows in (ours, theirs)]
    assert abs(ttest_ind(*logs).statistic) < 4


@pytest.mark.parametrize("family", ["gaussian", "naive_bayes"])
def test_two_gaussians_have_the_same_risk_from_arrays_as_from_pymc(family):
    fit = bs.from_data(DATA / "pima.csv", "diabetes", family).fit
    drawn = next(fit.sample(np.ones(len(fit.data), dtype=bool), 1, 1, np.random.default_rng(0)))
    from_arrays = drawn.analytic_population(np.array([0.9, 0.1]))
    expected = bs.bayes_error(drawn.population().with_priors([0.9, 0.1])).value
    assert bs.bayes_error(from_arrays).value == pytest.approx(expected, rel=1e-9)


def test_draws_that_share_points_keep_their_own_risks():
    means = {"a": 0, "b": 1, "c": 2.5}
    truth = bs.from_distributions({name: pm.Normal.dist(mu) for name, mu in means.items()})
    fit, rng = bs.from_data(table_of(truth, 10_000), "y").fit, np.random.default_rng(0)
    risks, exact = DrawRisks(fit, bs.Problem(truth).costs, None, rng), []
    grid = np.linspace(-8, 10, 20_001)
    for drawn in fit.draws(1, 60, rng)[2]:
        risks.add(drawn)
        exact.append(1 - np.trapezoid(np.exp(drawn.log_joint(grid[:, None])).max(axis=1), grid))
    errors = np.array([each.bayes_error for each in risks.results()]) - exact
    assert risks._shared_points and np.sqrt(np.mean(errors**2)) < 0.2 * np.std(exact)


def test_wishart_draws_have_the_right_mean():
    rate = np.broadcast_to([[2, 0.6], [0.6, 1]], (4000, 1, 1, 2, 2))
    draws = np.linalg.inv(_wishart(np.full((4000, 1), 12.0), rate, np.random.default_rng(0)))
    errors = draws.mean(axis=0) - invwishart(12, rate[0, 0, 0]).mean()
    assert (abs(errors) < 4 * draws.std(axis=0) / 4000**0.5).all()


def test_groups_far_apart_get_the_flat_priors_posterior():
    rng = np.random.default_rng(0)
    groups = np.arange(400) % 2
    rows = rng.normal(50 * groups, 1 + 3 * groups)[:, None]
    moments = Moments.of(rows, np.tile(groups, (1000, 1)), 2, diagonal=True)
    sampler = Sampler(moments, rng)
    precisions = [sampler.sweep(moments) for _ in range(10)][-1]
    means = sampler.groups(moments, precisions)[0][:, 1].ravel()
    scores = (means - rows[1::2].mean()) / (rows[1::2].std() / 200**0.5)
    assert abs(scores.mean()) < 4 / 1000**0.5 and abs(scores.std() - 1) < 4 / 2000**0.5


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"family": "gausian"}, "Did you mean 'gaussian'"),
        ({"components": 2}, "mixture family"),
        ({"features": ["x", "twice"]}, "linear function of other features"),
        ({"model": "model.py"}, "pm.Model"),
    ],
)
def test_bad_input(options, cause):
    x = np.random.default_rng(0).normal(size=20)
    with pytest.raises(bs.InputError, match=cause):
        bs.from_data(pd.DataFrame({"x": x, "twice": 2 * x, "y": np.arange(20) % 2}), "y", **options)
