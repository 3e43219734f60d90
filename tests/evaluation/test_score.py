from collections import namedtuple

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, logit, softmax
from scipy.stats import gamma, norm, poisson
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier

import bayessim as bs
from bayessim.core import QuadraticScores
from bayessim.evaluation.measures import title_of
from tests.reference import problem as reference
from tests.studies import normals

pytestmark = pytest.mark.filterwarnings("error")
# Of the logit -1.5 + x1 + x2 / 2, where the true one is -2 + x1; by two-dimensional quadrature.
TRUE = {
    "auc": 0.72102321,
    "calibration_intercept": -0.56800594,
    "calibration_slope": 0.77705063,
    "brier": 0.12873989,
    "mape": 0.08216305,
    "net_benefit@0.2": 0.02639780,
}
SMOOTH = ["auc", "average_precision", "brier", "log_loss"]
CALIBRATION = ["calibration_intercept", "calibration_slope"]
RATES = ["sensitivity", "specificity", "ppv", "npv", "f1", "balanced_error"]


class Linear(bs.Rule):
    def __init__(self, problem, intercept, slopes):
        self.population, self.actions = problem.population, problem.actions
        self.loss, zeros = problem.costs.matrix, np.zeros(len(slopes))
        self.form = QuadraticScores(zeros, np.array([0, intercept]), np.array([zeros, slopes]))

    def scores(self, rows):
        return self.form(rows)


def agrees(estimate, true, rounding=1e-8):
    errors = 1 if estimate.method == "analytic" else 4
    return abs(estimate.value - true) <= errors * estimate.error + rounding


@pytest.fixture(scope="module")
def risk_model():
    return bs.Problem(bs.from_risk_model(pm.Normal.dist(0, 1, shape=2), [1, 0], intercept=-2))


@pytest.mark.parametrize("method", ["auto", "simulate"])
def test_a_miscalibrated_model_against_its_true_values(risk_model, method):
    rule = Linear(risk_model, -1.5, [1, 0.5])
    found = bs.score(risk_model, rule, list(TRUE), method=method, rng=1)
    for name, true in TRUE.items():
        assert agrees(found[name], true), name
        is_exact = method == "auto" and name != "mape"
        assert found[name].method == ("analytic" if is_exact else "simulate")
        assert found[name].error < (1e-6 if is_exact else 1e-3)


@pytest.mark.parametrize("method", ["auto", "simulate"])
def test_the_oracle_is_calibrated(risk_model, method):
    true = {"auc": 0.74659349, "calibration_intercept": 0, "calibration_slope": 1, "mape": 0}
    found = bs.score(risk_model, None, list(true), method=method, rng=1)
    assert all(agrees(found[name], value) for name, value in true.items())


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.floats(-20, 20), st.floats(-2, 3), st.sampled_from([-1, 1]))
def test_quadrature_holds_its_bound_from_timid_rules_to_separated_ones(intercept, log_slope, sign):
    """The true log odds are 2x - 2 + log(1 / 9), so every linear rule recalibrates to them."""
    problem, slope = RARE, sign * 10**log_slope
    found = bs.score(problem, Linear(problem, intercept, [slope]), ["auc", "calibration_slope"])
    assert agrees(found["auc"], norm.cdf(sign * 2**0.5), 0)
    assert agrees(found["calibration_slope"], 2 / slope, 0)
    assert found["auc"].method == "analytic" and found["auc"].error < 1e-3


RARE = bs.Problem(normals().with_priors([0.9, 0.1]))


def by_scikit_learn(rule, X, y, classes):
    """Measures of two classes on a test set."""
    event, risks = y == classes[1], rule.posterior(X)[:, 1]
    called = rule.predict(X) == classes[1]
    found = {
        "auc": metrics.roc_auc_score(event, risks),
        "average_precision": metrics.average_precision_score(event, risks),
        "brier": metrics.brier_score_loss(event, risks),
        "log_loss": metrics.log_loss(event, risks),
        "sensitivity": called[event].mean(),
        "specificity": 1 - called[~event].mean(),
        "ppv": event[called].mean(),
        "npv": 1 - event[~called].mean(),
        "f1": metrics.f1_score(event, called),
        "balanced_error": 1 - metrics.balanced_accuracy_score(event, called),
        "sensitivity@0.3": (risks[event] >= 0.3).mean(),
        "net_benefit@0.3": np.mean((risks >= 0.3) * (event - ~event * 0.3 / 0.7)),
    }
    slope = LogisticRegression(alpha=0).fit(logit(risks)[:, None], event).coef_.item()
    return found | {"calibration_slope": slope}


