from dataclasses import replace

import numpy as np
import pymc as pm
import pytest
from scipy.special import rel_entr
from scipy.stats import norm
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.svm import LinearSVC
from sklearn.tree import ExtraTreeClassifier

import bayessim as bs
from bayessim.replication.draws import training_set
from bayessim.replication.replications import replay, score_replications
from bayessim.replication.results import Replications
from bayessim.replication.summary import summarise
from tests.reference import problem as reference

pytestmark = pytest.mark.filterwarnings("error")
PLAIN = bs.Training()
FIVE = {
    "lda": bs.LDA(),
    "qda": bs.QDA(),
    "nb": bs.NaiveBayes(),
    "logistic": bs.Logistic(),
    "knn": bs.KNN(),
}


def scores(problem, estimator, training=PLAIN, n=40, count=4, seed=0):
    return score_replications(problem, {"": estimator}, training, n, range(count), seed)[""]


def values(found, name):
    return found.quantities[name].values


def as_arrays(found):
    errors = {f"error of {name}": each.errors for name, each in found.quantities.items()}
    arrays = {name: each.values for name, each in found.quantities.items()}
    return arrays | errors | {"failures": found.failures, "confusion": found.confusion}


def normals(shift=2, priors=None):
    return bs.from_distributions(
        {"a": pm.Normal.dist(0), "b": pm.Normal.dist(shift)}, priors=priors
    )


@pytest.mark.parametrize(
    "case",
    [
        "two_normals",
        "ripley_synthetic",
        "three_classes_reject",
        "das_2d_four",
        "friedman_2_d6",
        "dhs_binary",
        "exponential_vs_gamma",
    ],
)
def test_numbers_do_not_depend_on_grouping(case):
    problem, measures = reference(case), ["auc", "f1", "brier", "mape", "bootstrap_632_plus@1"]
    training = bs.Training(apparent=True, cross_validation=2, draws=1024, measures=measures)
    others = {
        "rda": bs.RDA(1),
        "t": bs.BayesianQDA(),
        "tree": ExtraTreeClassifier(),
        "svm": LinearSVC(),
    }
    classifiers = FIVE | others
    together = score_replications(problem, classifiers, training, 30, range(253, 259), 5)
    for name, estimator in classifiers.items():
        spans = (range(253, 254), range(254, 257), range(257, 259))
        parts = [
            score_replications(problem, {name: estimator}, training, 30, s, 5)[name] for s in spans
        ]
        whole = as_arrays(together[name])
        np.testing.assert_equal(as_arrays(Replications.joined(parts)), whole, err_msg=name)
        alone = replay(problem, estimator, training, 30, 254, 5)
        for key in alone.scores.keys() & whole.keys():
            np.testing.assert_equal(alone.scores[key], whole[key][1])
    np.testing.assert_equal(
        training_set(problem, training, 30, alone.scores["seed"]), (alone.X, alone.y)
    )


def test_lda_against_its_threshold_worked_by_hand():
    problem = bs.Problem(normals(priors=[0.3, 0.7]), {"a": {"b": 4}, "b": {"a": 1}})
    found = scores(problem, bs.LDA())
    confusions = []
    for i, seed in enumerate(found.seeds):
        X, y = training_set(problem, PLAIN, 40, seed)
        a, b = X[y == "a"], X[y == "b"]
        variance = (a.var() * len(a) + b.var() * len(b)) / 38
        cut = (a.mean() + b.mean()) / 2 + variance * np.log(4 * len(a) / len(b)) / (
            b.mean() - a.mean()
        )
        assert values(found, "ecm")[i] == pytest.approx(
            4 * 0.3 * norm.sf(cut) + 0.7 * norm.cdf(cut - 2)
        )
        assert values(found, "tpm")[i] == pytest.approx(
            0.3 * norm.sf(cut) + 0.7 * norm.cdf(cut - 2)
        )
        confusions.append(norm.cdf([cut, cut - 2]))
    np.testing.assert_allclose(
        values(found, "regret"), values(found, "ecm") - bs.risk(problem).ecm.value
    )
    np.testing.assert_allclose(found.mean_confusion()[:, 0], np.mean(confusions, axis=0), rtol=1e-6)


