"""Wrong priors and costs, the minimax rule, rejection and the value of features."""

from functools import partial
from itertools import product

import numpy as np
import pymc as pm
import pytest
from hypothesis import given
from scipy.optimize import linprog
from scipy.stats import norm

import bayessim as bs
from bayessim import analysis
from tests.analysis.problems import masses, normals, tabled


def cost_at(cut, prevalence, miss):
    """Of a threshold between N(0, 1) and N(2, 1)."""
    return (1 - prevalence) * norm.sf(cut) + prevalence * miss * norm.cdf(cut - 2)


def best_cut(prevalence, miss):
    return 1 + np.log((1 - prevalence) / (prevalence * miss)) / 2


PROBLEM = bs.Problem(normals(2, [0.9, 0.1]), {"a": {"b": 1}, "b": {"a": 4}})


@pytest.mark.parametrize("method", ["analytic", "simulate"])
@pytest.mark.parametrize("name", ["prevalence", "cost_ratio"])
def test_the_best_and_the_kept_rule(name, method):
    found = getattr(analysis, name)(PROBLEM, method=method, draws=2**13, rng=1)
    truth = (found.prevalence, 4) if name == "prevalence" else (0.1, found.cost_ratio)
    best, kept = cost_at(best_cut(*truth), *truth), cost_at(best_cut(0.1, 4), *truth)
    assert found.stated == pytest.approx(0.1 if name == "prevalence" else 4)
    for column, expected in {"best": best, "kept": kept, "regret": kept - best}.items():
        gaps = np.abs(getattr(found, column) - expected)
        assert (gaps <= 5 * getattr(found, f"{column}_error") + 1e-14).all()
        assert set(getattr(found, f"{column}_method")) == {method}
    assert (found.regret >= 0).all()


def test_grouped_classes_keep_their_proportions_and_referrals_their_cost():
    population = bs.from_distributions(
        {k: pm.Normal.dist(i) for i, k in enumerate("abc")}, [0.7, 0.2, 0.1]
    )

    def costs(miss):
        return {
            "a": {"b": 1, "c": 1, "refer": 0.4},
            "b": {"a": 2 * miss, "c": 1, "refer": 0.4},
            "c": {"a": 5 * miss, "b": 1, "refer": 0.4},
        }

    problem = bs.Problem(population, costs(1))
    moved = bs.Problem(population.with_priors([0.4, 0.4, 0.2]), costs(1))
    assert analysis.prevalence(problem, 0.6).best[0] == pytest.approx(bs.risk(moved).ecm.value)
    found = analysis.cost_ratio(problem, 6)
    assert found.stated == pytest.approx(3)
    assert found.best[0] == pytest.approx(bs.risk(bs.Problem(population, costs(2))).ecm.value)


@pytest.mark.parametrize("shift", [1, 20])
def test_minimax_equalises_the_costs_of_two_normals(shift):
    population = normals(shift, [0.95, 0.05], scale=2)
    found = analysis.minimax(population)
    if shift == 20:  # one threshold, a third of the way; the other lies too far out to matter
        assert found.value.value == pytest.approx(norm.sf(20 / 3), rel=1e-6, abs=0)
    assert found.class_cost == pytest.approx([found.value.value] * 2, rel=1e-5, abs=0)
    hardest = population.with_priors(found.prior)
    assert bs.bayes_error(hardest).value == pytest.approx(found.value.value, rel=1e-7, abs=0)
    assert bs.risk(hardest, found.rule).ecm.value == pytest.approx(
        found.value.value, rel=1e-5, abs=0
    )


@given(masses(3))
def test_minimax_is_the_value_of_the_finite_game(table):
    rules = np.array(list(product(range(3), repeat=4)))
    errors = np.array([(rules != k) @ table[k] for k in range(3)])
    value = 1 / -linprog(-np.ones(len(rules)), errors, np.ones(3)).fun
    found = analysis.minimax(tabled(table))
    assert abs(found.value.value - value) <= found.value.error + 1e-9 < 1e-6
    assert found.worst_cost.value >= errors.max(axis=0).min() - 1e-12


def test_chows_rule_on_two_normals():
    found = analysis.reject(normals(2))
    half = np.maximum(np.log((1 - found.doubt) / found.doubt) / 2, 0)
    rejected = norm.cdf(1 + half) - norm.cdf(1 - half)
    np.testing.assert_allclose(found.tpm, norm.sf(1 + half), rtol=1e-9)
    np.testing.assert_allclose(found.reject_rate, rejected, atol=1e-12)
    np.testing.assert_allclose(found.accepted_tpm, norm.sf(1 + half) / (1 - rejected), rtol=1e-9)


