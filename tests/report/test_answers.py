"""What a report says of a sweep, of failed fits and of a fitted population."""

from itertools import product

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy.stats import norm

import bayessim as bs
from bayessim.fitting.assessment import Assessment, Risks, by_chain
from bayessim.fitting.check import FitCheck
from bayessim.fitting.population import FittedPopulation
from bayessim.report import sections
from bayessim.report.cells import CellResults, cells_of, condition_for
from bayessim.report.index import index_page
from bayessim.report.terminal import screen
from bayessim.study.sweep import labels, position_of, value_name
from tests.report.browser import CHROMIUM, layouts
from tests.report.reading import words
from tests.studies import QUICK, row, written

STORED = "tests/stored/results_format_1.nc"
LAWS = """
classes:
  healthy: {features: {marker: {dist: Normal, mu: 0}}}
  sick: {features: {marker: $law}}
costs: {healthy: {sick: 1, biopsy: 0.3}, sick: {healthy: 1, biopsy: 0.3}}
simulation: {draws: 2000}
analysis: {reject: [0.1, 0.3]}
sweep: {law: [{dist: Normal, mu: 2}, {dist: Normal, mu: 3}]}
"""


def spread_classes(spread, shift):
    return bs.from_distributions(
        {"a": pm.Normal.dist(0, 1, shape=3), "b": pm.Normal.dist(shift, spread, shape=3)}
    )


@pytest.fixture(scope="module")
def swept():
    """LDA is the true model at spread 1, and cannot see a spread of 3. QDA needs 4 rows a class."""
    classifiers = {"lda": bs.LDA(), "twin": bs.LDA(), "qda": bs.QDA()}
    training = {"sizes": [8, 60], "replications": 40, "calibration": False}
    sweep = {"spread": [1, 3], "shift": [0.7, 1]}
    study = bs.Study(spread_classes, classifiers, training, simulation=QUICK, sweep=sweep)
    return bs.run(study, workers=1, report=False)


def test_the_terminal_the_index_and_a_notebook_say_who_wins_where(swept):
    expected = [
        "With 8 training cases, lda and twin tie in all 4 cells. Not ranked where most fits fail",
        "lda and twin tie in 2 cells (where spread = 1); qda wins in 2 cells (where spread = 3)",
    ]
    for text in (words(swept._repr_html_()), " ".join(screen(swept).split())):
        assert [sentence for sentence in expected if sentence not in text] == []
    index = words(index_page({"sweep": swept}))
    assert "No classifier is best in every cell" in index
    assert "Of 8 comparisons, qda wins 2 and 6 are ties." in index
    at = {"quantity": "among_best", "n_train": 60, "spread": 3, "shift": 1}
    flags = [row(bs.tidy_rows(swept), rule=name, **at)["value"] for name in ("lda", "twin", "qda")]
    assert flags == [0, 0, 1]


def test_failed_fits_are_counted_in_the_opening_and_crossed_in_figures(swept):
    failed = int(swept["classifiers/failed"].sum())
    assert f"{failed} of 960 fits failed" in words(swept._repr_html_())
    assert f"{failed} of 960 fits failed" in words(index_page({"sweep": swept}))
    means = swept["performance"].to_dataset().sel(quantity="ecm", n_train=8)
    ax = bs.plots.nested_loop(swept, n_train=8, ax=Figure().subplots())
    (crosses,) = (line for line in ax.lines if line.get_marker() == "x")
    assert sorted(crosses.get_ydata()) == sorted(means["value"].values[means["failed"].values > 0])


def test_a_mean_over_a_lucky_few_fits_is_not_drawn_as_the_best():
    training = {"sizes": [8], "replications": 60, "calibration": False}
    study = bs.Study(spread_classes(10, 0), ["qda", "lda"], training, simulation=QUICK)
    tree = bs.run(study, workers=1, report=False)
    qda, lda = tree["performance/value"].sel(quantity="regret").values.ravel()
    assert qda < lda  # but only 27% of sets have the 4 rows a class that QDA needs
    ax = bs.plots.regret(tree, ax=Figure().subplots())
    assert [label.get_text() for label in ax.get_yticklabels()] == ["lda", "qda"]


def test_a_swept_training_size_is_not_named_twice():
    def training(n):
        return {"sizes": [n], "replications": 20, "calibration": False}

    sweep = {"spread": [1, 3], "shift": [1], "n": [200, 400]}
    study = bs.Study(spread_classes, ["lda", "qda"], training, simulation=QUICK, sweep=sweep)
    text = words(bs.run(study, workers=1, report=False)._repr_html_())
    assert (
        "With 200 to 400 training cases, lda wins in 1 cell (where spread = 1); "
        "qda wins in 1 cell (where spread = 3)."
    ) in text


def test_the_map_marks_the_winners_and_the_nested_loop_shows_every_cell(swept):
    ax = bs.plots.winners(swept, ax=Figure().subplots())
    columns_won = [set(line.get_xdata().round()) for line in ax.lines]
    assert (ax.get_xlabel(), columns_won) == ("spread", [{0}, {0}, {1}])
    ax = bs.plots.nested_loop(swept, "bayes_error", ax=Figure().subplots())
    errors = ax.lines[1].get_ydata()
    assert len(errors) == 4
    np.testing.assert_allclose(errors[:2], norm.sf(np.array([0.7, 1]) * 3**0.5 / 2))


