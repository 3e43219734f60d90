"""Clinical prediction studies through `bs.run`, against the loops of a skilled user."""

import itertools
import tracemalloc
from functools import partial

import numpy as np
import pymc as pm
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import RandomUnderSampler
from scipy.optimize import newton
from scipy.special import expit, ndtr
from sklearn.base import clone
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneOut, StratifiedKFold

import bayessim as bs
from bayessim.replication.replications import score_replications
from benchmarks.measure import print_table, seconds

MEASURES = ["auc", "calibration_intercept", "calibration_slope", "brier"]
ERROR_ESTIMATORS = ["cv_error", "loo_error", "bootstrap_632_plus"]
RESAMPLES = 50
TEST_ROWS = 100_000
TEST_PARTS = 20  # whose spread gives the loop's error
CLINICAL_ROWS = 400
WIDE_ROWS = 40


def run_seconds(problem, classifiers, training):
    """CPU seconds a replication: of a whole run, and beyond those of a run of two replications."""

    seeds = itertools.count(1)  # a new one for each run, so that none finds another's points

    def timed(replications, repeats):
        design = {**training, "replications": replications}
        studies = (bs.Study(problem, classifiers, design, seed=seed) for seed in seeds)
        return seconds(lambda: bs.run(next(studies), workers=1), repeats)

    count = training["replications"]
    timed(2, repeats=1)  # loads the kernels
    fixed, whole = timed(2, repeats=3), timed(count, repeats=3)
    return whole / count, (whole - fixed) / (count - 2)


def measures_on_test_set(log_odds, events):
    intercept = newton(
        lambda a: np.mean(expit(a + log_odds) - events),
        0.0,
        lambda a: np.mean((risks := expit(a + log_odds)) * (1 - risks)),
        tol=1e-4,
    )
    recalibration = LogisticRegression(alpha=0, solver="newton-cholesky")
    slope = recalibration.fit(log_odds[:, None], events).coef_.item()
    brier = np.mean((expit(log_odds) - events) ** 2)
    return roc_auc_score(events, log_odds), intercept, slope, brier


def clinical_loop(problem, estimator, replications=4):
    """Seconds a replication and each measure's error. The data are drawn off the clock."""
    rng = np.random.default_rng(0)
    test, events = problem.population.draw(TEST_ROWS, rng)
    sets = [problem.population.draw(CLINICAL_ROWS, rng) for _ in range(replications)]

    def work():
        for X, y in sets:
            measures_on_test_set(clone(estimator).fit(X, y).decision_function(test), events)

    log_odds = clone(estimator).fit(*sets[0]).decision_function(test)
    parts = zip(np.split(log_odds, TEST_PARTS), np.split(events, TEST_PARTS), strict=True)
    spread = np.std([measures_on_test_set(*part) for part in parts], axis=0, ddof=1)
    return seconds(work) / replications, spread / np.sqrt(TEST_PARTS)


def clinical_row(label, predictors, ours, theirs, replications):
    problem = bs.Problem(bs.from_risk_model(predictors, np.ones(12), prevalence=0.2, auc=0.8))
    training = {"sizes": [CLINICAL_ROWS], "replications": replications, "measures": MEASURES}
    whole, marginal = run_seconds(problem, [ours], training)
    slow, their_errors = clinical_loop(problem, theirs)
    design = bs.Training(measures=MEASURES)
    found = score_replications(problem, {"": ours}, design, CLINICAL_ROWS, range(8), 0)[""]
    our_errors = np.array([found.quantities[name].errors.mean() for name in MEASURES])
    ratios = slow / whole, slow / marginal, float((our_errors / their_errors).max())
    return label, replications, whole * 1e3, slow * 1e3, *ratios


def clinical_rows():
    normal = pm.MvNormal.dist(np.zeros(12), 0.8 * np.eye(12) + 0.2)
    mixed = {"x": pm.Normal.dist(shape=8), "flags": pm.Bernoulli.dist(0.3, shape=4)}
    plain = LogisticRegression(alpha=0)
    yield clinical_row("12 normal predictors", normal, bs.Logistic(), plain, 2000)
    yield clinical_row("8 normal and 4 binary", mixed, bs.Logistic(), plain, 2000)
    yield clinical_row("12 normal, scikit-learn's fit", normal, plain, plain, 300)
    for sampler in (SMOTE(), RandomUnderSampler()):
        pipeline = make_pipeline(sampler, plain)
        yield clinical_row(f"12 normal, {type(sampler).__name__}", normal, pipeline, pipeline, 200)


