import math

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import bayessim as bs
from bayessim.core import ExactConfusion
from bayessim.core.checks import class_priors
from bayessim.core.estimate import supported_digits
from bayessim.numerics.decision import least_loss, switches
from tests.reference import CASES


def test_costs_are_keyed_by_truth_then_action():
    costs = bs.Costs.named("ab", {"b": {"a": 5, "refer": 0.4}, "a": {"refer": 0.3, "b": 1}})
    assert costs.actions == ("a", "b", "refer")
    assert costs.matrix.tolist() == [[0, 1, 0.3], [5, 0, 0.4]]
    assert costs.wrong.tolist() == [[0, 1, 0], [1, 0, 0]]
    assert bs.Costs.named("ab", costs.to_dict()).matrix.tolist() == costs.matrix.tolist()


@pytest.mark.parametrize(
    ("costs", "words"),
    [
        ({"a": {"b": 1}}, "'a' when the truth is 'b' is missing"),
        ({"a": {"b": 1, "refer": 1}, "b": {"a": 1}}, "'refer' when the truth is 'b' is missing"),
        ({"a": {"bb": 1}, "b": {"a": 1}}, "'bb' is a misspelt name"),
        ({"A": {"b": 1}, "b": {"a": 1}}, "Did you mean 'a'"),
        ({"a": {"b": math.inf}, "b": {"a": 1}}, "finite number"),
        ({"a": {"b": "1"}, "b": {"a": 1}}, "finite number"),
        ([[0, 1], [1, 0]], "key costs by name"),
    ],
)
def test_bad_costs(costs, words):
    with pytest.raises(bs.InputError, match=words):
        bs.Costs.named("ab", costs)


@pytest.mark.parametrize(
    ("priors", "words"),
    [
        ({"a": 0.3, "b": 0.3}, "sum to 0.6"),
        ({"a": 1}, "'b' has no prior"),
        ({"a": 1, "b": 0}, "make it positive"),
        ({"a": 0.5, "c": 0.5}, "unknown class 'c'"),
        ([1], "one for each"),
        ({"a": math.nan, "b": 1}, "finite"),
    ],
)
def test_bad_priors(priors, words):
    with pytest.raises(bs.InputError, match=words):
        class_priors(priors, "ab")


@pytest.mark.parametrize("name", ["jw_11_2", "jw_11_9"])
def test_textbook_decisions(name):
    case = CASES[name]["definition"]
    log_joint = np.log([np.multiply(case["priors"], case["densities_at_x"])])
    assert (
        least_loss(log_joint, np.array(case["cost"], float))
        == CASES[name]["values"]["decision_min_ecm"]
    )


@given(
    arrays(float, (20, 3), elements=st.floats(-30, 30)),
    arrays(float, (3, 4), elements=st.floats(0, 100)),
    st.floats(-1e5, 1e5),
)
def test_the_decision_is_cheapest_at_any_scale(logs, loss, offset):
    expected = np.exp(logs) @ loss
    chosen = expected[np.arange(20), least_loss(logs + offset, loss)]
    np.testing.assert_allclose(chosen, expected.min(axis=1), rtol=1e-9, atol=1e-250)


def test_remote_classes_decide_where_the_likeliest_is_indifferent():
    loss = np.array([[0.0, 0, 1], [1, 0, 1], [0, 1, 0]])
    logs = np.array([[0, -2000, -3000], [0, -3000, -2000.0]])
    assert least_loss(logs, loss).tolist() == [1, 0]


def test_ties_go_to_the_first_action_despite_rounding():
    assert least_loss(np.log([[0.3, 0.1 + 0.2]]), 1 - np.eye(2)) == 0


def test_actions_take_over_at_the_textbook_odds():
    loss = np.array([[0, 1, 0.2], [1, 0, 0.2]])
    actions, log_odds = zip(*switches(loss, 0, 1), strict=True)
    assert actions == (2, 1)
    np.testing.assert_allclose(np.exp(log_odds), [0.25, 4])


def test_totals_keep_their_log_below_the_smallest_float():
    logs = np.array([[0, -2000], [-2000, 0.0]])
    total = ExactConfusion(np.full(2, 0.5), logs, logs - 30).total(1 - np.eye(2))
    assert total.value == 0
    assert total.log10 == pytest.approx(-2000 / math.log(10))
    assert "e-869" in str(total)


@pytest.mark.parametrize(
    ("value", "error", "text"),
    [
        (0.158657, 1e-4, "0.15866"),
        (0.25, 0, "0.25"),
        (1.23456e-30, 1.2e-33, "1.2346e-30"),
        (1234.5, 250, "1234"),
        (0.13874852997, 1e-16, "0.13874853"),
    ],
)
def test_digits_follow_the_error(value, error, text):
    assert supported_digits(value, error) == text


@pytest.fixture(scope="module")
def population():
    def features(shift):
        return {"size": pm.Normal.dist([shift, 0]), "colour": pm.Bernoulli.dist(0.2 + shift / 2)}

    return bs.from_distributions(
        {"a": features(0), "b": features(1)}, levels={"colour": ["red", "blue"]}
    )


def test_cases_are_read_by_name_or_position(population):
    expected = population.posterior([[0.7, 2, 1]])
    frame = pd.DataFrame({"colour": ["blue"], "size[1]": [2], "size[0]": [0.7], "id": [9]})
    for cases in ([0.7, 2, 1], {"colour": 1, "size": [0.7, 2]}, frame):
        np.testing.assert_array_equal(population.posterior(cases), expected)


@pytest.mark.parametrize(
    ("cases", "words"),
    [
        ([[1, 2]], r"expected \(rows, 3\)"),
        ([[0, math.nan, 1]], r"nan for 'size\[1\]'"),
        ([["a", 0, 1]], "must be numbers"),
        ({"size": [0, 0]}, "'colour' is missing"),
        ({"size": [0, 0], "colour": "bleu"}, "Did you mean 'blue'"),
        ([[0, 0, 0.5]], "impossible in every class"),
    ],
)
def test_bad_cases(population, cases, words):
    with pytest.raises(bs.InputError, match=words):
        population.posterior(cases)
