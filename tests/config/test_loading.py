import copy
import json
import math
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import bayessim as bs
from bayessim.config.distributions import FAMILIES
from tests.reference import CASES, problem
from tests.studies import CUSTOM_MODEL, NORMALS, written

SICK = "{dist: Normal, mu: 3, sigma: 1}"
VECTORS = "[{dist: Normal, mu: [0, 0]}, {dist: Normal, mu: [3, 3]}]"


def with_sick(distribution):
    return NORMALS.replace(SICK, distribution)


@pytest.mark.parametrize(
    "name", ["two_normals", "three_classes_reject", "ripley_synthetic", "breiman_led7"]
)
def test_a_config_states_the_same_problem_as_python(tmp_path, name):
    loaded = bs.load_problem(written(tmp_path, json.dumps(CASES[name]["config"]), "c.json"))
    assert loaded.population.fingerprint == problem(name).population.fingerprint
    assert loaded.costs.to_dict() == problem(name).costs.to_dict()


def test_screening_has_its_costs_the_right_way_round():
    screening = bs.load_problem(Path(__file__).parents[2] / "configs/screening.yaml")
    assert screening.costs.to_dict()["sick"] == {"healthy": 5, "sick": 0, "refer": 0.3}


def test_a_wrapped_distribution_has_the_density_that_scipy_gives(tmp_path):
    text = with_sick(f"{{dist: Truncated, lower: 2, upper: null, of: {SICK}}}")
    population = bs.load_problem(written(tmp_path, text)).population
    expected = math.log(0.7) + stats.truncnorm.logpdf(2.5, -1, np.inf, loc=3)
    assert population.log_joint(np.array([[2.5]]))[0, 1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        (NORMALS.replace("classes", "clases"), ["line 1", "clases", "'classes'?"]),
        (with_sick("{dist: Nromal}"), ["line 9", "sick.features.marker", "Nromal", "'Normal'?"]),
        (with_sick("{dist: Normal, sd: 1}"), ["marker.sd", "'sigma'"]),
        (with_sick("{dist: Normal, sigma: -1}"), ["line 9", "sigma -1", "positive"]),
        (with_sick("{dist: Normal, mu: .nan}"), ["nan", "finite"]),
        (with_sick("{dist: Normal, mu: 1/2}"), ["marker.mu", "'1/2'", "no arithmetic"]),
        (with_sick("{dist: Normal, mu: 0,5}"), ["decimals with a point"]),
        (with_sick("{dist: Normal, shape: 1e12}"), ["marker.shape", "limit"]),
        (with_sick("{dist: MvNormal, mu: [0, 0], cov: [[1, 0.9], [0, 1]]}"), ["sick", "symmetric"]),
        (with_sick("{dist: Categorical, p: [0.2, 0.2]}"), ["marker.p", "sum 0.4"]),
        (with_sick("{dist: Binomial, n: 2.5, p: 0.5}"), ["2.5", "whole number"]),
        (with_sick("{dist: Gamma, alpha: 1, beta: 1, mu: 3}"), ["both alpha and mu"]),
        (with_sick(f"{{dist: Mixture, w: [.5, .5], comp_dists: {VECTORS}}}"), ["MvNormal"]),
        (with_sick("{dist: NormalMixture, w: [.5, .5], mu: [[0, 0], [3, 3]]}"), ["MvNormal"]),
        (with_sick(f"{{dist: Mixture, w: [.5, .5], comp_dists: [{SICK}]}}"), ["2 weights and 1"]),
        (NORMALS.replace("0.7", "0.3"), ["prior", "0.6", "sum to 1"]),
        (NORMALS + "costs: {healthy: {sick: 1}}", ["line 11", "costs.sick.healthy", "add it"]),
        (NORMALS + "seed: -1", ["line 11", "seed", "-1"]),
        (NORMALS + "model: {file: m.py}", ["classes and model"]),
        (NORMALS.replace("4e3", "1e15"), ["simulation.draws", "limit"]),
        (NORMALS + "classifiers: {lad: {}}", ["classifiers.lad", "'lda'"]),
        (NORMALS + "classifiers: {knn: {k: 0}}", ["classifiers.knn.k", "0"]),
        (NORMALS + "classifiers: {bayes: {estimator: lda}}", ["oracle's"]),
        (NORMALS + "classifiers: [lda]\ntraining: {replications: 1e9}", ["fits", "limit"]),
        (NORMALS + "training: {size: [10]}", ["training.size", "'sizes'?"]),
        (NORMALS + "sample_size: {margin: 0.01}", ["needs classifiers"]),
        (NORMALS + "sweep: {shift: [1]}", ["sweep.shift", "$shift"]),
        (with_sick("{dist: Normal, mu: $shft}") + "sweep: {shift: [1]}", ["line 9", "'shift'?"]),
        (with_sick("{dist: Normal, sigma: $s}") + "sweep: {s: [1, -1]}", ["line 9", "s = -1"]),
        (with_sick("{dist: Normal, mu: $s}") + "sweep: {s: [1, 1.0]}", ["sweep.s", "repeat"]),
        (with_sick("{dist: Normal, mu: $rule}") + "sweep: {rule: [1]}", ["another name"]),
        (
            with_sick("{dist: Normal, mu: $a, sigma: $b}")
            + f"sweep: {{a: &n {list(range(1, 201))}, b: *n}}",
            ["40,000 sweep cells"],
        ),
    ],
    ids=range(32),
)
def test_bad_input_names_the_file_key_value_and_remedy(tmp_path, text, parts):
    with pytest.raises(bs.InputError) as caught:
        bs.load_study(written(tmp_path, text))
    assert [part for part in ["study.yaml", *parts] if part not in str(caught.value)] == []


