"""Each shipped study, with fewer replications, reaches the conclusion of the paper it follows."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.special import entr, logit

import bayessim as bs
from bayessim.replication.replications import score_replications
from bayessim.replication.summary import paired_difference, summarise


def cell_of(name, **values):
    study = bs.load_study(Path(__file__).parents[2] / "configs" / f"{name}.yaml")
    return next(cell for cell in study.cells if cell.values == values)


def quantities(cell, classifiers, n, count):
    found = score_replications(cell.problem, classifiers, cell.training, n, range(count), cell.seed)
    return {name: each.quantities for name, each in found.items()}


def test_resampling_overestimates_risks_and_ranks_no_better():
    """Van den Goorbergh, van Smeden, Timmerman and Van Calster (2022)."""
    cell = cell_of("class_imbalance", prevalence=0.1)
    found = quantities(cell, cell.classifiers, 2500, 8)
    plain = found.pop("uncorrected")
    intercept = summarise(plain["calibration_intercept"])
    assert abs(intercept.value) < 4 * intercept.error
    for corrected in found.values():
        # Equal classes raise every log odds by that of the prevalence.
        intercept = summarise(corrected["calibration_intercept"])
        assert intercept.value == pytest.approx(logit(0.1), abs=0.1)
        gain = paired_difference(corrected["auc"], plain["auc"])
        assert gain.value < 2 * gain.error
        for rate in ("sensitivity", "specificity"):
            assert abs(paired_difference(corrected[rate], plain[f"{rate}@0.1"]).value) < 0.03


def slope_at_rileys_size(auc, times=1):
    cell = cell_of("sample_size", auc=auc)
    shrinkage = cell.sample_size.at_least
    log_loss = bs.score(cell.problem, None, ["log_loss"])["log_loss"].value
    cox_snell = 1 - np.exp(2 * (log_loss - entr([0.3, 0.7]).sum()))
    n = round(times * 12 / ((shrinkage - 1) * np.log(1 - cox_snell / shrinkage)))
    cell = replace(cell, training=replace(cell.training, measures=[cell.sample_size.measure]))
    return summarise(quantities(cell, cell.classifiers, n, 400)["logistic"]["calibration_slope"])


def test_rileys_formula_holds_for_a_weak_model_and_understates_for_a_strong_one():
    """As Pavlou and others (2024) found, in BMC Medical Research Methodology 24, 146."""
    weak, strong = slope_at_rileys_size(0.7), slope_at_rileys_size(0.9, times=1.5)
    assert abs(weak.value - 0.9) < 4 * weak.error < 0.03
    assert strong.value + 3 * strong.error < 0.9


def test_632_plus_beats_leave_one_out_which_is_nearly_unbiased():
    """Efron and Tibshirani (1997)."""
    cell = cell_of("error_estimators")
    found = quantities(cell, {"lda": cell.classifiers["lda"]}, 20, 400)["lda"]
    gain = paired_difference(found["loo_error_rmse"], found["bootstrap_632_plus_rmse"])
    assert gain.value > 3 * gain.error
    apparent, left_out = (summarise(found[f"{name}_error_bias"]) for name in ("apparent", "loo"))
    assert apparent.value < -4 * apparent.error
    assert abs(left_out.value) < abs(apparent.value) / 3
