from dataclasses import replace
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from scipy.integrate import quad
from scipy.stats import binom, norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.tree import DecisionTreeClassifier

import bayessim as bs
from bayessim.evaluation.measured import Measured
from bayessim.replication.limit import approximation
from bayessim.replication.replications import score_replications
from bayessim.replication.summary import paired_difference, split_regret, summarise
from tests.reference import CASES
from tests.reference import problem as reference

pytestmark = pytest.mark.filterwarnings("error")
NORMALS = reference("cover_hart_normals")
LED = Path(__file__).parents[2] / "configs" / "led7.yaml"
UNEQUAL = bs.Problem(bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(1, 3)}))


def test_a_failed_replication_is_counted_and_left_out_of_the_mean():
    errors = np.array([0.2, 0.3, np.nan, 0.4])
    found = summarise(Measured.counted(errors))
    assert (found.value, found.error, found.spread) == pytest.approx((0.3, 0.057735, 0.1), abs=1e-6)
    assert (found.used, found.unscored) == (3, 1)


def test_medians_and_root_mean_squares_have_the_errors_that_they_state():
    samples = np.abs(np.random.default_rng(0).standard_normal((200, 100)))
    found = [
        summarise(replace(Measured.counted(each), average="root mean square")) for each in samples
    ]
    np.testing.assert_allclose([each.value for each in found], np.sqrt((samples**2).mean(axis=1)))
    for values, errors in [
        ([each.value for each in found], [each.error for each in found]),
        ([each.quantiles["median"] for each in found], [each.median_error for each in found]),
    ]:
        assert abs(np.log(np.std(values) / np.mean(errors))) < 4 / np.sqrt(2 * 199)


def test_a_clean_sweep_still_has_an_error():
    assert summarise(replace(Measured.counted(np.ones(20)), average="share")).error == 0.05


def test_an_infinite_mean_still_has_a_median():
    found = summarise(Measured.counted(np.array([1, 2, 3, 4, np.inf])))
    assert (found.value, found.quantiles["median"], found.quantiles["q95"]) == (np.inf, 3, np.inf)


def test_stated_errors_match_the_spread_between_seeds():
    """With so few points, their error is the larger part, and ignoring it would fail this."""
    problem = reference("breiman_ringnorm")
    training = bs.Training(scoring="simulate", draws=256, measures=["auc"])
    runs = []
    for seed in range(40):
        both = score_replications(
            problem, {1: bs.LDA(), 2: bs.NaiveBayes()}, training, 60, range(64), seed
        )
        first, second = both[1].quantities, both[2].quantities
        found = [summarise(first[name]) for name in ("regret", "excess_brier", "auc")]
        found += [paired_difference(first[name], second[name]) for name in ("ecm", "auc")]
        runs.append([(each.value, each.error) for each in found])
    values, errors = np.transpose(runs)
    ratios = values.std(axis=1, ddof=1) / np.sqrt((errors**2).mean(axis=1))
    assert (np.abs(np.log(ratios)) < 4 / np.sqrt(2 * 39)).all()


def test_pairing_cancels_what_two_classifiers_share():
    both = score_replications(
        NORMALS, {1: bs.LDA(), 2: bs.Logistic()}, bs.Training(), 100, range(200), 0
    )
    first, second = both[1].quantities["ecm"], both[2].quantities["ecm"]
    gap, alone = paired_difference(first, second), summarise(first)
    assert gap.value == pytest.approx(first.values.mean() - second.values.mean())
    assert gap.error < 0.7 * alone.error


def near(estimate, true, most_error):
    return abs(estimate.value - true) <= 4 * estimate.error + 1e-12 and estimate.error < most_error


@pytest.mark.parametrize("estimator", [bs.LDA(), bs.BayesianLDA(), LinearDiscriminantAnalysis()])
def test_lda_never_reaches_a_quadratic_boundary(estimator):
    midpoint_error = (norm.sf(0.5) + norm.cdf(-0.5 / 3)) / 2
    limit = approximation(UNEQUAL, estimator, bs.Training(), 0)
    assert near(limit, midpoint_error - bs.bayes_error(UNEQUAL).value, 1e-4)


def test_a_family_that_holds_the_oracle_has_no_approximation_error():
    limit = approximation(UNEQUAL, bs.QDA(), bs.Training(), 0)
    found = score_replications(UNEQUAL, {1: bs.QDA()}, bs.Training(), 50, range(50), 0)[1]
    regret = summarise(found.quantities["regret"])
    parts = split_regret(regret, limit)
    assert near(limit, 0, 1e-6)
    assert parts["approximation"].value + parts["estimation"].value == pytest.approx(regret.value)


def test_the_limits_of_nearest_neighbours_and_of_a_full_tree():
    def excess(x):
        density, other = norm.pdf([x, x - 2]).mean(), norm.pdf(x - 2) / norm.pdf([x, x - 2]).sum()
        return 2 * density * (1 - 2 * other) * binom.sf(2, 5, other)

    values = CASES["cover_hart_normals"]["values"]
    nearest = values["nn1_asymptotic_error"] - values["bayes_error"]
    assert near(approximation(NORMALS, bs.KNN(1), bs.Training(), 0), nearest, 1e-3)
    assert near(approximation(NORMALS, bs.KNN(5), bs.Training(), 0), quad(excess, -9, 1)[0], 1e-3)
    trees = [approximation(NORMALS, DecisionTreeClassifier(), bs.Training(), s) for s in range(7)]
    assert all(abs(tree.value - nearest) <= 4 * tree.error for tree in trees)
    assert np.median([tree.error for tree in trees]) < 1e-2


def test_training_on_other_priors_leaves_a_regret_unless_the_priors_are_known():
    shifted, cut = NORMALS.population.with_priors([0.9, 0.1]), 1 + np.log(9) / 2
    true = (norm.sf(cut) + norm.cdf(cut - 2)) / 2 - norm.sf(1)
    for estimator in (bs.LDA(), bs.KNN("cv")):
        assert near(
            approximation(NORMALS, estimator, bs.Training(population=shifted), 0), true, 1e-3
        )
        known = bs.Training(population=shifted, known_priors=True)
        assert near(approximation(NORMALS, estimator, known, 0), 0, 1e-3)


def wide(features, distance=2):
    means = {"a": 0, "b": distance / features**0.5}
    classes = {name: pm.Normal.dist(mean, 1, shape=features) for name, mean in means.items()}
    return bs.Problem(bs.from_distributions(classes))


@pytest.mark.parametrize("estimator", [bs.QDA(), bs.BayesianLDA(), bs.NaiveBayes(), bs.Logistic()])
def test_the_true_model_has_a_limit_of_exactly_zero_however_wide(estimator):
    limit = approximation(wide(300), estimator, bs.Training(), 0)
    assert (limit.value, limit.error, limit.method) == (0, 0, "analytic")


def test_a_flexible_model_on_many_features_gives_no_number():
    # Its regret is 0.17 at n = 2,048; the limit is 0.07.
    assert approximation(wide(20), DecisionTreeClassifier(), bs.Training(), 0) is None


def test_fits_that_differ_only_on_ties_have_a_limit():
    assert near(approximation(bs.load_problem(LED), bs.NaiveBayes(), bs.Training(), 0), 0, 1e-3)
