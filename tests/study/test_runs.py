import json
import shutil
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.stats import norm

import bayessim as bs
from bayessim.report.terminal import screen
from bayessim.study.results.layout import cells
from tests.studies import CUSTOM_MODEL, NORMALS, QUICK, normals, row, written

SAVED = Path(__file__).parents[1] / "stored/results_format_1.nc"


@pytest.fixture(scope="module")
def study():
    training = bs.Training(sizes=[4, 40], replications=30)
    classifiers = {"lda": bs.LDA(), "qda": bs.QDA()}
    return bs.Study(normals, classifiers, training, simulation=QUICK, sweep={"shift": [1, 2]})


@pytest.fixture(scope="module")
def out(study, tmp_path_factory):
    bs.run(study, folder := tmp_path_factory.mktemp("results"), report=False)
    return folder


@pytest.fixture(scope="module")
def tree(out):
    return bs.load_results(out)


def test_each_cell_has_its_own_true_value(tree):
    for shift in (1, 2):
        for method in ("analytic", "count", "simulate"):
            found = row(bs.tidy_rows(tree), quantity="bayes_error", method=method, shift=shift)
            assert abs(found["value"] - norm.cdf(-shift / 2)) <= 4.5 * found["error"] + 1e-15


def test_arviz_reads_the_file_as_it_is(out, tree):
    with az.from_netcdf(out / "results.nc") as saved:
        mean = az.summary(saved, round_to="none").loc["ecm[2]", "mean"]
    assert mean == pytest.approx(tree["oracle/value"].sel(quantity="ecm", by="count", shift=2))
    assert json.loads(tree.attrs["versions"])["pymc"] == pm.__version__


def test_the_stored_config_runs_again_with_the_same_numbers(tmp_path):
    first = bs.run(written(tmp_path, NORMALS + "classifiers: [lda]\ntraining: {sizes: [30]}"))
    assert json.loads(first.attrs["config"])["training"]["replications"] == 200
    again = bs.run(written(tmp_path, first.attrs["config"], "again.json"))
    assert bs.tidy_rows(again) == bs.tidy_rows(first)


def test_the_table_holds_the_tidy_rows(out, tree):
    table = pd.read_csv(out / "table.csv")
    pd.testing.assert_frame_equal(table, pd.DataFrame(bs.tidy_rows(tree)), check_dtype=False)


def test_a_classifier_row_is_the_mean_of_its_draws_with_failures_counted(tree):
    at = {"n_train": 4, "shift": 1}
    draws = tree["classifiers/ecm"].sel(classifier="qda", **at).values.ravel()
    fitted = draws[~np.isnan(draws)]
    found = row(bs.tidy_rows(tree), quantity="ecm", rule="qda", **at)
    assert 0 < found["failed"] == 30 - len(fitted)
    assert found["value"] == pytest.approx(fitted.mean())
    assert found["error"] == pytest.approx(fitted.std(ddof=1) / np.sqrt(len(fitted)))
    assert f"{len(fitted)} of 30" in screen(tree)


def test_differences_are_paired(tree):
    ecm = tree["classifiers/ecm"].sel(n_train=40, shift=2)
    gaps = (ecm.sel(classifier="qda") - ecm.sel(classifier="lda")).values
    found = row(bs.tidy_rows(tree), rule="qda", against="lda", n_train=40, shift=2)
    assert found["value"] == pytest.approx(gaps.mean())
    assert found["error"] == pytest.approx(gaps.std(ddof=1) / np.sqrt(30))


def test_one_replication_replays_alone(study, tree):
    stored = tree["classifiers/ecm"].sel(chain=0, draw=17, classifier="qda", n_train=40, shift=2)
    assert study.replay("qda", 40, 17, shift=2).scores["ecm"] == stored
    failure = tree["failures"].to_dataset().sel(shift=1).isel(failure=0)
    where = (failure[name].item() for name in ("classifier", "n_train", "replication"))
    assert study.replay(*where, shift=1).failure == failure["cause"].item()


def test_numbers_do_not_depend_on_the_rest_of_the_study(tree):
    alone = bs.run(bs.Study(normals(2), ["qda"], {"sizes": [40], "replications": 9}))
    among = tree["classifiers/ecm"].sel(classifier=["qda"], n_train=[40], shift=2)[:, :9]
    assert np.array_equal(alone["classifiers/ecm"], among)


