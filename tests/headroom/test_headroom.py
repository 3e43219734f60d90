import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.special import expit
from scipy.stats import norm, zscore
from sklearn.datasets import load_wine
from sklearn.linear_model import RidgeClassifier

import bayessim as bs
from bayessim.cli.app import main
from tests.reference import CASES, problem

DATA = Path(__file__).parents[2] / "experiments/data"
Z = norm.ppf((np.arange(10_000) + 0.5) / 10_000)


def assert_near(found, truth):
    assert abs(found.value - truth) < 3 * found.error


@pytest.fixture(scope="module")
def two_normals():
    """Means 2 apart in the first of three features. The user's odds are e² too low."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    X = rng.normal(size=(2000, 3)) + np.outer(y, [2, 0, 0])
    shares = []
    found = bs.estimate_bayes_error(
        X,
        y,
        costs={0: {1: 1}, 1: {0: 9}},
        predictions=expit(2 * X[:, 0] - 4),
        rng=1,
        progress=shares.append,
    )
    return found, shares


def test_bayes_error_cost_and_gap_of_two_normals(two_normals):
    found, _ = two_normals
    assert isinstance(found, bs.Estimate) and found.error < 0.01
    assert_near(found, norm.cdf(-1))
    assert_near(found.ecm, 0.350303)
    assert_near(found.gap, (norm.cdf(-2) + 0.5) / 2 - norm.cdf(-1))
    cut = 2 - np.log(3)
    assert_near(found.others["gap_ecm"], (norm.sf(cut) + 9 * norm.cdf(cut - 2)) / 2 - 0.350303)


def test_the_other_measures_of_two_normals(two_normals):
    others = two_normals[0].others

    def log_loss(offset):
        by_class = (np.logaddexp(0, -2 - offset - 2 * Z), np.logaddexp(0, -2 + offset + 2 * Z))
        return np.mean(by_class)

    assert_near(others["baseline_error"], 0.5)
    assert_near(others["balanced_error"], norm.cdf(-1))
    assert_near(others["auc"], norm.cdf(2**0.5))
    assert_near(others["gap_auc"], 0)
    assert_near(others["log_loss"], log_loss(0))
    assert_near(others["gap_log_loss"], log_loss(-2) - log_loss(0))


def test_what_matters_whether_rows_help_and_progress(two_normals):
    found, shares = two_normals
    assert_near(found.importance["0"], 0.5 - norm.cdf(-1))
    assert found.importance["1"].value < 0.01 and found.columns["2"] == "numbers"
    assert "help little" in found.more_rows
    assert shares == sorted(shares) and shares[-1] == 1 and np.diff(shares).max() < 0.11
    drawn = bs.plots.headroom(found, ax=Figure().add_subplot()).lines[0].get_xydata()
    assert drawn[:, 0] == pytest.approx([400, 800, 1600], abs=2)
    assert drawn[:, 1] == pytest.approx(norm.cdf(-1), abs=0.025)


def test_many_levels_dates_and_a_pair_together():
    rng = np.random.default_rng(0)
    town, day = rng.integers(100, size=1500), rng.integers(365, size=1500)
    table = pd.DataFrame(rng.normal(size=(1500, 6))).add_prefix("x")
    votes = np.sum([town % 2, day > 180, table["x1"] * table["x4"] > 0], axis=0)
    table["town"] = [f"town {code}" for code in town]
    table["date"] = np.datetime_as_string(np.datetime64("2024-01-01") + day)
    table["y"] = (votes > 1) ^ (rng.random(1500) < 0.1)
    found = bs.estimate_bayes_error(table, "y", group=np.arange(1500), rng=1)
    # Without any one of the three, no rule errs less than 30%.
    assert found.interval[0] < 0.1 and found.value < 0.15
    assert set(list(found.importance)[:4]) == {"town", "date", "x1", "x4"}


def test_what_is_cut_down_is_said(few_learners):
    rng = np.random.default_rng(0)
    y = np.arange(240) % 12
    table = pd.DataFrame(rng.normal(size=(240, 95)))
    table["town"] = [f"town {code}" for code in rng.integers(18, size=240)]
    notes = " ".join(bs.estimate_bayes_error(table, y, rng=1).notes)
    for cap in ("100 ranked first", "8 directions", "4 commonest classes", "20 likeliest features"):
        assert cap in notes


def test_priors_and_gains(few_learners):
    rng = np.random.default_rng(0)
    y = 1 * (rng.random(1000) < 0.3)
    lending = {0: {0: -0.3, 1: 0}, 1: {0: 1, 1: 0}}
    found = bs.estimate_bayes_error(rng.normal(1.5 * y), y, priors=[0.9, 0.1], costs=lending, rng=1)
    cuts = np.linspace(-2, 5, 701)
    assert_near(found, (0.9 * norm.sf(cuts) + 0.1 * norm.cdf(cuts - 1.5)).min())
    assert_near(found.ecm, (-0.27 * norm.cdf(cuts) + 0.1 * norm.cdf(cuts - 1.5)).min())
    assert found.others["baseline_error"].value == pytest.approx(0.1)


def test_an_identifier_and_copies_do_not_leak(few_learners):
    X, y = problem("ripley_synthetic").population.sample(400, rng=1)
    table = pd.DataFrame(X).assign(y=y).sort_values("y")
    leaky = table.iloc[np.arange(400).repeat(3)].assign(case=np.arange(1200))
    found = bs.estimate_bayes_error(leaky, "y", rng=1)
    assert_near(found, CASES["ripley_synthetic"]["values"]["bayes_error"])
    assert found.error > (0.05 * 0.95 / 400) ** 0.5
    assert "'case'" in found.notes[0] and "800 of 1,200 rows repeat" in found.notes[1]


def test_a_table_of_a_few_cells_and_predictions_too_good_to_be_true(few_learners):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(600, 2))
    y = X[:, 0] ^ X[:, 1] ^ (rng.random(600) < 0.1)
    found = bs.estimate_bayes_error(np.array(["no", "yes"])[X], y, predictions=y, rng=1)
    assert_near(found, 0.1)
    assert found.interval[0] == 0 == found.gap.value and "saw these rows" in found.notes[0]


def test_references_units_and_column_order(few_learners):
    X, y = load_wine(return_X_y=True)
    found = bs.estimate_bayes_error(X, y, rng=1)
    distances = cdist(zscore(X), zscore(X))
    ends = minimum_spanning_tree(distances).nonzero()
    nearest = (y[distances.argsort(axis=1)[:, 1]] != y).mean()
    lower, upper = found.references.cover_hart
    assert [upper, lower * (2 - 1.5 * lower)] == pytest.approx([nearest, nearest])
    assert found.references.spanning_tree[1] == pytest.approx((y[ends[0]] != y[ends[1]]).mean())
    rescaled = pd.DataFrame(X * 2.0 ** np.arange(-60, 70, 10))
    assert bs.estimate_bayes_error(rescaled.iloc[:, ::-1], y, rng=1).interval == found.interval


def test_awkward_columns_and_a_class_of_one_row():
    rng = np.random.default_rng(0)
    y = np.r_[np.arange(39) % 2, 2]
    table = pd.DataFrame({"x": rng.normal(20 * y), "flat": 1, "none": np.nan, "y": y})
    table["gaps"] = np.where(rng.random(40) < 0.5, None, rng.choice(["u", "v"], 40))
    found = bs.estimate_bayes_error(table, "y", classifier=RidgeClassifier(), rng=1)
    assert found.features == ("x", "gaps")
    assert found.interval[0] <= 1 / 40 and found.value < 0.1


def test_the_command_on_pima(capsys, few_learners):
    with pytest.raises(SystemExit, match="0"):
        main(
            [
                "estimate",
                str(DATA / "pima.csv"),
                "--label",
                "diabetes",
                "--classifier",
                "qda",
                "--json",
            ]
        )
    found = json.loads(capsys.readouterr().out)
    assert found["interval"][0] < 0.21 < found["interval"][1]
    assert found["gap"]["value"] == pytest.approx(
        found["classifier_error"]["value"] - found["value"]
    )


def test_the_screen_and_the_figure(capsys, tmp_path, few_learners):
    figure = tmp_path / "curve.png"
    arguments = ["--label", "buys_computer", "--figure", str(figure)]
    with pytest.raises(SystemExit, match="0"):
        main(["estimate", str(DATA / "buys_computer.csv"), *arguments])
    screen = capsys.readouterr().out
    assert all(words in screen for words in ("Cover-Hart", "spanning tree", "evidence, not proof"))
    assert all(words in screen for words in ("baseline", "best AUC", "3 levels", "More rows"))
    assert figure.read_bytes().startswith(b"\x89PNG")


X = np.random.default_rng(0).normal(size=(90, 2))
Y = np.arange(90) % 2


@pytest.mark.parametrize(
    ("arguments", "options", "cause"),
    [
        ((X, Y[1:]), {}, "90 rows"),
        ((X, Y * 0), {}, "at least two classes"),
        ((X, X[:, 0]), {}, "90 different values"),
        ((X[:6], Y[:6]), {}, "6 distinct rows"),
        ((X * 0, Y), {}, "No feature varies"),
        ((X, Y), {"predictions": Y / 2}, "predicts '0.5'"),
    ],
)
def test_bad_input(arguments, options, cause):
    with pytest.raises(bs.InputError, match=cause):
        bs.estimate_bayes_error(*arguments, **options)


def test_no_interval_reaches_past_blind_guessing():
    found = bs.estimate_bayes_error(np.random.default_rng(0).normal(size=16), [0, 1] * 8, rng=1)
    assert found.interval[1] == pytest.approx(0.5)
    assert found.others["auc"].interval[0] == pytest.approx(0.5)
    assert "help little" not in found.more_rows


def test_a_slip_in_one_label_does_not_make_useless_features_matter():
    rng = np.random.default_rng(0)
    y = np.arange(300) % 2
    table = pd.DataFrame({"x": rng.normal(2 * y), "noise": rng.normal(size=300), "y": [2, *y[1:]]})
    found = bs.estimate_bayes_error(table, "y", rng=1)
    assert found.importance["noise"].value < 0.02 < found.importance["x"].value
    assert any("of class '2'" in note for note in found.notes)
