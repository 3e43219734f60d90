"""Rows that belong together: subjects, near-copies and times."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE

import bayessim as bs
from bayessim.data.roles import Roles, read_labelled
from bayessim.headroom.near_copies import interpolated_rows, tight_clusters

pytestmark = pytest.mark.usefixtures("few_learners")

RNG = np.random.default_rng(0)
WHO = np.arange(40).repeat(5)
# The label belongs to the patient, and no feature bears on it.
VISITS = pd.DataFrame(RNG.normal(size=(40, 6))[WHO] + RNG.normal(0, 0.1, (200, 6))).add_prefix("m")
VISITS["y"] = RNG.permutation(40)[WHO] % 2


def subjects(table, **roles):
    data = read_labelled(table, Roles(label="y", **roles)).data
    assert not set(data.subjects) & set(data.features)
    return list(data.subjects)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("Subject", WHO % 3),
        ("patient no.", WHO % 4 + 1),
        ("환자", [f"P{who % 5}" for who in WHO]),
        ("litter", [f"L{who}" for who in WHO]),
        ("cage", RNG.permutation(40)[WHO]),
    ],
)
def test_subjects_are_found_by_name_or_by_their_labels(name, values):
    assert subjects(VISITS.assign(**{name: values})) == [name]


@pytest.mark.parametrize("name", ["patient", "lesion_id"])
def test_a_subject_that_is_not_wanted_as_a_feature_still_groups(name):
    table = VISITS.assign(**{name: WHO})
    assert subjects(table, features=["m0"]) == [name]
    assert subjects(table, ignore=[name]) == [name]


def test_a_finer_label_that_is_ignored_does_not_group():
    table = VISITS.assign(diagnosis=[f"D{who}" for who in WHO])
    assert subjects(table, ignore=["diagnosis"]) == subjects(table, features=["m0"]) == []


def test_features_are_not_taken_for_subjects():
    age = RNG.integers(20, 50, 200)
    table = VISITS.assign(age=age, y=age > 35, student=WHO % 2, patients=WHO % 7, town=WHO % 12)
    assert subjects(table) == []


def test_an_unnamed_subject_gives_both_figures():
    found = bs.estimate_bayes_error(VISITS.assign(litter=WHO), "y", rng=1)
    assert found.interval[1] > 0.45 and found.error > (0.2 / 40) ** 0.5
    assert found.others["new_groups"].value == found.value
    assert found.others["new_rows"].value < 0.03 and found.columns["litter"] == "groups"


def test_near_copies_give_both_figures():
    found = bs.estimate_bayes_error(VISITS, "y", rng=1)
    assert found.value < 0.05 and found.others["new_groups"].interval[1] > 0.45
    assert "near-copies" in found.notes[0]


@pytest.mark.parametrize("width", [1, 2, 5, 30])
def test_independent_rows_are_no_near_copies(width):
    y = RNG.random(1500) < 0.3
    X = RNG.normal(size=(1500, width)) + y[:, None]
    assert tight_clusters(X, y, np.arange(1500), RNG) is None
    assert not interpolated_rows(X, y, RNG).any()


def test_the_rows_that_smote_made_are_found():
    X, y = SMOTE(random_state=0).fit_resample(RNG.normal(size=(550, 6)), np.arange(550) < 50)
    found = interpolated_rows(X.round(3), y, RNG)
    assert np.count_nonzero(found != (np.arange(1000) >= 550)) <= 10 and 445 <= found.sum() <= 452


def test_subjects_and_oversampling_each_get_their_figure():
    rng = np.random.default_rng(0)
    who = np.arange(90).repeat(3)
    visits = rng.normal(size=(90, 6))[who] + rng.normal(0, 0.3, (270, 6))
    X, y = SMOTE(random_state=0).fit_resample(visits, rng.permutation(90)[who] < 18)
    table = pd.DataFrame(X).assign(patient=pd.Series(who), y=y)
    found = bs.estimate_bayes_error(table, "y", rng=1)
    assert found.others["new_groups"].value == found.value and found.interval[1] == pytest.approx(
        0.5
    )
    assert found.others["new_rows"].value < 0.1 and found.others["with_near_copies"].value < 0.25


def test_near_copies_across_named_groups_are_still_found():
    found = bs.estimate_bayes_error(VISITS, "y", group=np.arange(200), rng=1)
    assert found.value < 0.05 and found.others["new_groups"].interval[1] > 0.45


def test_later_rows_show_that_a_drifting_label_cannot_be_predicted():
    dates = pd.date_range("2024-01-01", periods=400, freq="6h")
    # The label stands for ten rows at a time, so that folds at random would look perfect.
    table = pd.DataFrame({"when": dates, "y": RNG.permutation(40).repeat(10) % 2})
    found = bs.estimate_bayes_error(table.sample(frac=1, random_state=0), "y", time="when", rng=1)
    assert found.others["held_out_error"].value > 0.3
    assert found.columns["when"] == "the time; dates"


def test_an_ignored_time_orders_the_rows_but_is_no_feature():
    table = read_labelled(VISITS, Roles(label="y", time="m0", ignore=["m0"]))
    assert "m0" not in table.data.features and table.readings["m0"] == "the time"
    assert np.array_equal(table.times, VISITS["m0"])


def test_a_class_with_no_later_row_is_named():
    labels = np.where(np.arange(200) < 20, "early", VISITS["y"].astype(str))
    found = bs.estimate_bayes_error(VISITS.assign(y=labels), "y", time=np.arange(200), rng=1)
    assert any("No tested row is of class 'early'" in note for note in found.notes)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"group": np.zeros(200)}, "one group"),
        ({"group": "y"}, "both the label and the group"),
        ({"group": WHO[1:]}, "200 rows"),
        ({"time": np.where(WHO % 2, "early", "late")}, "neither numbers nor dates"),
        ({"time": np.ones(200)}, "same time"),
    ],
)
def test_bad_groups_and_times(options, cause):
    with pytest.raises(bs.InputError, match=cause):
        bs.estimate_bayes_error(VISITS, "y", **options)
