import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import norm
from sklearn.linear_model import LogisticRegression, RidgeClassifier

import bayessim as bs
from tests.studies import NORMALS, QUICK, normals, row, written

OWN_MEASURES = """
def events(scored):
    return (scored.y == "sick").sum()
"""


def first_slope(scored):
    return scored.estimator.coef_.flat[0] if hasattr(scored.estimator, "coef_") else np.nan


@pytest.fixture(scope="module")
def study():
    measures = ["auc", "calibration_slope", "decision_curve", "instability", "cv_error@2"]
    training = bs.Training([16], 20, measures=[*measures, first_slope], balanced=True)
    classifiers = {"lda": bs.LDA(), "ridge": LogisticRegression(), "labels": RidgeClassifier()}
    return bs.Study(normals(), classifiers, training, simulation=QUICK)


@pytest.fixture(scope="module")
def tree(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("measures")
    bs.run(study, folder, report=False)
    return bs.load_results(folder)


def test_each_measure_has_its_oracle_value_summaries_and_differences(tree):
    rows = bs.tidy_rows(tree)
    assert row(rows, quantity="auc", rule="bayes")["value"] == pytest.approx(norm.cdf(2**0.5))
    slopes = tree["classifiers/calibration_slope"].squeeze()
    own = slopes.sel(classifier="lda").values
    found = row(rows, quantity="calibration_slope", rule="lda")
    assert [found[field] for field in ("value", "median", "q05", "q95")] == pytest.approx(
        [own.mean(), *np.quantile(own, [0.5, 0.05, 0.95])]
    )
    gaps = own - slopes.sel(classifier="ridge").values
    found = row(rows, quantity="calibration_slope_difference", rule="lda", against="ridge")
    assert (found["value"], found["median"]) == pytest.approx((gaps.mean(), np.median(gaps)))
    assert found["error"] == pytest.approx(gaps.std(ddof=1) / np.sqrt(20), rel=1e-3)


def test_a_classifier_without_probabilities_has_a_decision_curve_and_no_auc(tree):
    quantities = {each["quantity"] for each in bs.tidy_rows(tree) if each["rule"] == "labels"}
    assert {"net_benefit@0.05", "net_benefit@0.9", "cv_error@2_rmse"} <= quantities
    assert not {"auc", "instability"} & quantities
    oracle = row(bs.tidy_rows(tree), quantity="net_benefit@0.2", rule="bayes")
    assert oracle["treat_all"] == pytest.approx(0.5 - 0.5 / 4)


def test_a_measure_sees_the_fitted_estimator(study, tree):
    again = study.replay("ridge", 16, 3)
    stored = tree["classifiers/first_slope"].squeeze().sel(classifier="ridge", draw=3)
    assert stored == pytest.approx(LogisticRegression().fit(again.X, again.y).coef_.item())


def test_instability_against_the_fits_own_predictions(study, tree):
    grid = np.linspace(-6, 8, 701)
    risks = np.array([study.replay("lda", 16, at).rule.posterior(grid)[:, 1] for at in range(20)])
    density = (norm.pdf(grid) + norm.pdf(grid, 2)) / 2 * 0.02
    true = np.abs(risks - risks.mean(axis=0)).mean(axis=0) @ density * np.sqrt(20 / 19)
    found = row(bs.tidy_rows(tree), quantity="instability", rule="lda")
    assert found["value"] == pytest.approx(true, rel=0.01)
    bands = tree["instability"].to_dataset().squeeze().sel(classifier="lda")
    upper = np.interp(bands["true_risk"], expit(2 * grid - 2), np.quantile(risks, 0.975, axis=0))
    np.testing.assert_allclose(bands["upper"], upper, atol=0.002)


def test_a_config_names_measures_and_its_own(tmp_path):

    written(tmp_path, OWN_MEASURES, "own.py")
    settings = """
classifiers: [lda]
training: {sizes: [50], replications: 30, measures: [auc, {file: own.py, function: events}]}
sample_size: {measure: brier, margin: 0.02, replications: 64}
"""
    tree = bs.run(written(tmp_path, NORMALS + settings), report=False)
    found = row(bs.tidy_rows(tree), quantity="events")
    assert abs(found["value"] - 35) < 4 * found["error"]
    assert tree["sample_size/goal"].item().startswith("brier within 0.02 of the oracle's")
    assert 5 < row(bs.tidy_rows(tree), quantity="sample_size")["value"] < 100
