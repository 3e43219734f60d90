"""`from_data` on tables as people have them, each with a Bayes error known by construction."""

import numpy as np
import pandas as pd
import pytest
from imblearn.over_sampling import SMOTE, RandomOverSampler
from scipy.stats import norm

import bayessim as bs
from bayessim.data.cases import originals
from bayessim.data.roles import Roles, read_labelled
from bayessim.headroom.near_copies import interpolated_rows

Y = np.arange(600) % 2


def posterior(population):
    return population.assess(rng=1, chains=2, draws=30).posterior["bayes_error"].to_numpy()


def assert_near(draws, truth):
    assert abs(draws.mean() - truth) < 3 * draws.std()


@pytest.mark.parametrize("sampler", [SMOTE, RandomOverSampler])
def test_oversampled_rows_count_only_towards_the_priors(sampler):
    y = np.arange(660) < 60
    X = np.random.default_rng(0).normal(size=(660, 4)) + 0.5 * y[:, None]
    X, y = sampler(random_state=0).fit_resample(X, y)
    population = bs.from_data(pd.DataFrame(X).assign(y=y), "y")
    assert population.priors == pytest.approx([0.5, 0.5])
    assert len(population.observed[0]) == pytest.approx(660, abs=5)
    assert_near(posterior(population), norm.cdf(-0.5))


@pytest.mark.parametrize("options", [{}, {"ignore": ["patient"]}, {"features": ["0", "1"]}])
def test_the_posterior_counts_subjects(options):
    rng = np.random.default_rng(0)
    patient = np.arange(60).repeat(20)
    X = rng.normal(size=(60, 2))[patient] + rng.normal(0, 0.05, (1200, 2))
    X[:, 0] += patient >= 30
    population = bs.from_data(
        pd.DataFrame(X).assign(patient=patient, y=patient >= 30), "y", **options
    )
    draws = posterior(population)
    assert list(population.columns) == ["0", "1"] and draws.std() > 0.03
    assert_near(draws, norm.cdf(-0.5))


def test_a_column_of_zeros_and_ones_is_categorical():
    table = pd.DataFrame({"flag": 1 * (np.arange(600) // 2 < 6 + 54 * Y), "y": Y})  # 2% and 20%
    population = bs.from_data(table, "y")
    assert bs.bayes_error(population).value == pytest.approx(0.41, abs=0.002)
    assert population.posterior(table[["flag"]][:1])[0, 1] == pytest.approx(61 / 68)


def test_noise_in_levels_is_not_taken_for_a_difference():
    levels = np.random.default_rng(0).choice(list("abcdef"), (600, 10))
    population = bs.from_data(pd.DataFrame(levels).assign(y=Y), "y")
    assert posterior(population).mean() > 0.44  # 0.5 in truth; a flat prior gives 0.35


def test_useless_columns_do_not_flatten_a_telling_one():
    levels = np.random.default_rng(0).choice(list("abcde"), (200, 6))
    is_wrong = np.arange(200) < 6  # 3% of each class
    table = pd.DataFrame(levels).assign(test=Y[:200] ^ is_wrong, y=Y[:200])
    assert posterior(bs.from_data(table, "y")).mean() == pytest.approx(0.03, abs=0.012)


def test_a_column_of_row_numbers_does_not_change_the_posterior():
    x = np.random.default_rng(0).normal(60 * Y, 12).round()
    table = pd.DataFrame({"x": x, "y": Y})
    numbered = table.assign(id=np.arange(600))
    assert np.array_equal(*(posterior(bs.from_data(each, "y")) for each in (table, numbered)))


def test_rows_that_coincide_by_chance_are_not_dropped_as_copies():
    levels = np.random.default_rng(0).choice(list("abc"), (600, 7))
    assert originals(read_labelled(pd.DataFrame(levels), Roles(label=Y)).data).all()


@pytest.mark.parametrize("width", [1, 2, 3])
def test_rounded_measurements_are_not_taken_for_oversampling(width):
    y = np.arange(4000) < 400
    X = np.random.default_rng(0).normal(0, 5, (4000, width))
    X[:, 0] += 30 * y  # so far apart that equal rows agree on the label
    assert len(bs.from_data(pd.DataFrame(X.round()).assign(y=y), "y").observed[0]) == 4000


@pytest.mark.parametrize("noise", [0, 1])
def test_sales_of_the_same_products_are_not_taken_for_oversampling(noise):
    rng = np.random.default_rng(0)
    products = rng.normal(size=(80, 3))
    X = products[rng.choice(80, 600, p=np.where(np.arange(80) < 20, 0.02, 0.01))]
    y = np.isin(X[:, 0], products[:20, 0]) + noise * rng.normal(size=600) > 0.5
    assert len(bs.from_data(pd.DataFrame(X).assign(y=y), "y").observed[0]) == 600


def test_copies_are_found_beside_a_coarse_column():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(Y), "flag": rng.integers(2, size=600), "y": Y})
    table = pd.concat([table, *[table[table["y"] == 1]] * 3])
    assert len(bs.from_data(table, "y").observed[0]) == 600


@pytest.mark.parametrize("always_measured", [1, 2])
def test_rows_that_share_their_zeros_are_not_taken_for_interpolated(always_measured):
    rng = np.random.default_rng(0)
    buys = (Y == 1) | (rng.random(600) < 0.5)
    X = np.hstack([rng.normal(size=(600, always_measured)), rng.random((600, 2)) * buys[:, None]])
    assert len(bs.from_data(pd.DataFrame(X).assign(y=Y), "y").observed[0]) == 600


@pytest.mark.parametrize("shape", ["line", "fan", "curve"])
def test_rows_along_lines_are_not_taken_for_interpolated(shape):
    rng = np.random.default_rng(0)
    X = rng.gamma(2, size=(600, 3))
    t, rate = X[:200, 0], rng.choice([0.5, 1, 2], 200)
    X[:200, 1:] = {
        "line": np.column_stack([2 * t, 3 * t]),
        "fan": np.column_stack([rate * t, rate**2 * t]),
        "curve": np.column_stack([2 + np.sin(t), 2 + np.cos(t)]),
    }[shape]
    assert not interpolated_rows(X, 1 * (np.arange(600) < 240), rng).any()


@pytest.mark.parametrize("frauds", [300, 750])
def test_a_class_that_lies_in_a_plane_is_not_taken_for_interpolated(frauds):
    rng = np.random.default_rng(0)
    is_fraud = np.arange(1500) < frauds
    goods, tax = rng.gamma(2, size=(2, 1500))
    total = goods + tax + is_fraud * rng.random(1500)
    assert not interpolated_rows(np.column_stack([goods, tax, total]), 1 * is_fraud, rng).any()


@pytest.mark.filterwarnings("error")
def test_a_few_features_of_a_wide_table_are_chosen_quietly():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 150))).assign(y=Y[:40])
    assert list(bs.from_data(table, "y", features=["0", "9"]).columns) == ["0", "9"]


def test_a_wild_value_fails_the_check():
    x = np.random.default_rng(0).normal(Y)
    x[5] = 1e12
    found = bs.from_data(pd.DataFrame({"x": x, "y": Y}), "y").assess(rng=1, chains=2, draws=10)
    assert found.check.too_hopeful


def test_a_class_of_one_row_is_not_blamed_on_gaps():
    with pytest.raises(bs.InputError, match="'2' has one row"):
        bs.from_data(pd.DataFrame({"x": np.sin(np.arange(601)), "y": [*Y, 2]}), "y")
