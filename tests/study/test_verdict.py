import numpy as np
import pytest
from scipy import stats

import bayessim as bs
from bayessim import analytic
from bayessim.report.verdict import verdict
from bayessim.study.results.oracle import risks_by_method, totals
from bayessim.study.results.verdict import FALSE_ALARM_RATE, verdicts
from tests.reference import problem
from tests.studies import CUSTOM_MODEL, normals, written


def oracle(case, draws, seed=0):
    risks, _ = risks_by_method(case, bs.Simulation(draws), np.random.SeedSequence(seed))
    return totals(risks)


@pytest.mark.parametrize(("shift", "agrees"), [(2, True), (2.1, False)])
def test_a_wrong_density_is_caught(tmp_path, shift, agrees):
    written(tmp_path, CUSTOM_MODEL, "m.py")
    text = f"model: {{file: m.py, args: {{shift: {shift}}}}}\nsimulation: {{draws: 1e5}}"
    assert verdict(bs.run(written(tmp_path, text))).agrees is agrees


def test_an_analytic_value_wrong_in_its_fourth_digit_is_caught(monkeypatch):
    solve, other = analytic.solve, bs.Problem(normals(2.001))
    monkeypatch.setattr(analytic, "solve", lambda *_, **__: solve(other.population, other.oracle))
    judged = verdict(bs.run(bs.Study(normals(2), simulation={"draws": 1e5})))
    assert not judged.agrees
    assert "by simulate" in judged.sentence


@pytest.mark.parametrize(
    "name",
    [
        *("three_classes_reject", "poisson_tie", "identical_classes", "mammogram"),
        *("rare_costly_class", "far_tail_dprime_100", "uniform_partial_overlap"),
    ],
)
def test_right_runs_agree_on_ties_rare_errors_and_steps(name):
    case = problem(name)
    for seed in range(5):
        (judged,) = verdicts([oracle(case, 1000, seed)])
        assert judged["agrees"].all()


@pytest.mark.parametrize("cells", [1, 30, 1000])
def test_the_false_alarm_rate_holds_however_many_rows(cells):
    """Finds the gap at which a count is called wrong, and sums the normal tails beyond it."""
    found = oracle(bs.Problem(normals()), 40_000)
    count, exact = found.sel(by="count"), found["value"].sel(by="analytic")
    least_gap = stats.norm.isf(FALSE_ALARM_RATE / (6 * cells) / 2)

    def agrees(gap):
        moved = found.copy(deep=True)
        moved["wide_interval"].loc[{"by": "count"}] += exact - count.value + gap * count.error
        return bool(verdicts([moved] + [found] * (cells - 1))[0]["agrees"].all())

    assert agrees(least_gap)
    assert not agrees(least_gap + 1)