def test_names_stand_for_values_in_any_section(tmp_path):
    text = with_sick("{dist: Normal, mu: $lambda}").replace("0.3", "$p").replace("0.7", "rest")
    text += "classifiers: {knn: {k: $k}}\nsweep: {lambda: [2, 3], p: [0.1], k: [1, 5]}"
    path = written(tmp_path, text)
    cells = bs.load_study(path).cells
    assert [cell.classifiers["knn"].k for cell in cells] == [1, 5, 1, 5]
    assert cells[0].problem.population.priors == pytest.approx([0.1, 0.9])
    assert cells[0].problem is cells[1].problem
    assert bs.bounds(bs.load_problem(path, **{"lambda": 5})).mahalanobis.value == pytest.approx(4)
    with pytest.raises(bs.InputError, match="varies with 'lambda'"):
        bs.load_problem(path)


def test_training_may_come_from_another_population(tmp_path):
    text = NORMALS + "classifiers: [lda]\ntraining: {population: {priors: {sick: .1, healthy: .9}}}"
    (cell,) = bs.load_study(written(tmp_path, text)).cells
    assert cell.training.population.priors == pytest.approx([0.9, 0.1])
    assert cell.problem.population.priors == pytest.approx([0.3, 0.7])


def test_a_model_file_is_found_beside_the_config(tmp_path):
    written(tmp_path, CUSTOM_MODEL, "model.py")
    config = written(tmp_path, "model: {file: model.py, classes: [no, yes], args: {shift: 2}}")
    population = bs.load_problem(config).population
    assert population.classes == ("no", "yes")
    assert population.posterior([1.0])[0] == pytest.approx([0.5, 0.5])


@pytest.mark.parametrize(
    ("section", "source", "cause"),
    [
        ("file: other.py", CUSTOM_MODEL, "model.file: There is no file"),
        ("file: m.py, function: biuld", CUSTOM_MODEL, "'build'"),
        ("file: m.py, args: {shft: 1}", CUSTOM_MODEL, "model.args.shft.*'shift'"),
        ("file: m.py, label: z", CUSTOM_MODEL, "no variable 'z'"),
        ("file: m.py", "def build():\n    return 1 / 0", r"m.py, line 2, raised ZeroDivision"),
        ("file: m.py", "def build(:", "SyntaxError"),
        ("file: m.py", "def build(): pass", "Expected a pm.Model"),
    ],
    ids=range(7),
)
def test_faults_in_a_model_file_are_bad_input(tmp_path, section, source, cause):
    written(tmp_path, source, "m.py")
    with pytest.raises(bs.InputError, match=cause):
        bs.load_study(written(tmp_path, f"model: {{{section}}}"))


@pytest.mark.parametrize(
    "path",
    ["marking.Marker", "marking.mark", "pathlib.Path", "sklearn.clone", "sklearn.svm.SVR", "a..b"],
)
def test_an_estimator_is_checked_before_anything_runs(tmp_path, monkeypatch, path):
    source = "open(__file__ + '.ran', 'w').close()\nclass Marker: pass\ndef mark(): pass"
    written(tmp_path, source, "marking.py")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(bs.InputError, match="not a scikit-learn classifier"):
        bs.load_study(written(tmp_path, NORMALS + f"classifiers: {{c: {{estimator: {path}}}}}"))
    assert not (tmp_path / "marking.py.ran").exists()


