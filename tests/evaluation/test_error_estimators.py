import numpy as np
import pytest
from scipy.stats import norm
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import bayessim as bs
from bayessim.replication.replications import replay, score_replications
from bayessim.replication.summary import summarise
from tests.studies import normals

pytestmark = pytest.mark.filterwarnings("error")
PROBLEM = bs.Problem(normals(1))


def summaries(estimator, measures, problem=PROBLEM, n=40, count=300, **design):
    training = bs.Training(measures=measures, **design)
    found = score_replications(problem, {"": estimator}, training, n, range(count), 0)[""]
    return {name: summarise(measured) for name, measured in found.quantities.items()}


def test_leave_one_out_and_its_interval_against_scikit_learn():
    estimator, training = LinearDiscriminantAnalysis(), bs.Training(measures=["loo_error"])
    for replication in range(3):
        found = replay(PROBLEM, estimator, training, 12, replication, 0)
        wrong = cross_val_predict(estimator, found.X, found.y, cv=LeaveOneOut()) != found.y
        miss = wrong.mean() - found.scores["tpm"]
        assert found.scores["loo_error"] == pytest.approx(wrong.mean())
        assert found.scores["loo_error_bias"] == pytest.approx(miss)
        covered = abs(miss) <= norm.ppf(0.975) * wrong.std(ddof=1) / np.sqrt(12)
        assert found.scores["loo_error_coverage"] == covered


def test_for_a_rule_that_ignores_its_data_an_estimate_is_a_binomial_share():
    constant = DummyClassifier(strategy="constant", constant="a")
    found = summaries(constant, ["apparent_error", "cv_error@2"], count=150, draws=256)
    for name in ("apparent_error", "cv_error@2"):
        assert abs(found[f"{name}_bias"].value) < 4 * found[f"{name}_bias"].error
        rmse = found[f"{name}_rmse"]
        assert abs(rmse.value - 0.5 / np.sqrt(40)) < 4 * rmse.error


def test_repeats_steady_cross_validation_and_keep_its_mean():
    found = summaries(bs.KNN(1), ["cv_error@2", "cv_error@2x8"], draws=1024)
    once, repeated = found["cv_error@2"], found["cv_error@2x8"]
    assert abs(once.value - repeated.value) < 4 * once.error
    assert repeated.spread < 0.9 * once.spread


def test_632_plus_against_its_formula_on_other_resamples():
    training = bs.Training(measures=["bootstrap_632_plus@400"], draws=256)
    found = replay(PROBLEM, bs.KNN(1), training, 30, 0, 0)
    x, y, rng = found.X[:, 0], found.y, np.random.default_rng(0)
    errors = np.full((4000, 30), np.nan)
    for row, drawn in zip(errors, rng.integers(30, size=errors.shape), strict=True):
        row[:] = y[drawn[np.abs(x[:, None] - x[drawn]).argmin(axis=1)]] != y
        row[drawn] = np.nan
    # The nearest neighbour has no apparent error, and calls each class as often as it occurs.
    out_of_bag, share = np.nanmean(errors, axis=0).mean(), np.mean(y == "a")
    no_information = 2 * share * (1 - share)
    assert out_of_bag < no_information
    expected = 0.632 / (1 - 0.368 * out_of_bag / no_information) * out_of_bag
    error = 1.6 * np.nanmean(errors, axis=1).std() / np.sqrt(400)  # 1.6 bounds the slope
    assert abs(found.scores["bootstrap_632_plus@400"] - expected) < 4 * error
