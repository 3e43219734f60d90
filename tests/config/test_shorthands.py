"""Shorthands for vectors and matrices, and the `risk_model` and `missing` sections."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ruamel.yaml import YAML
from scipy.special import expit, ndtr

import bayessim as bs
from bayessim.config.arrays import array
from bayessim.config.document import read
from tests.studies import written

TWO_CLASSES = """
classes:
  healthy: {features: {u: {dist: Normal}, v: {dist: Normal}}}
  sick: {features: {u: {dist: Normal, mu: 1}, v: {dist: Normal, mu: 1}}}
"""


def expanded(text):
    return array(YAML(typ="safe").load(text), "mu", ())


@pytest.fixture
def study(tmp_path):
    def load(text):
        (tmp_path / "study.yaml").write_text(text)
        return bs.load_study(tmp_path / "study.yaml")

    return load


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("{repeat: [1, -1], size: 3}", [1, -1, 1]),
        ("{repeat: 1, size: 4, norm: 3}", [1.5] * 4),
        ("{join: [3, [2, 1], {repeat: 0, size: 2}]}", [3, 2, 1, 0, 0]),
        ("{join: [3, {repeat: 0}], size: 3}", [3, 0, 0]),
        ("{join: [3, {repeat: 0}], size: 1}", [3]),
        ("{join: [{repeat: 1, size: 0, norm: 2}, {repeat: 0}], size: 2}", [0, 0]),
        ("{join: [{ar1: 0.5, size: 0}, {identity: 1}, {exchangeable: 0.1, size: 0}]}", [[1]]),
        ("{identity: 2, sigma: [1, 3]}", [[1, 0], [0, 9]]),
        ("{exchangeable: 0.5, size: 2, sigma: 2}", [[4, 2], [2, 4]]),
        ("{ar1: -0.5, size: 3}", [[1, -0.5, 0.25], [-0.5, 1, -0.5], [0.25, -0.5, 1]]),
        ("{join: [{identity: 1}, {ar1: 0.5, size: 2}]}", [[1, 0, 0], [0, 1, 0.5], [0, 0.5, 1]]),
        ("[{repeat: 0, size: 2}, [1, 2]]", [[0, 0], [1, 2]]),
    ],
)
def test_a_shorthand_stands_for_its_values(text, values):
    assert expanded(text).tolist() == values


@settings(max_examples=50, deadline=None, derandomize=True)
@given(st.sampled_from(["exchangeable", "ar1"]), st.integers(-120, 120), st.integers(2, 9))
def test_a_correlation_is_accepted_exactly_when_its_matrix_is_positive_definite(kind, percent, d):
    lags = np.abs(np.arange(d)[:, None] - np.arange(d))
    matrix = (percent / 100) ** (lags if kind == "ar1" else np.minimum(lags, 1))
    section = {kind: percent / 100, "size": d}
    if np.linalg.eigvalsh(matrix)[0] > 1e-9:
        np.testing.assert_allclose(array(section, "cov", ()), matrix)
    else:
        with pytest.raises(bs.InputError, match="must be above"):
            array(section, "cov", ())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{repeat: 1}", "'size' is missing"),
        ("{identiy: 3}", "Did you mean 'identity'"),
        ("{identity: 2.5}", "whole number"),
        ("{identity: 100000}", "past the limit"),
        ("{repeat: 0, size: 3, norm: 1}", "zeros"),
        ("{join: [1, 2, 3, {repeat: 0}], size: 2}", "3 values are listed"),
        ("{join: [1, {identity: 2}]}", "square matrices alone"),
        ("[1, {repeat: 0, size: 2}]", "join"),
        ("{join: [{repeat: 0, size: 0}]}", "size of 0"),
    ],
)
def test_a_bad_shorthand_is_refused(text, message):
    with pytest.raises(bs.InputError, match=message):
        expanded(text)


def test_dimension_and_correlation_are_swept():
    for cell in bs.load_study("configs/correlated_noise.yaml").cells:
        assert len(cell.problem.population.columns) == cell.values["d"]
        distance = 2 / np.sqrt(1 - cell.values["rho"] ** 2)
        assert bs.bayes_error(cell.problem).value == pytest.approx(ndtr(-distance / 2))


@pytest.mark.parametrize("path", sorted(Path("configs").glob("*.yaml")), ids=str)
def test_each_shipped_config_says_what_it_is(path):
    assert read(path)["description"]


def test_prevalence_and_auc_are_swept(study):
    cells = study("""
        risk_model:
          predictors: {dist: MvNormal, mu: {repeat: 0, size: 3}, cov: {ar1: 0.3, size: 3}}
          coefficients: {join: [1, {repeat: 0.5}], size: 3}
          prevalence: $prevalence
          auc: $c
          classes: [well, ill]
        sweep: {prevalence: [0.01, 0.3], c: [0.6, 0.9]}
    """).cells
    for cell in cells:
        assert cell.problem.classes == ("well", "ill")
        assert cell.problem.population.priors[1] == pytest.approx(cell.values["prevalence"])
        assert bs.score(cell.problem, None, ["auc"])["auc"].value == pytest.approx(cell.values["c"])


@pytest.mark.parametrize(
    ("predictors", "coefficients"),
    [("{file: t.csv}", "{b: 2, a: 1}"), ("{file: t.csv, columns: [b, a]}", "[2, 1]")],
)
def test_a_risk_model_reads_a_table(study, tmp_path, predictors, coefficients):
    (tmp_path / "t.csv").write_text("name,a,b\nx,0.5,1\ny,1.5,-2\nz,3,0\n")
    section = f"{{predictors: {predictors}, coefficients: {coefficients}, intercept: -1}}"
    population = study(f"risk_model: {section}").cells[0].problem.population
    assert population.priors[1] == pytest.approx(expit([1.5, -3.5, 2]).mean())


def test_training_and_deployment_have_their_own_gaps(study):
    def rates(training):
        text = f"{TWO_CLASSES}missing: {{v: $rate}}\nsweep: {{rate: [0.3]}}\ntraining: {training}"
        (cell,) = study(text).cells
        assert cell.problem.population.missing.rates.tolist() == [[0, 0.3], [0, 0.3]]
        missing = cell.training.source(cell.problem).missing
        return missing and missing.rates[0].tolist()

    assert rates("{}") == [0, 0.3]
    assert rates("{population: {priors: [0.2, 0.8]}}") == [0, 0.3]
    assert rates("{population: {missing: {u: 0.1}}}") == [0.1, 0]
    assert rates("{population: {missing: {}}}") is None


def test_a_fault_in_a_section_is_given_its_line(study):
    with pytest.raises(bs.InputError, match=r"line 6: missing\.v: .* from 0 to 1"):
        study(f"{TWO_CLASSES}missing:\n  v: 30")
    with pytest.raises(bs.InputError, match=r"line 5: risk_model\.auc: "):
        study(
            "risk_model:\n  predictors: {dist: Normal}\n  coefficients: 1\n"
            "  prevalence: 0.1\n  auc: 1.2"
        )


def test_a_swept_matrix_may_take_its_size_from_another_axis(tmp_path):
    config = """
classes:
  a: {features: {x: {dist: MvNormal, mu: 0, cov: $cov}}}
  b: {features: {x: {dist: MvNormal, mu: 1, cov: $cov}}}
sweep: {cov: [{identity: $d}, {exchangeable: 0.5, size: $d}], d: [2, 5]}
"""
    cells = bs.load_study(written(tmp_path, config)).cells
    errors = [bs.bayes_error(cell.problem.population).value for cell in cells]
    squared_distances = [d / (1 + rho * (d - 1)) for rho in (0, 0.5) for d in (2, 5)]
    assert errors == pytest.approx(ndtr(-np.sqrt(squared_distances) / 2))


def test_a_predictor_may_be_named_like_a_shorthand(tmp_path):
    config = """
risk_model:
  predictors: {size: {dist: Normal}, repeat: {dist: Bernoulli, p: 0.3}}
  coefficients: {size: 1, repeat: 2}
  intercept: -1
"""
    assert bs.load_problem(written(tmp_path, config)).population.coefficients.tolist() == [1, 2]
