from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import bayessim as bs
from bayessim.study.results.among_best import among_best
from bayessim.study.results.layout import cells
from tests.studies import QUICK, normals


def groups_of(ecms):
    """The groups of a cell, from ECMs (classifier, n_train, replication) with NaN for failures."""
    names, sizes, count = ecms.shape
    coords = {"classifier": range(names), "against": range(names), "n_train": range(sizes)}
    gaps = xr.DataArray(ecms[:, None] - ecms[None], dims=[*coords, "draw"], coords=coords)
    pairs = gaps.count("draw")
    error = gaps.std("draw", ddof=1) / np.sqrt(pairs)
    own = xr.DataArray(ecms, dims=["classifier", "n_train", "draw"]).expand_dims(quantity=["ecm"])
    unscored = own.isnull().sum("draw")
    performance = {"value": own.mean("draw"), "unscored": unscored}
    return {
        "differences": xr.Dataset(
            {"value": gaps.mean("draw"), "error": error, "failed": count - pairs}
        ),
        "performance": xr.Dataset(performance | {"replications": xr.full_like(unscored, count)}),
    }


def test_noise_is_called_a_win_in_at_most_one_study_of_twenty():
    rng = np.random.default_rng(0)
    studies = [among_best(groups_of(rng.normal(1, 0.1, (4, 3, 10)))) for _ in range(60)]
    false_wins = sum(not flags.all() for flags in studies)
    assert false_wins <= 3 + 3 * np.sqrt(60 * 0.05 * 0.95)  # unadjusted, there would be about 30


def test_a_clear_loser_is_out_and_rounding_is_no_win():
    ecms = np.random.default_rng(1).normal(1, 0.1, (1, 1, 30)) + np.reshape(
        [0, 1e-15, 0.01], (3, 1, 1)
    )
    assert among_best(groups_of(ecms)).values.ravel().tolist() == [1, 1, 0]


def test_a_larger_sweep_asks_for_a_larger_lead():
    noise = np.tile([-1.0, 1.0], 50)
    groups = groups_of(np.array([[5 + noise + 0.3], [np.full(100, 5.0)]]))  # 3 standard errors
    assert among_best(groups).values.ravel().tolist() == [0, 1]
    assert among_best(groups, cells=100).values.ravel().tolist() == [1, 1]


@pytest.mark.parametrize(("failures", "flags"), [(3, [1, 0]), (47, [0, 1])])
def test_a_classifier_that_mostly_fails_beats_nobody(failures, flags):
    ecms = np.random.default_rng(2).normal([[[0.1]], [[0.4]]], 0.01, (2, 1, 60))
    ecms[0, 0, :failures] = np.nan
    assert among_best(groups_of(ecms)).values.ravel().tolist() == flags


def test_the_same_classifier_under_two_names_ties():
    classifiers = {"qda": bs.QDA(), "naive": bs.NaiveBayes(), "nearest": bs.KNN(1)}
    study = bs.Study(normals(), classifiers, bs.Training([60], 30), simulation=QUICK)
    ((_, groups),) = cells(bs.run(study, report=False))
    assert among_best(groups).values.ravel().tolist() == [1, 1, 0]


def test_results_in_format_1_have_a_best():
    tree = bs.load_results(Path(__file__).parents[1] / "stored" / "results_format_1.nc")
    for _, groups in cells(tree):
        least = groups["performance"]["value"].sel(quantity="ecm").idxmin("classifier")
        assert (among_best(groups).sel(classifier=least) == 1).all()
