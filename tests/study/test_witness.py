"""The verdict's cases from `pm.draw`, against faults planted in our own code."""

import numpy as np
import pymc as pm
import pytest

import bayessim as bs
from bayessim.core import Estimate
from bayessim.models.graph.program import Program
from bayessim.models.inference.distribution import Distribution
from bayessim.report.verdict import verdict
from bayessim.study.results.witness import witness_group
from tests import zoo
from tests.studies import CUSTOM_MODEL, QUICK, normals, written


def of_zoo(name):
    model = zoo.build(name)
    return bs.from_model(model, "y", zoo.features(model))


def witnessed(population, **reported):
    return witness_group(bs.Problem(population), reported, np.random.default_rng(0))


def before_set_data():
    model = zoo.build("data")
    part = bs.from_model(model, "y", ["x"]).select(["x[1]"])
    pm.set_data({"means": zoo.MEANS + 5}, model=model)
    return part


def with_named_axes():
    import pymc.dims as pmd

    with pm.Model(coords={"class": ["a", "b"], "trait": ["bill", "wing"]}) as model:
        means = pmd.Data("means", np.array([[0.0, 0], [2, 1]]), dims=("class", "trait"))
        p = pmd.as_xtensor(np.array([0.4, 0.6]), dims=("class",))
        y = pmd.Categorical("y", p=p, core_dims="class")
        pmd.Normal("x", means.isel({"class": y}) + pmd.Normal("size"), 0.8, dims=("trait",))
    return bs.from_model(model, "y", ["x"])


KINDS = {
    "named axes": with_named_axes,
    "distributions": normals,
    "other priors": lambda: of_zoo("gaussian_chain").with_priors([0.7, 0.1, 0.2]),
    "label last": lambda: of_zoo("logistic_label").select(["x[1]"]),
    "earlier data": before_set_data,
    "fitted": lambda: bs.from_data(
        "experiments/data/pima.csv", "diabetes", features=["glu", "bmi"]
    ),
}


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_population_has_a_witness(kind):
    group = witnessed(KINDS[kind]())
    assert group["cases"] == 3000 and group["draws_agree"] == 1


def test_pymc_draws_without_our_evaluator_and_leaves_the_model_alone(monkeypatch):
    population = of_zoo("normal")
    stream = population.model["x"].owner.inputs[0]
    state = stream.get_value().bit_generator.state
    monkeypatch.setattr(Program, "__call__", None)
    monkeypatch.setattr(Program, "columns", None)
    first, second = (
        population.sources[2].draw_by_pymc(500, np.random.default_rng(0))[0] for _ in range(2)
    )
    np.testing.assert_array_equal(first, second)
    assert (first.mean(), first.std()) == pytest.approx((2, 2), abs=0.3)
    assert stream.get_value().bit_generator.state == state


def test_cases_drawn_in_one_call_share_no_draw(monkeypatch):
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        spread = 1 + pm.Bernoulli("wide", 0.5)
        pm.Normal("x", 0, spread + y, shape=3)
    source = bs.from_model(model, "y", ["x"]).sources[1]
    calls, draw = [], pm.draw
    monkeypatch.setattr(pm, "draw", lambda v, n, **rest: calls.append(n) or draw(v, n, **rest))
    rows, _ = source.draw_by_pymc(100_000, np.random.default_rng(0))
    assert calls == [1]
    np.testing.assert_allclose(np.cov(rows.T), (4 + 9) / 2 * np.eye(3), atol=0.15)
    # The elements of one case do share their spread.
    assert np.mean((rows[:, 0] * rows[:, 1]) ** 2) == pytest.approx((16 + 81) / 2, rel=0.06)


def test_a_misread_model_is_caught_though_all_three_methods_agree():
    population, misread = normals(1), normals(2)
    for source, other in zip(misread.sources, population.sources, strict=True):
        object.__setattr__(source, "witness", other.witness)
    tree = bs.run(bs.Study(misread, simulation=QUICK), report=False)
    assert tree["verdict/agrees"].all() and not tree["witness/agrees"].any()
    judged = verdict(tree)
    assert not judged.agrees and "pm.draw DISAGREE" in judged.sentence


def test_the_risk_is_counted_on_pymcs_cases():
    group = witnessed(normals(2), bayes_error=Estimate.exact(0.158655), tpm=Estimate.exact(0.23))
    assert group["agrees"].values.tolist() == [1, 0]


def test_a_wrong_sampler_is_caught_where_there_is_no_density(tmp_path, monkeypatch, quick_learning):
    written(tmp_path, CUSTOM_MODEL, "m.py")
    config = written(tmp_path, "model: {file: m.py, args: {shift: 0}}")
    judged = verdict(bs.run(config, report=False))
    assert judged.agrees and "3,000 cases from pm.draw agree" in judged.sentence
    draw = Distribution.draw
    monkeypatch.setattr(
        Distribution, "draw", lambda distribution, noise: 1.5 * draw(distribution, noise)
    )
    assert not verdict(bs.run(config, report=False)).agrees


def test_a_failure_of_pymc_is_stated(monkeypatch):
    monkeypatch.setattr(pm, "draw", None)
    judged = verdict(bs.run(bs.Study(normals(), simulation=QUICK), report=False))
    assert judged.agrees and "no witness: pm.draw failed with TypeError" in judged.sentence