@pytest.mark.parametrize(
    "case", ["ripley_synthetic", "three_classes_reject", "exponential_vs_gamma", "breiman_ringnorm"]
)
def test_points_agree_with_formulas_within_their_stated_error(case):
    problem = reference(case)
    exact = scores(problem, bs.QDA(), n=120, count=20)
    simulated = scores(problem, bs.QDA(), bs.Training(scoring="simulate"), n=120, count=20)
    assert [each.quantities["ecm"].method for each in (exact, simulated)] == [
        "analytic",
        "simulate",
    ]
    assert (values(simulated, "regret") >= 0).all()
    assert (
        np.abs(values(simulated, "regret") - values(exact, "regret")) < 5 * simulated.scoring_errors
    ).all()
    for name in ("ecm", "tpm"):
        points = simulated.quantities[name].error_of_mean()
        assert abs(values(simulated, name).mean() - values(exact, name).mean()) < 5 * points


@pytest.mark.parametrize("case", ["ripley_synthetic", "friedman_2_d6", "breiman_led7"])
@pytest.mark.parametrize("name", ["lda", "knn"])
def test_against_errors_counted_on_fresh_cases(case, name):
    problem = reference(case)
    found, (X, y) = (
        replay(problem, FIVE[name], PLAIN, 150, 0, 1),
        problem.population.sample(10**5, 2),
    )
    counted = np.mean(found.rule.predict(X) != y)
    error = np.hypot(np.sqrt(counted * (1 - counted) / 1e5), found.scores["scoring_error"])
    assert abs(found.scores["tpm"] - counted) < 4 * error
    assert found.scores["analytic"] == (name == "lda" or case == "breiman_led7")


def test_a_rule_that_never_errs_on_the_points_still_has_an_error():
    found = summarise(scores(bs.Problem(normals(14)), bs.KNN()).quantities["regret"])
    assert found.value == 0 < found.error


def test_calibration_against_quadrature():
    problem = bs.Problem(normals(priors=[0.3, 0.7]))
    found, grid = (
        replay(problem, bs.LDA(), bs.Training(draws=2**16), 20, 3, 0),
        np.linspace(-8, 10, 4001),
    )
    true, fitted = problem.population.posterior(grid), found.rule.posterior(grid)
    mass = (0.3 * norm.pdf(grid) + 0.7 * norm.pdf(grid, 2)) * (grid[1] - grid[0])
    for name, loss in [
        ("excess_log_loss", rel_entr(true, fitted)),
        ("excess_brier", (true - fitted) ** 2),
    ]:
        mean = mass @ loss.sum(axis=1)
        error = np.sqrt(mass @ (loss.sum(axis=1) - mean) ** 2 / 2**12)
        assert abs(found.scores[name] - mean) < 4 * error
    assert np.isposinf(values(scores(problem, bs.KNN()), "excess_log_loss")).all()
    assert "excess_brier" not in scores(problem, LinearSVC()).quantities


def test_apparent_and_cross_validated_errors_against_scikit_learn():
    estimator = LinearDiscriminantAnalysis()
    problem = bs.Problem(normals(1))
    found = replay(problem, estimator, bs.Training(apparent=True, cross_validation=25), 25, 0, 0)
    left_out = cross_val_score(estimator, found.X, found.y, cv=LeaveOneOut()).mean()
    assert found.scores["cv_error"] == pytest.approx(1 - left_out)
    assert found.scores["apparent_error"] == pytest.approx(
        1 - estimator.fit(found.X, found.y).score(found.X, found.y)
    )
    assert not values(
        scores(problem, bs.KNN(k=1), bs.Training(apparent=True)), "apparent_error"
    ).any()


def test_failures_are_kept_at_their_true_rate():
    problem = bs.Problem(normals(priors=[0.9, 0.1]))
    found = scores(problem, bs.QDA(), n=10, count=4000)
    for cause, rate in [("'b' is missing", 0.9**10), ("class 'b' is singular", 0.9**9)]:
        share = np.mean(np.char.find(found.failures, cause) >= 0)
        assert abs(share - rate) < 4 * np.sqrt(rate * (1 - rate) / 4000)
    failed = found.failures != ""
    assert (np.isnan(values(found, "ecm")) == failed).all()
    assert summarise(found.quantities["regret"]).unscored == failed.sum()
    again = replay(problem, bs.QDA(), PLAIN, 10, failed.argmax(), 0)
    assert (again.rule, again.failure) == (None, found.failures[failed][0])