def test_a_classifier_that_always_fails_keeps_its_rows():
    tree = bs.run(bs.Study(normals(), ["qda"], {"sizes": [2], "replications": 3}, simulation=QUICK))
    found = row(bs.tidy_rows(tree), quantity="regret", rule="qda")
    assert found["failed"] == 3 and np.isnan(found["value"])
    assert "0 of 3" in screen(tree)


def test_cells_may_differ_in_their_classes_and_axes_may_share_a_name_with_a_variable(tmp_path):
    def problem(prior, lower):
        return bs.from_distributions({f"c{mu}": pm.Normal.dist(lower + mu) for mu in prior})

    study = bs.Study(problem, simulation=QUICK, sweep={"prior": [[0, 2], [0, 1, 2]], "lower": [5]})
    bs.run(study, tmp_path, report=False)
    tree = bs.load_results(tmp_path)
    (values, groups), _ = cells(tree)
    assert values == {"prior": "[0, 2]", "lower": 5}
    assert groups["problem"]["prior"].to_series().dropna().to_dict() == {"c0": 0.5, "c2": 0.5}
    found = row(bs.tidy_rows(tree), quantity="tpm", method="analytic", prior="[0, 1, 2]")
    assert found["value"] == pytest.approx(4 / 3 * norm.cdf(-0.5))
    assert "[0, 1, 2]" in screen(tree)


def test_classifiers_are_scored_where_there_is_no_density(tmp_path, quick_learning):
    written(tmp_path, CUSTOM_MODEL, "m.py")
    text = "model: {file: m.py, args: {shift: 0}}\nclassifiers: [lda]\n"
    tree = bs.run(written(tmp_path, text + "training: {sizes: [500], replications: 4}"))
    found = row(bs.tidy_rows(tree), quantity="tpm", rule="lda")
    assert found["value"] == pytest.approx(norm.cdf(-1), abs=0.002 + 4 * found["error"])
    assert "The oracle is learned, not exact" in screen(tree)


def test_the_sample_size_is_that_of_a_search_alone():
    goal = {"margin": 0.02, "replications": 40}
    training = {"sizes": [10], "replications": 2}
    tree = bs.run(bs.Study(normals(), ["lda"], training, simulation=QUICK, sample_size=goal))
    alone = bs.sample_size(bs.Problem(normals()), bs.LDA(), **goal)
    assert row(bs.tidy_rows(tree), quantity="sample_size")["value"] == alone.n


def test_results_of_the_first_format_still_open():
    tree = bs.load_results(SAVED)
    found = row(bs.tidy_rows(tree), quantity="bayes_error", method="analytic", shift=3)
    assert found["value"] == pytest.approx(0.1387485, abs=1e-7)
    assert "lda" in screen(tree)


def test_a_later_format_or_a_damaged_file_is_refused(tmp_path):
    tree = bs.load_results(SAVED)
    tree.attrs["format_version"] = "99"
    tree.to_netcdf(tmp_path / "later.nc")
    with pytest.raises(bs.InputError, match="format version 99"):
        bs.load_results(tmp_path / "later.nc")
    with open(shutil.copy(SAVED, tmp_path / "results.nc"), "r+b") as file:
        file.truncate(5000)
    with pytest.raises(bs.InputError, match="damaged"):
        bs.load_results(tmp_path)


def test_a_tolerance_governs_both_simulations():
    oracle = bs.run(bs.Study(normals(), simulation={"tolerance": 2e-4}))["oracle"]
    assert (oracle["error"] <= 2e-4).all()
    assert not oracle["capped"].any()


def test_a_tolerance_out_of_reach_stops_at_the_cap_and_says_so():
    tree = bs.run(bs.Study(normals(), simulation={"tolerance": 1e-5, "draws": 20_000}))
    assert tree["oracle/draws"].sel(by="count") <= 20_000
    assert tree["oracle/capped"].sel(by="count") == 1


@pytest.mark.parametrize(
    "training", [{"replications": 10**4}, lambda size: {"sizes": range(2, 99)}]
)
def test_too_many_fits_are_refused_before_any_problem_is_built(training):
    def problem(shift, size):
        pytest.fail("A problem was built.")

    study = bs.Study(problem, ["lda"], training, sweep={"shift": range(100), "size": range(100)})
    with pytest.raises(bs.InputError, match="fits is past the limit"):
        bs.run(study)