def estimates_loop(problem, estimator, n, measure, replications=2):
    """Seconds to estimate a fit's error from its training set, and to test it on new rows."""
    rng = np.random.default_rng(0)
    test, truth = problem.population.draw(TEST_ROWS, rng)
    sets = [problem.population.draw(n, rng) for _ in range(replications)]

    def splits(y):
        if measure == "bootstrap_632_plus":
            drawn = rng.integers(n, size=(RESAMPLES, n))
            return [(kept, np.setdiff1d(np.arange(n), kept)) for kept in drawn]
        return (LeaveOneOut() if measure == "loo_error" else StratifiedKFold(10)).split(y, y)

    def work():
        for X, y in sets:
            np.mean(estimator.fit(X, y).predict(test) != truth)
            for kept, held in splits(y):
                np.mean(estimator.fit(X[kept], y[kept]).predict(X[held]) != y[held])

    return seconds(work) / replications


def estimates_rows():
    pairs = {
        "LDA": (bs.LDA(), LinearDiscriminantAnalysis()),
        "logistic": (bs.Logistic(), LogisticRegression(alpha=0)),
    }
    for width, n, replications in [(5, 50, 2000), (12, CLINICAL_ROWS, 200)]:
        classes = {mean: pm.Normal.dist(mean / np.sqrt(width), shape=width) for mean in (0, 1)}
        problem = bs.Problem(bs.from_distributions(classes))
        for name, (ours, theirs) in pairs.items():
            ratios = []
            for measure in ERROR_ESTIMATORS:
                training = {"sizes": [n], "replications": replications, "measures": [measure]}
                whole, _ = run_seconds(problem, [ours], training)
                ratios.append(estimates_loop(problem, theirs, n, measure) / whole)
            yield f"{name}, d = {width}, n = {n}", replications, *ratios


def wide_loop(shift, estimator, replications):
    """Draws, fits, and finds the error of the linear rule in closed form."""
    rng = np.random.default_rng(0)
    for _ in range(replications):
        y = rng.integers(2, size=WIDE_ROWS)
        X = rng.standard_normal((WIDE_ROWS, len(shift))) + y[:, None] * shift
        selector, model = clone(estimator).fit(X, y).named_steps.values()
        slopes, intercept = model.coef_[0], model.intercept_[0]
        means = np.array([intercept, -intercept - slopes @ shift[selector.get_support()]])
        ndtr(means / np.linalg.norm(slopes)).mean()


def wide_rows(replications=400):
    estimator = make_pipeline(SelectKBest(k=10), LogisticRegression())
    for width in (1000, 5000):
        shift = np.where(np.arange(width) < 10, 1.0, 0.0)
        classes = {"a": pm.Normal.dist(0 * shift), "b": pm.Normal.dist(shift)}
        problem = bs.Problem(bs.from_distributions(classes))
        training = {"sizes": [WIDE_ROWS], "replications": replications}
        whole, marginal = run_seconds(problem, [estimator], training)
        slow = seconds(partial(wide_loop, shift, estimator, replications)) / replications
        tracemalloc.start()
        bs.run(bs.Study(problem, [estimator], {**training, "replications": 16}), workers=1)
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        yield width, replications, whole * 1e3, slow * 1e3, whole / slow, marginal / slow, peak


def main():
    times = ["replications", "ours, ms", "loop, ms"]
    print_table(
        "Logistic regression with AUC, calibration and Brier score, n = 400",
        ["problem", *times, "ratio", "ratio for one more", "our error / loop's, at worst"],
        clinical_rows(),
    )
    print_table(
        "Error estimators: the loop's time over ours",
        ["problem", "replications", *ERROR_ESTIMATORS],
        estimates_rows(),
    )
    print_table(
        "SelectKBest and logistic regression, n = 40",
        ["features", *times, "ours / loop", "for one more", "peak MiB"],
        wide_rows(),
    )