@pytest.mark.parametrize(
    ("case", "estimator"),
    [
        ("ripley_synthetic", bs.LDA()),  # by quadrature, under mixtures
        ("ripley_synthetic", DecisionTreeClassifier(min_samples_leaf=60)),  # with ties
        ("dhs_binary", bs.Logistic()),  # on every cell
    ],
)
def test_against_scikit_learn_on_test_sets(case, estimator):
    problem = reference(case)
    noisy = problem.population.sample(200, 0)
    noisy[1][::7] = noisy[1][::-7]  # so that no leaf is pure
    rule = bs.fit(estimator, *noisy, problem, rng=0)
    tests = [problem.population.sample(5000, seed) for seed in range(1, 11)]
    tested = pd.DataFrame([by_scikit_learn(rule, X, y, problem.classes) for X, y in tests])
    for name, found in bs.score(problem, rule, list(tested), draws=2**14, rng=0).items():
        error = np.hypot(tested[name].sem(), found.error)
        assert abs(found.value - tested[name].mean()) < 5 * error, name


def test_more_than_two_classes_are_averaged_or_taken_by_name():
    classes = {name: pm.Normal.dist(mu) for name, mu in [("a", 0), ("b", 1), ("c", 3)]}
    problem = bs.Problem(bs.from_distributions(classes, priors=[0.5, 0.3, 0.2]))
    rule = bs.fit(bs.QDA(), *problem.population.sample(60, 0), problem)
    X, y = problem.population.sample(100_000, 1)
    risks, called = rule.posterior(X), rule.predict(X)
    true = {
        "auc": metrics.roc_auc_score(y, risks, multi_class="ovr"),
        "brier": metrics.brier_score_loss(y, risks),
        "f1": metrics.f1_score(y, called, average="macro"),
        "balanced_error": 1 - metrics.balanced_accuracy_score(y, called),
        "ppv[b]": np.mean(y[called == "b"] == "b"),
        "net_benefit[c]@0.5": np.mean((risks[:, 2] >= 0.5) * np.where(y == "c", 1, -1)),
    }
    found = bs.score(problem, rule, list(true), draws=2**14, rng=0)
    standard_error = 0.5 / np.sqrt(20_000)  # of a share of the rarest class
    assert all(abs(found[name].value - true[name]) < 3 * standard_error for name in true)
    with pytest.raises(bs.InputError, match=r"write net_benefit\[c\]@0.2"):
        bs.score(problem, rule, ["net_benefit@0.2"])


def test_simulated_errors_match_the_spread_between_seeds():
    problem, names = reference("friedman_2_d6"), [*SMOOTH, *CALIBRATION, *RATES, "mape"]
    if len(problem.classes) > 2:
        names = [f"{name}[{problem.classes[0]}]" if name in CALIBRATION else name for name in names]
    rule = bs.fit(bs.LDA(), *problem.population.sample(60, 0), problem)
    runs = [bs.score(problem, rule, names, method="simulate", draws=3072, rng=s) for s in range(40)]
    for name in names:
        values, errors = np.transpose([(run[name].value, run[name].error) for run in runs])
        assert abs(np.log(values.std(ddof=1) / errors.mean())) < 4 / np.sqrt(2 * 39), name


def test_a_rejected_case_is_neither_positive_nor_negative():
    costs = {"a": {"b": 1, "refer": 0.2}, "b": {"a": 1, "refer": 0.2}}
    found = bs.score(bs.Problem(normals(), costs), None, ["sensitivity", "npv", "balanced_error"])
    right, wrong = norm.sf(np.log(4) / 2 - 1), norm.sf(np.log(4) / 2 + 1)
    expected = [right, right / (right + wrong), wrong]
    assert [each.value for each in found.values()] == pytest.approx(expected)


def test_what_is_undefined_is_not_a_number():
    never = Linear(RARE, -30, [0])
    found = bs.score(RARE, never, ["ppv", "calibration_slope", "auc", "sensitivity"], draws=2**10)
    assert np.isnan([found["ppv"].value, found["calibration_slope"].value]).all()
    assert (found["auc"].value, found["sensitivity"].value) == (pytest.approx(0.5), 0)


