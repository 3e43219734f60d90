"""What a notebook shows."""

from contextlib import contextmanager, nullcontext

import pandas as pd
import pymc as pm
import pytest

import bayessim as bs


@pytest.fixture(scope="module")
def population():
    classes = {"<b>a</b>": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)}
    return bs.from_distributions(classes, [0.75, 0.25])


def test_a_population_lists_its_classes_as_text(population):
    page = population._repr_html_()
    assert "<td>&lt;b&gt;a&lt;/b&gt;</td>" in page
    assert "<td>0.75</td>" in page


def test_an_estimate_shows_its_bound_interval_and_method():
    page = bs.Estimate(0.1519, 0.00048, (0, 0.15284), "learned", bound="at most")._repr_html_()
    for cell in ("at most 0.15190 ± 0.00048", "0 to 0.15284", "learned"):
        assert f"<td>{cell}</td>" in page


def test_a_risk_has_a_row_for_each_number(population):
    risk = bs.risk(population)
    page = risk._repr_html_()
    assert page.count("<td>analytic</td>") == 2
    assert risk.detail in page


def test_a_risk_uses_the_name_of_the_extra_action(population):
    classes = population.classes
    costs = {true: dict.fromkeys(classes, 1) | {true: 0, "biopsy": 0.2} for true in classes}
    risk = bs.risk(bs.Problem(population, costs))
    assert "biopsy rate" in risk._repr_html_() and "biopsy rate" in repr(risk)


@pytest.mark.parametrize("method", ["count", "simulate"])
def test_a_simulation_reports_its_progress(population, method, monkeypatch):
    shares = []

    @contextmanager
    def recording(label):
        yield shares.append

    monkeypatch.setattr("bayessim.montecarlo.sampling.notebook_progress", recording)
    bs.risk(population, method=method, draws=2**20, rng=1)
    assert len(shares) > 2
    assert shares == sorted(shares)
    assert shares[-1] == 1


@pytest.mark.parametrize(
    ("module", "work"),
    [
        ("core.progress", lambda table: bs.estimate_bayes_error(table, "y", rng=0)),
        ("fitting.population", lambda table: bs.from_data(table, "y").assess(draws=5, rng=0)),
    ],
)
def test_work_on_a_table_reports_its_progress(population, module, work, monkeypatch):
    shares = []
    monkeypatch.setattr(
        f"bayessim.{module}.notebook_progress", lambda label: nullcontext(shares.append)
    )
    X, y = population.sample(100, rng=0)
    work(pd.DataFrame({"x": X[:, 0], "y": y}))
    assert len(shares) > 2
    assert shares[-1] == 1