def test_a_classifier_that_fails_to_predict_loses_only_its_replication():
    class Fickle(ClassifierMixin, BaseEstimator):
        def fit(self, X, y):
            self.first_ = y[0]
            return self

        def predict(self, X):
            if self.first_ == "a":
                raise OverflowError("too far")
            return np.full(len(X), "b")

    found = scores(bs.Problem(normals()), Fickle(), count=12)
    assert set(found.failures) == {"", "OverflowError: too far"}
    assert (np.isnan(values(found, "tpm")) == (found.failures != "")).all()


def test_balanced_sets_are_even_and_every_classifier_moves_to_the_priors():
    problem, training = bs.Problem(normals(priors=[0.95, 0.05])), bs.Training(balanced=True)
    assert (replay(problem, bs.LDA(), training, 40, 0, 0).y == "a").sum() == 20
    for estimator in (FIVE | {"knn": bs.KNN(k=101)}).values():
        # Left at equal priors, the TPM would be 0.159.
        assert 0.040458 < values(scores(problem, estimator, training, n=4000), "tpm").mean() < 0.042


def test_training_population_and_label_noise():
    source = bs.from_distributions(
        {"b": pm.Normal.dist(100), "a": pm.Normal.dist(-100)}, priors=[0.2, 0.8]
    )
    for noise, flips in [(0.1, (0.1, 0.1)), ({"b": {"a": 0.3}}, (0, 0.3))]:
        training = bs.Training(population=source, label_noise=noise)
        found = replay(bs.Problem(normals()), bs.LDA(), training, 20_000, 0, 0)
        is_b, wrong = found.X[:, 0] > 0, (found.X[:, 0] > 0) != (found.y == "b")
        for events, rate in [(is_b, 0.2), (wrong[~is_b], flips[0]), (wrong[is_b], flips[1])]:
            assert abs(events.mean() - rate) <= 4 * np.sqrt(rate * (1 - rate) / len(events))


def test_without_a_density_errors_are_counted_and_there_is_no_true_risk(quick_learning):
    def draw(mu, rng, size):
        return rng.normal(mu, size=size)

    classes = {name: pm.CustomDist.dist(mu, random=draw) for name, mu in [("a", 0.0), ("b", 2.0)]}
    problem, training = bs.Problem(bs.from_distributions(classes)), bs.Training(measures=["auc"])
    found = scores(problem, bs.LDA(), training, n=5000).quantities
    assert set(found) == {"ecm", "tpm", "regret", "auc"}
    for name, true in [("tpm", norm.sf(1)), ("auc", norm.cdf(2**0.5))]:
        assert abs(summarise(found[name]).value - true) < 4 * summarise(found[name]).error
    with pytest.raises(bs.InputError, match="needs each case's true risk"):
        bs.Training(measures=["mape"]).check(problem)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sizes": []}, "at least one"),
        ({"sizes": [10, 2.5]}, "whole number"),
        ({"sizes": [10**10]}, "past the limit"),
        ({"replications": 0}, "1 or more"),
        ({"balanced": "yes"}, "true or false"),
        ({"cross_validation": 1}, "2 or more"),
        ({"scoring": "exact"}, "one of auto"),
        ({"label_noise": 1.5}, "from 0 to 1"),
        ({"label_noise": {"c": {"a": 0.1}}}, "unknown class 'c'"),
        ({"label_noise": {"a": {"a": 0.5, "b": 0.1}}}, "sums to 0.6"),
        ({"population": reference("two_normals").population}, "give it the deployed"),
    ],
)
def test_bad_designs(settings, message):
    with pytest.raises(bs.InputError, match=message) as caught:
        replace(PLAIN, **settings).check(bs.Problem(normals()))
    assert caught.value.key[0] == "training"
