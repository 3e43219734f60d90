"""What a report shows of measures, error estimators and risk models."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm
from sklearn.tree import DecisionTreeClassifier

import bayessim as bs
from bayessim.report.terminal import screen
from tests.report.reading import words
from tests.studies import QUICK, row


def shifted(shift):
    return bs.from_distributions({"a": pm.Normal.dist(0), "b": pm.Normal.dist(shift)})


def mostly_even(scored):
    count = (scored.y == "b").sum()
    return np.nan if count % 2 else count


@pytest.fixture(scope="module")
def tree():
    estimators = ["apparent_error", "cv_error@2"]
    measures = ["decision_curve", "auc", "log_loss", "calibration_slope", *estimators, mostly_even]
    study = bs.Study(
        shifted,
        {"lda": bs.LDA(), "tree": DecisionTreeClassifier()},
        {"sizes": [30], "replications": 8, "measures": measures, "calibration": False},
        rules={"positive": lambda cases: cases["x"] > 0},
        simulation=QUICK,
        sweep={"shift": [1, 2]},
    )
    return bs.run(study, workers=1, report=False)


def test_the_opening_of_a_sweep_has_the_measures_and_the_estimators(tree):
    opening = words(tree._repr_html_()).partition("The Bayes rule by each method")[0]
    low, high = norm.cdf(np.array([1, 2]) / 2**0.5)
    assert f"AUC {low:.4g} to {high:.4g}" in opening
    assert "lda Cross-validated error (2 folds)" in opening and "Coverage is" in opening
    assert "Net benefit" not in opening + screen(tree)


def test_estimators_are_compared_in_one_table_and_one_figure(tree):
    fits = tree["classifiers"].to_dataset().sel(shift=1, classifier="lda").squeeze()
    misses = np.array([fits[name] - fits["tpm"] for name in ("apparent_error", "cv_error@2")])
    table = bs.Report(tree).tables["estimators"]
    shown = [line[table.header.index("bias")] for line in table.rows if line[:2] == ("1", "lda")]
    biases = [float(text.partition(" ±")[0]) for text in shown]
    assert biases == pytest.approx(misses.mean(axis=1), abs=1e-3)
    ax = bs.plots.error_estimators(tree, ax=Figure().subplots())
    np.testing.assert_allclose(ax.lines[0].get_xdata(), np.sqrt((misses**2).mean(axis=1)))


def test_fits_without_a_value_are_counted_and_crossed(tree):
    slope = row(bs.tidy_rows(tree), quantity="calibration_slope", rule="tree", shift=1)
    assert np.isnan(slope["value"]) and slope["failed"] == 8
    used = int(tree["classifiers/mostly_even"].sel(shift=1, classifier="lda").count())
    lines = {line[:3]: line for line in bs.Report(tree).tables["measures"].rows}
    assert lines["1", "mostly_even", "lda"][-1] == f"{used} of 8"
    assert "undefined" in lines["1", "Calibration slope", "tree"]
    ax = bs.plots.learning_curves(tree, "mostly_even", ax=Figure().subplots())
    assert any(line.get_marker() == "x" for line in ax.lines)


@pytest.mark.parametrize("plot", [bs.plots.learning_curves, bs.plots.sweep])
def test_the_legend_says_why_an_infinite_mean_has_no_line(tree, plot):
    legend = plot(tree, "log_loss", ax=Figure().subplots()).get_legend()
    assert "tree: infinite" in [text.get_text() for text in legend.texts]


def test_a_sweep_of_a_measure_has_the_oracle_and_bands_that_cross_zero(tree):
    ax = bs.plots.sweep(tree, "auc", ax=Figure().subplots())
    np.testing.assert_allclose(ax.lines[-1].get_ydata(), norm.cdf(np.array([1, 2]) / 2**0.5))
    ax = bs.plots.sweep(tree, "cv_error@2_bias", ax=Figure().subplots())
    for line, band in zip(ax.lines, ax.collections, strict=True):
        x, y = band.get_paths()[0].vertices.T
        middles = [(y[x == shift].min() + y[x == shift].max()) / 2 for shift in (1, 2)]
        np.testing.assert_allclose(middles, line.get_ydata())


def test_a_stated_rule_is_on_the_decision_curve(tree):
    ax = bs.plots.decision_curve(tree, ax=Figure().subplots())
    (line,) = (each for each in ax.lines if each.get_marker() == "s")
    odds = line.get_xdata() / (1 - line.get_xdata())
    np.testing.assert_allclose(line.get_ydata(), norm.cdf(1) / 2 - odds / 4, atol=0.02)


def test_a_risk_models_solved_formula_and_gaps_are_stated():
    complete = bs.from_risk_model({"age": pm.Normal.dist()}, [-1], prevalence=0.2, auc=0.8)
    population = complete.with_missing({"age": {"control": 0.4, "event": 0.1}})
    text = " ".join(screen(bs.run(bs.Study(population, simulation=QUICK), report=False)).split())
    assert "Log odds -1.8259 - 1.3417 age Missing age in 40% of control and 10% of event" in text
    shown = words(population._repr_html_())
    assert "age 0.4 0.1" in shown and "intercept -1.82589 age -1.34171" in shown


def test_a_classifier_that_never_fits_has_no_measures_and_the_rest_is_drawn():
    training = {"sizes": [20], "replications": 2, "measures": ["auc", "decision_curve"]}
    study = bs.Study(shifted(2), {"knn": bs.KNN(k=50)}, training, simulation=QUICK)
    page = words(bs.Report(bs.run(study, workers=1, report=False)).html)
    assert f"AUC {norm.cdf(2**0.5):.4g} undefined" in page and "Decision curve" in page


def test_the_instability_of_three_classes_is_reported_without_a_figure(tmp_path):
    population = bs.from_distributions({name: pm.Normal.dist(k) for k, name in enumerate("abc")})
    training = {"sizes": [30], "replications": 4, "measures": ["instability"]}
    bs.run(bs.Study(population, ["lda"], training, simulation=QUICK), tmp_path)
    assert "Instability" in words((tmp_path / "report.html").read_text(encoding="utf-8"))


def test_a_tables_coding_and_the_training_design_are_stated():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"sex": rng.choice(["f", "m"], 200), "age": rng.normal(size=200)})
    population = bs.from_risk_model(table, [0.5, 0.3], prevalence=0.05)
    training = bs.Training([200], 4, known_priors=True, population=population)
    gappy = population.with_missing({"sex": 0.3})
    classifiers = {"a": bs.NaiveBayes(), "b": bs.NaiveBayes(alpha=2)}
    text = " ".join(
        screen(bs.run(bs.Study(gappy, classifiers, training, simulation=QUICK))).split()
    )
    assert "0.5 [sex is m]" in text and "it recognises the table's rows" in text
    assert "Trained on another population, with priors control 0.95 and event 0.05" in text
    assert "costs nearly as much as ignoring the features" in text
