import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from scipy.stats import norm, zscore
from sklearn.datasets import load_wine
from sklearn.linear_model import RidgeClassifier

import bayessim as bs
from bayessim.cli.app import main
from tests.reference import CASES, problem

DATA = Path(__file__).parents[2] / "experiments/data"


def assert_near(found, truth):
    assert abs(found.value - truth) < 3 * found.error


def test_bayes_error_cost_and_gap_of_two_normals():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=2000)
    X = rng.normal(size=(2000, 3)) + np.outer(y, [2, 0, 0])
    costs = {0: {1: 1}, 1: {0: 9}}
    found = bs.estimate_bayes_error(X, y, costs=costs, predictions=1 * (X[:, 0] > 2), rng=1)
    assert isinstance(found, bs.Estimate) and found.error < 0.01
    assert_near(found, norm.cdf(-1))
    assert_near(found.ecm, 0.350303)
    assert_near(found.gap, (norm.cdf(-2) + 0.5) / 2 - norm.cdf(-1))
    assert_near(found.others["gap_ecm"], (norm.cdf(-2) + 9 * 0.5) / 2 - 0.350303)


def test_an_identifier_and_copies_do_not_leak():
    X, y = problem("ripley_synthetic").population.sample(400, rng=1)
    table = pd.DataFrame(X).assign(y=y).sort_values("y")
    leaky = table.iloc[np.arange(400).repeat(3)].assign(case=np.arange(1200))
    found = bs.estimate_bayes_error(leaky, "y", rng=1)
    assert_near(found, CASES["ripley_synthetic"]["values"]["bayes_error"])
    assert found.error > (0.05 * 0.95 / 400) ** 0.5
    assert "'case'" in found.notes[0] and "800 of 1,200 rows repeat" in found.notes[1]


def test_a_table_of_a_few_cells_and_predictions_too_good_to_be_true():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(600, 2))
    y = X[:, 0] ^ X[:, 1] ^ (rng.random(600) < 0.1)
    found = bs.estimate_bayes_error(np.array(["no", "yes"])[X], y, predictions=y, rng=1)
    assert_near(found, 0.1)
    assert found.gap.value == 0 and "saw these rows" in found.notes[0]


def test_references_units_and_column_order():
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


def test_the_command_on_pima(capsys):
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


def test_the_screen_says_what_a_lower_end_is(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["estimate", str(DATA / "buys_computer.csv"), "--label", "buys_computer"])
    screen = capsys.readouterr().out
    assert all(words in screen for words in ("Cover-Hart", "spanning tree", "evidence, not proof"))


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