def test_a_feature_useless_alone_can_be_missed():
    covariance = [[1, 0.8], [0.8, 1]]
    classes = {"a": pm.MvNormal.dist([0, 0], covariance), "b": pm.MvNormal.dist([2, 0], covariance)}
    found = analysis.features(bs.from_distributions(classes))
    assert found.feature.tolist() == ["x[0]", "x[1]"]
    assert found.all_features.value == pytest.approx(norm.sf(1 / 0.6))
    assert found.alone == pytest.approx([norm.sf(1), 0.5])
    assert found.gain == pytest.approx(np.array([0.5, norm.sf(1)]) - norm.sf(1 / 0.6))


def test_simulated_gains_are_paired_and_so_sharper_than_the_risk():
    shifts = np.array([1.5, 0.7, 0.1, 0.0])
    classes = {"a": pm.Normal.dist(0 * shifts), "b": pm.Normal.dist(shifts)}
    found = analysis.features(bs.from_distributions(classes), method="simulate", rng=0)
    without = norm.sf(np.sqrt(shifts @ shifts - shifts**2) / 2)
    assert (np.abs(found.gain - (without - without[-1])) < 4 * found.gain_error).all()
    assert (np.abs(found.without - without) < 4 * found.without_error).all()
    assert found.gain[2] > 4 * found.gain_error[2]


def test_without_its_only_feature_a_rule_goes_by_priors_and_costs():
    found = analysis.features(PROBLEM)
    assert found.without == pytest.approx([0.4])
    assert found.alone == pytest.approx([cost_at(best_cut(0.1, 4), 0.1, 4)])


def test_calibration_finds_a_rule_built_for_other_priors():
    population = normals(2)
    rules = {"true": bs.Problem(population).oracle}
    rules["wrong"] = bs.Problem(population.with_priors([0.2, 0.8])).oracle
    frame = analysis.calibration(population, rules, rng=0).to_frame()
    true, wrong = (frame[frame.classifier == name] for name in rules)
    np.testing.assert_allclose(true.true, true.predicted, atol=1e-9)
    assert (wrong.predicted - wrong.true > 4 * wrong.true_error).all()


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: analysis.roc(PROBLEM, "c"), "names no class"),
        (lambda: analysis.roc(PROBLEM, ["a", "b"]), "not all"),
        (lambda: analysis.roc(PROBLEM, points=10**9), "limit"),
        (lambda: analysis.roc(PROBLEM, method="exact"), "method"),
        (lambda: analysis.neyman_pearson(PROBLEM, 5), "below 1"),
        (lambda: analysis.prevalence(PROBLEM, [0.5, "half"]), "finite number"),
        (lambda: analysis.cost_ratio(PROBLEM, [-1]), "above 0"),
        (
            lambda: analysis.cost_ratio(bs.Problem(normals(1), {"a": {"b": 0}, "b": {"a": 1}})),
            "ratio",
        ),
        (lambda: analysis.features(PROBLEM, ["y"]), "no feature"),
        (lambda: analysis.calibration(PROBLEM, bs.LDA()), "Expected a rule"),
        (lambda: analysis.Analysis(roc="yes"), "true or false"),
        (lambda: analysis.Analysis(reject=[]), "empty"),
    ],
)
def test_bad_questions_are_refused(call, cause):
    with pytest.raises(bs.InputError, match=cause):
        call()


def test_many_unlike_features_are_simulated_near_their_formulas():
    rates = np.linspace(1, 4, 18)
    population = bs.from_distributions(
        {"a": pm.Poisson.dist(rates), "b": pm.Poisson.dist(rates + 1)}
    )
    for analyse, field in [
        (partial(analysis.features, names=["x[0]"]), "without"),
        (partial(analysis.prevalence, values=[0.2]), "best"),
    ]:
        quick, exact = (analyse(population, method=m, rng=0).data for m in ("auto", "analytic"))
        assert quick[f"{field}_method"].item() == "simulate"
        assert abs(quick[field] - exact[field]).item() < 4 * quick[f"{field}_error"].item() < 0.005


def test_the_summary_quotes_the_dearest_of_the_values_asked_about():
    population = bs.from_distributions({"a": pm.Normal.dist(0), "b": pm.Normal.dist(2)})
    assert "Were it 0.05," in str(analysis.prevalence(population, [0.05, 0.4, 0.7]))
    assert "Were it 9," in str(analysis.cost_ratio(population, [3, 9]))