def test_a_rule_without_probabilities_treats_where_it_names_the_event():
    rule = bs.fit(LinearSVC(), *RARE.population.sample(300, 0), RARE)
    found = bs.score(RARE, rule, ["sensitivity", "specificity", "net_benefit@0.2"])
    benefit = 0.1 * found["sensitivity"].value - 0.9 * (1 - found["specificity"].value) / 4
    assert found["net_benefit@0.2"].value == pytest.approx(benefit)
    with pytest.raises(bs.InputError, match="auc needs probabilities"):
        bs.score(RARE, rule, ["auc"])


def test_a_rule_that_keeps_its_own_decisions_still_has_its_probabilities():
    data = RARE.population.sample(300, 0)
    plain, own = (
        bs.score(RARE, bs.fit(each, *data, RARE), "brier", draws=2**12, rng=0)["brier"]
        for each in (LogisticRegression(), bs.OwnDecisions(LogisticRegression()))
    )
    assert agrees(own, plain.value)


def test_a_function_is_a_measure_with_an_error():
    def mean_risk(scored):
        event = scored.weights * scored.true[:, 1]
        return {"all": scored.weights @ scored.predicted[:, 1], "x": event @ scored.points[:, 0]}

    grid = np.linspace(-9, 11, 2001)
    true = (0.9 * norm.pdf(grid) + 0.1 * norm.pdf(grid, 2)) @ expit(grid - 1) / 100
    found = bs.score(RARE, Linear(RARE, -1, [1]), [mean_risk], draws=2**12, rng=0)
    assert agrees(found["mean_risk_all"], true) and agrees(found["mean_risk_x"], 0.2)
    assert 0 < found["mean_risk_all"].error < 1e-3


@pytest.mark.parametrize(
    ("measure", "message"),
    [
        ("aucc", "Did you mean 'auc'"),
        ("net_benefit", "give a threshold"),
        ("net_benefit@1", "above 0 and below 1"),
        ("auc@0.2", "takes no setting"),
        ("auc[z]", "unknown class"),
        ("log_loss[a]", "about all the classes"),
        ("cv_error@1", "2 or more folds"),
        ("bootstrap_632_plus@999999", "past the limit"),
        ("loo_error", "ask for it in a study"),
        (3, "a measure's name or a function"),
        (lambda scored: 0, "name it"),
        ({"auc": lambda scored: 0}, "is taken"),
        ({"mine": lambda scored: "high"}, "return a number"),
        ({"mine": lambda scored: 1 / 0}, "'mine' raised ZeroDivisionError"),
        ({"mine": lambda scored: len(scored.X)}, "only within a study"),
    ],
)
def test_bad_measures(measure, message):
    with pytest.raises(bs.InputError, match=message):
        bs.score(RARE, None, [measure])


def test_analytic_means_analytic():
    with pytest.raises(bs.Declined, match="mape"):
        bs.score(RARE, Linear(RARE, -1, [1]), ["auc", "mape"], method="analytic", draws=2**10)


def test_titles():
    assert title_of("cv_error@5x2_rmse") == "Cross-validated error (5 folds, 2 times), RMSE"
    assert title_of("ppv[sick]@0.2") == "PPV for sick at 0.2"
    assert title_of("my_bias") == "my_bias"


@pytest.mark.parametrize("prevalence", [1e-2, 1e-4])
def test_points_seek_out_an_event_that_is_not_drawn_as_a_class(prevalence):
    predictors = pm.Normal.dist(shape=5)
    population = bs.from_risk_model(predictors, np.ones(5), prevalence=prevalence, auc=0.95)
    problem, names = bs.Problem(population), [*SMOOTH, *CALIBRATION, "ppv@0.01"]
    slopes = population.coefficients * np.linspace(0.6, 1.3, 5)
    rule = Linear(problem, population.intercept + 0.3, slopes)
    by_quadrature = bs.score(problem, rule, names, method="analytic")
    for seed in range(3):
        found = bs.score(problem, rule, names, method="simulate", draws=2**13, rng=seed)
        for name, true in by_quadrature.items():
            assert agrees(found[name], true.value), name
            assert found[name].error < 0.1 * abs(true.value), name


