"""Every reference case that an analytic method is meant to reach."""

import numpy as np
import pymc as pm
import pytest

import bayessim as bs
from bayessim.core import Declined
from tests import reference
from tests.analytic import kit

CASES = reference.CASES
BEYOND = [name for name in CASES if name.startswith("friedman_5")]
SOLVED = [name for name, case in CASES.items() if "config" in case and name not in BEYOND]


def having(value):
    return [name for name in SOLVED if value in CASES[name]["values"]]


@pytest.mark.parametrize("name", SOLVED)
def test_values_are_within_their_bounds(name):
    problem, values = reference.problem(name), CASES[name]["values"]
    risk, least = kit.solve(problem), kit.solve(bs.Problem(problem.population)).tpm
    simulated = name.startswith("friedman_2")
    uncertainty = CASES[name]["abs_uncertainty"] * (4 if simulated else 1)
    if "log10_bayes_error" in values:
        assert least.log10 == pytest.approx(values["log10_bayes_error"], abs=1e-10)
        misses = risk.table.log_values[[0, 1], [1, 0]] / np.log(10)
        assert misses == pytest.approx(values["log10_miss_by_class"], abs=1e-10)
        return
    found = {
        "bayes_error": least,
        "ecm": risk.ecm,
        "tpm": risk.tpm,
        "reject_rate": risk.reject_rate,
    }
    for quantity in found.keys() & values.keys():
        estimate = found[quantity]
        assert abs(estimate.value - values[quantity]) <= estimate.error + uncertainty
        assert estimate.error <= (1e-6 if simulated else 1e-8) * estimate.value
    for table in {"confusion", "confusion_tie_to_0"} & values.keys():
        assert (np.abs(risk.table.values - values[table]) <= risk.table.errors + uncertainty).all()


@pytest.mark.parametrize("name", having("thresholds"))
def test_thresholds(name):
    problem, values = reference.problem(name), CASES[name]["values"]
    found = bs.boundary(problem)
    assert found.thresholds == pytest.approx(values["thresholds"], rel=1e-9, abs=1e-11)
    assert found.actions == tuple(problem.actions[a] for a in values["decisions"])


@pytest.mark.parametrize("name", having("chernoff_bound"))
def test_bhattacharyya_and_chernoff(name):
    found, values = bs.bounds(reference.problem(name)), CASES[name]["values"]
    for estimate, truth in [
        (found.bhattacharyya, "bhattacharyya_bound"),
        (found.bhattacharyya_distance, "bhattacharyya_distance"),
        (found.chernoff, "chernoff_bound"),
        (found.chernoff_s, "chernoff_s"),
    ]:
        assert abs(estimate.value - values[truth]) <= estimate.error <= 2e-6


@pytest.mark.parametrize("name", having("nn1_asymptotic_error"))
def test_nearest_neighbour(name):
    found, values = bs.bounds(reference.problem(name)), CASES[name]["values"]
    error = found.nearest_neighbour.error
    assert abs(found.nearest_neighbour.value - values["nn1_asymptotic_error"]) <= error < 1e-10
    assert found.cover_hart_upper.value == pytest.approx(values["cover_hart_upper_bound"], 1e-12)


@pytest.mark.parametrize("name", BEYOND)
def test_many_directions_are_declined_with_the_reason(name):
    with pytest.raises(Declined, match="more than 3 Gaussian directions"):
        kit.solve(reference.problem(name))


def test_waveform():
    case = CASES["breiman_waveform"]
    start, end = (
        np.array([c[key] for c in case["definition"]["classes"]]) for key in ("start", "end")
    )
    nodes, weights = np.polynomial.legendre.leggauss(32)
    classes = [
        pm.Mixture.dist(
            weights / 2, pm.MvNormal.dist(a + np.outer(nodes + 1, b - a) / 2, np.eye(21))
        )
        for a, b in zip(start, end, strict=True)
    ]
    error = kit.solve(kit.problem(*classes)).tpm
    assert abs(error.value - case["values"]["bayes_error"]) <= error.error + 1e-11 < 2e-9


def test_buys_computer():
    definition = CASES["buys_computer"]["definition"]
    classes = [
        {f"f{j}": pm.Categorical.dist(np.divide(n, sum(n))) for j, n in enumerate(c["counts"])}
        for c in definition["classes"]
    ]
    error = kit.solve(kit.problem(*classes, priors=definition["priors"])).tpm
    assert error.value == pytest.approx(CASES["buys_computer"]["values"]["bayes_error"], rel=1e-14)


def test_trunk_up_to_ten_thousand_features():
    case = CASES["trunk_peaking"]
    for d, truth in zip(
        case["definition"]["dims"], case["values"]["bayes_error_by_dim"], strict=True
    ):
        mean = np.arange(1, d + 1) ** -0.5
        error = kit.solve(kit.problem(pm.Normal.dist(mean), pm.Normal.dist(-mean))).tpm
        assert abs(error.value - truth) <= error.error + 1e-15 < 1e-12


def test_published_boundaries():
    parabola = bs.boundary(reference.problem("dhs_gaussian_2d"))
    height = -parabola.constant[1] / parabola.linear[1, 1]
    assert height == pytest.approx(CASES["dhs_gaussian_2d"]["values"]["boundary_x2_constant"])
    plane, values = bs.boundary(reference.problem("dhs_binary")), CASES["dhs_binary"]["values"]
    assert -plane.linear[1] == pytest.approx([values["weight"]] * 3)
    assert -plane.constant[1] == pytest.approx(values["bias"])
