import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayessim.data.cases import originals
from bayessim.data.folds import Folds
from bayessim.data.roles import Roles, read_labelled

N = 300
RNG = np.random.default_rng(0)
SORTED = pd.DataFrame({"x": RNG.normal(size=N), "y": np.arange(N) // 150})


def dataset(table, label, **roles):
    return read_labelled(table, Roles(label=label, **roles)).data


IDENTIFIERS = {
    "counter": np.arange(N),
    "stepped": 5000 - 7 * np.arange(N),
    "restarting": np.arange(N) % 150,
    "gappy": np.cumsum(RNG.integers(1, 500, N)),
    "shuffled": np.r_[RNG.permutation(150), 9000 + RNG.permutation(150)],
    "text": [f"P{i}" for i in range(N)],
    "Patient ID": RNG.integers(10**9, size=N),
    "환자번호": np.arange(N) // 3,
}
MEASUREMENTS = {
    "age": RNG.integers(20, 80, N),
    "salary": RNG.integers(20_000, 90_000, N),
    "sorted": np.sort(RNG.normal(size=N)),
    "body mass index": RNG.integers(18, 60, N),
    "store_id": RNG.integers(5, size=N),
    "lipid": RNG.integers(10**6, size=N),
    "town": RNG.choice(list("abcdefghij"), N),
    "hour": np.arange(N) % 24,
    "dose": np.arange(N) % 75 * 5,
    "NO": np.arange(N) ** 2 % 97,
    "Unnamed: 4": np.arange(N) ** 2 % 89,
    "city": ["Seoul" if i % 5 < 2 else f"village {i}" for i in range(N)],
    "customer": np.resize(["new", "returning", "business", "new"], N),
    "student": np.resize(["예", "아니오"], N),
}


@pytest.mark.parametrize("copies", [1, 2])
@pytest.mark.parametrize("name", IDENTIFIERS)
def test_identifiers_are_left_out_unless_asked_for(name, copies):
    table = pd.concat([SORTED.assign(**{name: IDENTIFIERS[name]})] * copies)
    data = dataset(table, "y")
    assert list(data.features) == ["x"] and name in data.notes[0]
    assert list(dataset(table, "y", features=[name]).features) == [name]


def test_the_label_under_other_names_is_pointed_out():
    (note,) = dataset(SORTED.assign(name=SORTED["y"].map({0: "u", 1: "v"})), "y").giveaways()
    assert "'name' matches the label" in note


def test_measurements_stay():
    assert list(dataset(SORTED.assign(**MEASUREMENTS), "y").features) == ["x", *MEASUREMENTS]


def test_a_measurement_that_sorts_the_file_stays():
    rng = np.random.default_rng(0)
    income = np.sort(rng.lognormal(11, 0.6, N).round())
    table = SORTED.assign(income=income, y=4 * (np.log(income) - 11) > rng.logistic(size=N))
    assert "income" in dataset(table, "y").features


@pytest.mark.parametrize("value", [0, np.nan])
@pytest.mark.parametrize("share", [0.5, 1])
def test_a_row_that_many_cases_share_is_no_copy(value, share):
    X = np.random.default_rng(0).gamma(2, size=(N, 2))
    X[: int(share * 150)] = value
    data = dataset(pd.DataFrame(X).assign(y=SORTED["y"]), "y")
    assert originals(data).all() and Folds.of(data, 5, RNG).effective_rows == N


def test_rows_of_one_hot_columns_are_no_copies():
    level = np.random.default_rng(0).integers(60, size=N)
    data = dataset(pd.get_dummies(level, dtype=int).assign(y=level % 2), "y")
    assert originals(data).all() and Folds.of(data, 5, RNG).effective_rows == N


@pytest.mark.parametrize("common_values", [[0], [0, -999, 100]])
def test_a_value_that_only_one_class_takes_is_no_subject(common_values):
    rng = np.random.default_rng(0)
    y = np.arange(600) % 2
    is_common = (y == 0) & (rng.random(600) < 0.6)
    spend = np.where(is_common, rng.choice(common_values, 600), rng.gamma(2, size=600))
    table = pd.DataFrame({"x": rng.normal(size=600), "spend": spend, "y": y})
    assert dataset(table, "y").subjects.empty


@given(st.integers(0, 99), st.integers(1, 3), st.sampled_from([2, 30]))
def test_copies_share_a_fold_whatever_their_identifier(seed, width, most):
    rng = np.random.default_rng(seed)
    source = rng.permutation(np.arange(60).repeat(rng.integers(1, most + 1, 60)))
    table = pd.DataFrame(rng.normal(size=(60, width))).assign(y=np.arange(60) % 2).iloc[source]
    data = dataset(table.assign(id=np.arange(len(table))), "y")
    folds = Folds.of(data, 5, rng)
    assert pd.Series(folds.fold).groupby(source).nunique().max() == 1
    assert originals(data).sum() == 60 >= folds.effective_rows
    assert "one fold" in folds.notes[0]


def test_rows_of_one_subject_share_a_fold():
    folds = Folds.of(dataset(SORTED.assign(subject_id=np.arange(N) // 3), "y"), 5, RNG)
    assert (folds.fold.reshape(-1, 3) == folds.fold[::3, None]).all()


def test_rows_that_coincide_by_chance_are_spread():
    coarse = pd.DataFrame(RNG.integers(2, size=(N, 3)), columns=["u", "v", "y"])
    assert Folds.of(dataset(coarse, "y"), 5, RNG).effective_rows == N


def test_crossed_identifiers_do_not_chain_the_table_into_one_case():
    table = SORTED.assign(reader_id=np.arange(N) // 6, book_id=RNG.integers(60, size=N))
    folds = Folds.of(dataset(table, "y"), 5, RNG)
    assert folds.effective_rows == 50 and "too few cases" in folds.notes[1]


@given(st.integers(0, 99), st.sampled_from([2, 9, 1000]), st.sampled_from([40, N]))
def test_folds_in_time_learn_only_from_earlier_rows_of_other_cases(seed, moments, subjects):
    rng = np.random.default_rng(seed)
    times, subject = rng.integers(moments, size=N), rng.permutation(N) % subjects
    folds = Folds.in_time(dataset(SORTED.assign(subject_id=subject), "y"), times, 5, rng)
    for train, test in zip(folds.trains, folds.tests, strict=True):
        assert times[train].max() < times[test].min()
        assert not set(subject[train]) & set(subject[test])