def test_a_threshold_that_no_point_passes_still_has_an_error(risk_model):
    rule, name = Linear(risk_model, -2, [1, 0]), "sensitivity@0.95"
    true = bs.score(risk_model, rule, [name])[name]
    found = bs.score(risk_model, rule, [name], method="simulate", draws=2**10, rng=1)[name]
    assert found.value == 0 < true.value < found.error


def test_a_rare_third_class_that_depends_on_the_features_against_a_weighted_grid():
    def logits(a, b):
        return [0 * a, a - 2, 1.2 * b - a / 2 - 7]

    with pm.Model() as model:
        features = pm.Gamma("a", 2, 1), pm.Poisson("b", 1.5)
        pm.Categorical("y", logit_p=pm.math.stack(logits(*features)))
    problem = bs.Problem(bs.from_model(model, label="y", features=["a", "b"]))
    X, y = problem.population.sample(1500, rng=1)
    fitted = LogisticRegression().fit(X, y)
    rule = bs.fit(LogisticRegression(), X, y, problem)

    a, b = (axis.ravel() for axis in np.meshgrid(np.arange(0.002, 20, 0.004), np.arange(15)))
    joint = softmax(logits(a, b), axis=0) * gamma.pdf(a, 2) * poisson.pmf(b, 1.5)
    weighted = {"sample_weight": joint.ravel()}
    labels = np.arange(3).repeat(len(a))
    risks = np.tile(fitted.predict_proba(np.column_stack([a, b])), (3, 1))
    is_rare, rare = labels == 2, problem.classes[2]
    true = {
        f"auc[{rare}]": metrics.roc_auc_score(is_rare, risks[:, 2], **weighted),
        f"average_precision[{rare}]": metrics.average_precision_score(
            is_rare, risks[:, 2], **weighted
        ),
        "log_loss": metrics.log_loss(labels, risks, **weighted),
        "ppv": metrics.precision_score(labels, risks.argmax(axis=1), average="macro", **weighted),
    }
    for name, found in bs.score(problem, rule, list(true), rng=1).items():
        assert agrees(found, true[name], rounding=2e-4), name  # the grid's own error


def test_a_measure_may_name_its_numbers_or_give_an_array():
    measures = {
        "series": lambda scored: pd.Series({"low": 1, "high": 2}),
        "pair": lambda scored: namedtuple("Pair", "left right")(3, 4),
        "matrix": lambda scored: np.array([[5, 6]]),
    }
    population = bs.from_distributions({"a": pm.Normal.dist(0), "b": pm.Normal.dist(2)})
    found = bs.score(population, None, measures, rng=1)
    names = ["series_low", "series_high", "pair_left", "pair_right", "matrix_0", "matrix_1"]
    assert [found[name].value for name in names] == [1, 2, 3, 4, 5, 6]


def test_a_measure_of_true_risks_needs_an_exact_oracle():
    mixed = {"age": pm.Normal.dist(), "smokes": pm.Bernoulli.dist(0.3)}
    whole = bs.from_risk_model(mixed, 1, prevalence=0.3, correlation=0.4)
    learned = whole.with_missing({"age": 0.3})
    with pytest.raises(bs.InputError, match=r"oracle is learned.*outcomes"):
        bs.score(learned, None, [{"spread": lambda scored: scored.true[:, 1].std()}], rng=0)
    events = {"events": lambda scored: scored.weights @ scored.outcomes[:, 1]}
    found = bs.score(learned, None, [events], rng=0)["events"]
    assert abs(found.value - 0.3) < 4 * found.error < 0.01


@pytest.mark.parametrize("measure", ["sensitivity", "sensitivity@0.5"])
def test_a_rate_that_no_point_shows_is_as_unsure_as_its_class_is_rare(measure):
    classes = {"a": pm.Normal.dist(0), "b": pm.Normal.dist(1)}
    with pm.Model() as model:
        latent = pm.Normal("latent")
        pm.Bernoulli("y", logit_p=latent - 7)
        pm.Deterministic("x", pm.math.sin(latent))
    rare, even = bs.from_model(model, "y", ["x"]), bs.from_distributions(classes)

    def error_in(population):
        never = bs.as_rule(lambda cases: np.full(len(cases), 0.1), population)
        return bs.score(population, never, [measure], rng=0)[measure].error

    assert error_in(rare) > 100 * error_in(even)
