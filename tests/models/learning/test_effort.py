"""The draws that an oracle is learned from depend on the model, and never on a clock."""

from itertools import count

import numpy as np
import pymc as pm
import pytest

import bayessim as bs
from bayessim.models.learning import effort


def simulated(one_case):
    def simulator(rng, shift, size=None):
        return np.array([float(shift) + one_case(rng)])

    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        pm.Simulator("x", simulator, 1.0 * y, epsilon=1, signature="()->(1)", shape=(1,))
    return bs.from_model(model, "y", ["x"])


@pytest.mark.parametrize("seconds_a_reading", [1e-6, 0.4])  # waits of up to 102 s
@pytest.mark.parametrize(
    ("one_case", "draws"),
    [
        (lambda rng: rng.random(), 2**17),
        (lambda rng: sum(rng.random() for _ in range(200)), 2**14),
        (lambda rng: rng.random(200_000).sum(), 2**11),
    ],
    ids=["quick", "a loop", "large arrays"],
)
def test_more_work_gets_fewer_draws(one_case, draws, seconds_a_reading, monkeypatch):
    monkeypatch.setattr(effort, "perf_counter", count(step=seconds_a_reading).__next__)
    assert effort.affordable_draws(simulated(one_case)) == draws


def test_work_that_cannot_be_counted_gets_fewer_draws_too(monkeypatch):
    ten_milliseconds_a_draw = count(step=5.12)
    monkeypatch.setattr(effort, "perf_counter", ten_milliseconds_a_draw.__next__)
    assert effort.affordable_draws(simulated(lambda rng: rng.random())) == 2**11


def test_a_long_wait_is_refused(monkeypatch):
    monkeypatch.setattr(effort, "perf_counter", count(step=960).__next__)
    with pytest.raises(bs.InputError, match="about 64 minutes"):
        bs.bayes_error(simulated(lambda rng: rng.random()))
