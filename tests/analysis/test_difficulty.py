import io

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.special import expit
from scipy.stats import norm

import bayessim as bs
from bayessim.analysis import benchmark_data, solve
from bayessim.cli import main
from tests.analysis.problems import normals

CONFIG = """
seed: 3
classes:
  "=a": {features: {label: {dist: Normal, mu: 0, sigma: 1}}}
  환자: {features: {label: {dist: Normal, mu: $shift, sigma: 1}}}
"""


@pytest.mark.parametrize("target", [0.4, 0.1, 1e-30])
def test_the_shift_for_a_bayes_error(target):
    found = solve(normals, target, between=(0, 100))
    assert abs(found.parameter.value - 2 * norm.isf(target)) <= found.parameter.error + 1e-14 < 1e-9
    assert bs.bayes_error(found.population).value == pytest.approx(target, abs=0, rel=1e-9)


def test_a_simulated_solution_is_within_its_error():
    found = solve(normals, 0.1, (1, 4), method="simulate", draws=2**14, rng=0).parameter
    assert found.method == "simulate"
    assert abs(found.value - 2 * norm.isf(0.1)) < 4 * found.error < 0.01


def test_a_crossing_between_two_easy_ends_is_found():
    assert solve(normals, 0.1, (-5, 5)).parameter.value == pytest.approx(-2 * norm.isf(0.1))


@pytest.mark.parametrize(
    ("build", "between", "cause"),
    [
        (normals, (0, 1), "never reaches"),
        (lambda v: normals(round(v)), (0, 5), "jumps"),
        (normals, 3, "two"),
    ],
)
def test_a_target_out_of_reach_is_refused(build, between, cause):
    with pytest.raises(bs.InputError, match=cause):
        solve(build, 0.1, between)


def test_benchmark_data_names_levels():
    classes = {"a": pm.Bernoulli.dist(0.2), "b": pm.Bernoulli.dist(0.6)}
    data = benchmark_data(bs.from_distributions(classes, levels={"x": ["no", "yes"]}), 50, rng=0)
    np.testing.assert_allclose(data["P(b)"], data.x.map({"no": 1 / 3, "yes": 0.75}))


def sample(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["sample", *map(str, arguments)])
    return stop.value.code


@pytest.fixture
def swept(tmp_path):
    (path := tmp_path / "c.yaml").write_text(CONFIG + "sweep: {shift: [1, 4]}", encoding="utf-8")
    return path


def test_sample_writes_data_of_the_asked_difficulty(swept, capsys):
    assert sample(swept, "-n", 20_000, "--bayes-error", 0.1) == 0
    data, shift = pd.read_csv(io.StringIO(capsys.readouterr().out)), 2 * norm.isf(0.1)
    np.testing.assert_allclose(data["P(환자)"], expit(shift * data.label - shift**2 / 2), rtol=1e-9)
    assert set(data.label_) == {"'=a", "환자"}
    assert abs((data.label_ != data.bayes_action).mean() - 0.1) < 4 * np.sqrt(0.09 / 20_000)


def test_sample_repeats_and_keeps_an_existing_file(swept, tmp_path, capsys):
    asked = (swept, "--set", "shift=2", "--out", out := tmp_path / "data.csv")
    assert sample(*asked) == 0
    first = out.read_bytes()
    assert (sample(*asked, "--seed", 9), out.read_bytes()) == (2, first)
    assert (sample(*asked, "--overwrite"), out.read_bytes()) == (0, first)
    assert sample(swept) == sample(swept, "--set", "shift") == sample(swept, "--set", "s=1") == 2


def test_a_config_solves_for_its_parameter(tmp_path):
    goal = "analysis: {solve: {parameter: shift, bayes_error: [0.05, 0.2], between: [0, 9]}}"
    (path := tmp_path / "c.yaml").write_text(CONFIG + goal, encoding="utf-8")
    assert bs.load_study(path).axes["shift"] == pytest.approx(2 * norm.isf([0.05, 0.2]))
    path.write_text(CONFIG + goal.replace("shift", "shaft"), encoding="utf-8")
    with pytest.raises(bs.InputError, match="Did you mean 'shift'"):
        bs.load_study(path)


def test_a_config_holds_its_bayes_error_while_the_dimension_is_swept(tmp_path):
    (path := tmp_path / "c.yaml").write_text(
        """
classes:
  a: {features: {x: {dist: Normal, mu: {repeat: 0, size: $d}}}}
  b: {features: {x: {dist: Normal, mu: {repeat: $shift, size: $d}}}}
sweep: {d: [1, 4]}
classifiers: [lda]
sample_size: {measure: cv_error@5_rmse, at_most: 0.05}
analysis: {solve: {parameter: shift, bayes_error: [0.05, 0.2], between: [0, 9]}}
""",
        encoding="utf-8",
    )
    study = bs.load_study(path)
    assert study.axes == {"target": [0.05, 0.2], "d": [1, 4]}
    assert study.cells[0].sample_size.quantity == "cv_error@5_rmse"
    for target in (0.05, 0.2):
        for d in (1, 4):
            population = study.problem_at({"target": target, "d": d}).population
            middle = np.full((1, d), norm.isf(target) / d**0.5)
            np.testing.assert_allclose(population.posterior(middle), 0.5, atol=1e-6)
