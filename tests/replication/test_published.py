"""Small runs of the scripts in experiments/."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from tests.reference import CASES


def script(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "experiments" / f"{name}.py"))


def agrees(table, rounding=1e-6):
    return (abs(table["ours"] - table["true"]) < 4 * table["error"] + rounding).all()


def test_efron():
    table, values = (
        script("efron")["table"](n=3000, replications=250),
        CASES["efron_efficiency"]["values"],
    )
    assert table["true"].tolist() == pytest.approx(
        [values[f"are_{d}"] for d in (2, 3, 4)], abs=1e-6
    )
    assert agrees(table)


def test_trunk():
    table = script("trunk")["table"](widths=[2, 10, 100], replications=60)
    true = np.array(CASES["trunk_peaking"]["values"]["expected_error_by_size_and_dim"])
    np.testing.assert_allclose(table["true"], true[1:, [1, 3, 6]].ravel(), atol=1e-6)
    assert agrees(table)
    assert table[table["n"] == 4]["ours"].argmin() == 1


def test_cover_hart():
    table, values = script("cover_hart")["table"]([2000], 60), CASES["cover_hart_normals"]["values"]
    assert table["true"][0] == pytest.approx(values["nn1_asymptotic_error"], abs=1e-6)
    assert agrees(table)


def test_friedman():
    friedman = script("friedman")
    for setting, errors in friedman["TRUE"].items():
        for width, error in zip(friedman["WIDTHS"], errors, strict=True):
            case = CASES[f"friedman_{setting}_d{width}"]
            assert error == pytest.approx(case["values"]["bayes_error"], rel=1e-6)
            given = zip(
                case["config"]["classes"].values(),
                *friedman["moments"](setting, width),
                strict=True,
            )
            for spec, mu, sigma in given:
                np.testing.assert_allclose(spec["features"]["x"]["mu"], mu, atol=1e-12)
                np.testing.assert_allclose(spec["features"]["x"]["sigma"], sigma)
    row = friedman["row"](1, 20, 10)
    assert abs(row["Bayes error"] - row["true"]) < 4 * row["error"] + 1e-7
    assert row["lda"] - row["rda"] > 4 * np.hypot(row["lda error"], row["rda error"])
    assert row["qda failed"] == 10


def test_six_scenarios():
    table = script("six_scenarios")["table"](replications=40)
    known = table.dropna()
    assert (abs(known["Bayes error"] - known["true"]) < 4 * known["error"] + 1e-12).all()
    winners = table[["kNN", "LDA", "logistic", "naive Bayes", "QDA"]].idxmin(axis=1)
    assert winners.iloc[3:].tolist() == ["QDA", "kNN", "naive Bayes"]