def test_any_classifier_class_may_be_named(tmp_path, monkeypatch):
    written(tmp_path, "from sklearn.svm import SVC\nclass Mine(SVC): pass", "own_svm.py")
    monkeypatch.syspath_prepend(tmp_path)
    inner = "{estimator: own_svm.Mine, params: {C: 3}}"
    outer = f"{{estimator: sklearn.ensemble.BaggingClassifier, params: {{estimator: {inner}}}}}"
    (cell,) = bs.load_study(written(tmp_path, NORMALS + f"classifiers: {{bag: {outer}}}")).cells
    assert isinstance(cell.classifiers["bag"].estimator, sys.modules.pop("own_svm").Mine)
    assert cell.classifiers["bag"].estimator.C == 3


# Kept apart, since a mixture takes long to build and settings need only some population.
MIXTURE = CASES["narrow_spike"]["config"] | {"levels": {}}
SETTINGS = {
    "classes": {name: {"features": {"x": {"dist": "Normal"}}} for name in "ab"},
    "seed": 1,
    "simulation": {"draws": 1000, "tolerance": 0.01},
    "classifiers": {"knn": {"k": "$k"}, "svm": {"estimator": "sklearn.svm.SVC", "params": {}}},
    "training": {"sizes": [10], "label_noise": 0.1, "population": {"priors": [0.5, 0.5]}},
    "sample_size": {"margin": 0.1, "probability": 0.9},
    "analysis": {"roc": True},
    "sweep": {"k": [1]},
}
ODD_VALUES = st.sampled_from(
    [None, True, 0, -1, 0.5, 1e300, math.nan, "", "x", "$k", [], [[]], [1, "a"], [[1], 2], {}]
) | st.sampled_from([{"a": 1}, {"dist": "Normal"}, *FAMILIES])


def places(value, key=()):
    if isinstance(value, dict | list):
        for at, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield (*key, at)
            yield from places(item, (*key, at))


@pytest.mark.parametrize("valid", [MIXTURE, SETTINGS], ids=["population", "settings"])
@settings(max_examples=75)
@given(data=st.data(), value=ODD_VALUES)
def test_any_value_anywhere_gives_a_study_or_an_input_error(tmp_path, valid, data, value):
    place = data.draw(st.sampled_from(list(places(valid))))
    config = section = copy.deepcopy(valid)
    for part in place[:-1]:
        section = section[part]
    section[place[-1]] = value
    try:
        study = bs.load_study(written(tmp_path, json.dumps(config), "c.json"))
    except bs.InputError as error:
        assert "c.json" in str(error)
    else:
        population = study.cells[0].problem.population
        assert np.isfinite(population.posterior(population.sample(5, rng=0)[0])).all()


def test_counts_may_have_an_exponent_and_a_seed_may_be_long(tmp_path):
    forest = (
        "sklearn.ensemble.RandomForestClassifier, params: {n_estimators: 1e2, max_features: 1.0}"
    )
    text = f"{NORMALS}seed: {2**127 + 1}\nclassifiers: {{forest: {{estimator: {forest}}}}}"
    (cell,) = bs.load_study(written(tmp_path, text)).cells
    found = cell.classifiers["forest"]
    assert repr((found.n_estimators, found.max_features, cell.seed)) == repr((100, 1.0, 2**127 + 1))


def test_an_ensemble_lists_its_members(tmp_path):
    members = "[[a, {estimator: lda}], [b, {estimator: knn, params: {k: 3}}]]"
    vote = f"estimator: sklearn.ensemble.VotingClassifier, params: {{estimators: {members}}}"
    (cell,) = bs.load_study(written(tmp_path, f"{NORMALS}classifiers: {{vote: {{{vote}}}}}")).cells
    assert repr(cell.classifiers["vote"].estimators) == "[['a', LDA()], ['b', KNN(k=3)]]"


def test_a_configs_file_imports_the_modules_beside_it(tmp_path):
    model = """
import pymc as pm
import bayessim as bs
from settings_beside import PRIORS

def build():
    return bs.from_distributions({"a": pm.Normal.dist(0), "b": pm.Normal.dist(1)}, PRIORS)
"""
    for priors in ([0.2, 0.8], [0.6, 0.4]):
        (folder := tmp_path / str(priors[0])).mkdir()
        (folder / "settings_beside.py").write_text(f"PRIORS = {priors}", encoding="utf-8")
        (folder / "model.py").write_text(model, encoding="utf-8")
        (folder / "c.yaml").write_text("model: {file: model.py}", encoding="utf-8")
        assert bs.load_problem(folder / "c.yaml").population.priors.tolist() == priors