def test_every_cell_has_its_tables_whatever_the_budget_for_figures(swept, monkeypatch):
    tables = bs.Report(swept).tables
    for name in ("winners", "classifiers", "differences", "confusion", "problem", "arviz"):
        assert {line[:2] for line in tables[name].rows} == set(product("13", ["0.7", "1"]))
    monkeypatch.setattr(sections, "_MOST_CELL_FIGURES", 1)
    for budget, curves in ((100, 4), (2, 3)):
        monkeypatch.setattr(sections, "_MOST_CELLS_DRAWN", budget)
        parts = sections.sections(swept, cells_of(swept))[-1].parts
        assert [{"differences", "confusion"} <= {t.name for t in p.tables} for p in parts] == [
            True
        ] * 4
        assert sum(f.title == "Learning curves" for p in parts for f in p.figures) == curves


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
def test_the_figures_of_a_sweep_are_legible_on_a_desktop_and_a_phone(swept, tmp_path, monkeypatch):
    monkeypatch.setattr(sections, "_MOST_CELLS_DRAWN", 0)
    for layout in layouts(bs.Report(swept).html, tmp_path):
        assert layout["figures"] >= 8
        assert layout["faults"] == []


@given(st.sets(st.sampled_from(list(product(range(4), "xy"))), min_size=1))
def test_a_condition_picks_out_exactly_its_cells(chosen):
    cells = {key: CellResults({"n": key[0], "law": key[1]}, {}) for key in product(range(4), "xy")}
    condition = condition_for([cells[key] for key in sorted(chosen)], list(cells.values()))
    allowed = {"n": range(4), "law": "xy"}
    for part in filter(None, condition.split(", ")):
        axis, values = part.split(" = ")
        if " to " in values:
            allowed[axis] = range(int(values[0]), int(values[-1]) + 1)
        else:
            allowed[axis] = [v if axis == "law" else int(v) for v in values.split(" or ")]
    is_a_block = len({n for n, _ in chosen}) * len({law for _, law in chosen}) == len(chosen)
    assert set(product(*allowed.values())) == (chosen if is_a_block else set(cells))


def test_distributions_and_actions_have_the_users_own_names(tmp_path):
    tree = bs.run(written(tmp_path, LAWS), report=False)
    opening = words(tree._repr_html_()).partition("The groups of")[0]
    assert "Where law = Normal(mu=3): When the biopsy rate is" in opening
    assert "every case is given a class, never “biopsy”" in opening
    assert "reject" not in opening and '"dist"' not in opening + screen(tree)
    for value in ("Normal(mu=3)", {"dist": "Normal", "mu": 3}):
        assert position_of({"law": tree["oracle/law"].values.tolist()}, {"law": value}) == {
            "law": 1
        }
    names = map(value_name, labels([pm.Normal.dist(0, 2), pm.Gamma.dist(2, 1)]))
    assert [name.partition("(")[0] for name in names] == ["Normal", "Gamma"]


def test_a_fitted_population_leads_with_its_interval_and_shows_its_own_rows(monkeypatch):
    rng = np.random.default_rng(0)
    # The real assessment takes seconds, and has its own tests.
    check = FitCheck("Gaussian", 150, 0.4, 0.4, 0.45, flexible_error=0.05)
    posterior = by_chain([Risks(e, e, e) for e in rng.beta(40, 60, 80)], chains=4)
    assessment = Assessment(posterior, lambda: check)
    monkeypatch.setattr(FittedPopulation, "assess", lambda *_, **__: assessment)
    x, y = rng.uniform(-1, 1, (2, 150))
    table = pd.DataFrame({"x": x, "y": y, "band": np.where(np.sin(7 * x) > 0, "in", "out")})
    tree = bs.run(bs.Study(bs.from_data(table, "band"), simulation=QUICK))
    low, high = 100 * np.quantile(tree["posterior/bayes_error"], [0.025, 0.975])
    interval = f"between {low:.3g}% and {high:.3g}%"
    page, index = words(bs.Report(tree).html), words(index_page({"fit": tree}))
    assert page.index("FAILS") < page.index(interval) < page.index("±")
    assert "Failures The fitted model failed its held-out check" in page
    assert index.index("FAILS") < index.index(interval) and "agree" not in index
    assert sorted(tree["regions/case_x"].values) == sorted(x)
    histogram = tree["table_fit"].to_dataset().sel(column="x", true="in")
    inside = x[table["band"] == "in"]
    counts, _ = np.histogram(inside, histogram["edges"])
    np.testing.assert_allclose(histogram["observed"], counts / len(inside))


def test_measures_and_stated_rules_are_shown():
    population = spread_classes(1, 1)
    measures = ["auc", "net_benefit@0.2", "net_benefit@0.5", "instability"]
    training = {"sizes": [50], "replications": 4, "measures": measures}
    rules = {"first": lambda frame: np.where(frame["x[0]"] > 0.5, "b", "a")}
    study = bs.Study(population, ["lda"], training, simulation=QUICK, rules=rules)
    page = words(bs.Report(bs.run(study, workers=1)).html)
    assert f"AUC {norm.cdf(1.5**0.5):.4g}" in page
    assert f"first costs {norm.sf(0.5) - norm.sf(0.75**0.5):.2f}"[:-1] in page
    assert "Decision curve" in page and "Instability of lda" in page


def test_results_of_format_1_give_a_whole_report():
    report = bs.Report(STORED)
    assert "Learning curves" in report.html or "Regret" in report.html
    assert all(f'id="cell-{n + 1}"' in report.html for n in range(report.tree["oracle/shift"].size))
    assert row(bs.tidy_rows(report.tree), quantity="among_best", shift=3)["value"] == 1
