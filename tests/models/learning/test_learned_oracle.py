"""The learned oracle, on models with no density whose Bayes error is known all the same."""

import pickle

import cloudpickle
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest
from scipy.stats import binom, norm

import bayessim as bs
from bayessim.models.learning import LearnedPosterior
from bayessim.report.terminal import screen
from bayessim.report.verdict import verdict

SEPARATION = 3**0.5  # of three normals whose means differ by 1; sorting them loses nothing
SORTED_ERROR = norm.sf(SEPARATION / 2)


@pytest.fixture(scope="module", autouse=True)
def fewer_draws():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("bayessim.models.learning.effort._MOST_DRAWS", 2**13)
        yield


def stated(feature):
    with pm.Model() as model:
        feature(pm.Bernoulli("y", 0.5))
    return bs.from_model(model, "y", ["x"])


@pytest.fixture(scope="module")
def ordered():
    return stated(lambda y: pm.Deterministic("x", pt.sort(pm.Normal("z", y, 1, shape=3))))


def assert_just_above(found, truth, slack):
    assert (found.method, found.bound) == ("learned", "at most")
    assert str(found).startswith("at most")
    assert -4 * found.error < found.value - truth < slack + 4 * found.error
    assert found.interval[0] == 0


def test_sorted_features(ordered):
    assert bs.Problem(ordered).oracle.kind == "learned"
    assert_just_above(bs.bayes_error(ordered, rng=1), SORTED_ERROR, 0.003)
    with pytest.raises(bs.Declined, match="density"):
        bs.bayes_error(ordered, method="analytic")


def test_other_priors_and_costs_need_no_new_fit(ordered):
    cutoff = SEPARATION / 2 + np.log(0.9 / (0.1 * 4)) / SEPARATION
    truth = 0.9 * norm.sf(cutoff) + 0.4 * norm.cdf(cutoff - SEPARATION)
    problem = bs.Problem(ordered.with_priors([0.9, 0.1]), {"0": {"1": 1}, "1": {"0": 4}})
    found = bs.risk(problem, rng=1)
    assert_just_above(found.ecm, truth, 0.003)
    assert found.tpm.bound == ""  # the Bayes rule for these costs may make more errors, or fewer


def test_a_simulator_whose_parity_matters():
    def count(rng, p, size=None):
        return np.array([2.0 * rng.integers(40) + (rng.random() < float(p))])

    population = stated(
        lambda y: pm.Simulator(
            "x", count, 0.2 + 0.6 * y, epsilon=1, signature="()->(1)", shape=(1,)
        )
    )
    assert_just_above(bs.bayes_error(population, draws=20_000, rng=1), 0.2, 0.002)


def test_a_sequence_that_differs_only_in_its_memory():
    def chain(y):
        start = pm.Bernoulli("start", 0.5)
        flips = pm.Bernoulli("flips", 0.4 + 0.2 * y, shape=39)
        pm.Deterministic("x", pt.concatenate([[start], flips]).cumsum() % 2)

    population, learned = stated(chain), LearnedPosterior()
    rows, labels = population.draw(20_000, np.random.default_rng(1))
    error = np.mean(learned.scores(rows, population).argmax(axis=1) != labels)
    assert error == pytest.approx(binom.sf(19, 39, 0.4), abs=0.012)


def test_regret_is_at_least(ordered):
    rule = bs.as_rule(lambda cases: cases["x[0]"] > 0.5, ordered)
    found = bs.risk(ordered, rule, draws=30_000, rng=1)
    truth = (norm.sf(0.5) ** 3 + 1 - norm.sf(-0.5) ** 3) / 2 - SORTED_ERROR
    assert (found.ecm.bound, found.regret.bound) == ("", "at least")
    assert found.regret.interval[0] < truth < found.regret.interval[1]
    assert found.regret.value == pytest.approx(truth, abs=0.015)


def test_a_copy_in_another_process_decides_alike(ordered):
    rows, _ = ordered.sample(50, rng=1)
    oracle = bs.Problem(ordered).oracle
    assert (pickle.loads(cloudpickle.dumps(oracle)).scores(rows) == oracle.scores(rows)).all()


def test_the_analyses_say_which_side_they_are_on(ordered):
    auc = bs.analysis.roc(ordered, rng=1).auc
    assert (auc.bound, auc.interval[1]) == ("at least", 1)
    assert auc.value == pytest.approx(norm.cdf(SEPARATION / 2**0.5), abs=0.005)
    scored = bs.score(ordered, None, ["auc", "brier"], draws=4096, rng=1)
    assert (scored["auc"].interval[1], scored["brier"].interval[0]) == (1, 0)
    test = bs.analysis.neyman_pearson(ordered, 0.05, rng=1)
    assert test.power.bound == "at least"
    assert test.false_alarm.value == pytest.approx(0.05, abs=1e-3)
    assert test.power.value == pytest.approx(norm.sf(norm.isf(0.05) - SEPARATION), abs=0.015)
    assert_just_above(bs.analysis.minimax(ordered, rng=1).value, SORTED_ERROR, 0.003)
    moved = bs.analysis.prevalence(ordered, [0.1], rng=1)
    assert (moved.best_bound[0], moved.regret_bound[0]) == ("at most", "at least")
    assert "at most" in repr(moved)
    assert bs.analysis.reject(ordered, [0.5], rng=1).tpm == pytest.approx(SORTED_ERROR, abs=0.008)


def test_a_study_says_at_most_everywhere(ordered):
    training = {"sizes": [10], "replications": 4, "draws": 4096}
    study = bs.Study(ordered, ["lda"], training, analysis={"roc": True})
    tree = bs.run(study, report=False)
    assert verdict(tree).agrees
    rows = {(row["quantity"], row["rule"]): row for row in bs.tidy_rows(tree)}
    best = rows["bayes_error", "bayes"]
    assert (best["method"], best["bound"], best["interval_low"]) == ("learned", "at most", 0)
    assert rows["regret", "lda"]["bound"] == "at least"
    assert "at most" in screen(tree)
