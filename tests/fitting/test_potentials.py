"""A Potential is part of the prior only if it leaves the observations alone."""

import arviz as az
import numpy as np
import pymc as pm
import pytensor.tensor as pt
import pytest

import bayessim as bs

LABELS = np.array([0, 1, 1, 0, 1])
VALUES = np.array([-0.3, 1.2, 0.7, 0.1, 2.0])


@pytest.mark.parametrize(
    "summary", [lambda seen: seen.mean(), lambda seen: pt.as_tensor(LABELS).sum()]
)
def test_one_on_a_summary_of_the_observations_is_refused(summary):
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5, observed=LABELS)
        means, seen = pm.Normal("means", shape=2), pm.Data("seen", VALUES)
        pm.Normal("x", means[y], 1, observed=seen)
        pm.Potential("extra", summary(seen) * means[1])
    idata = az.from_dict({"posterior": {"means": np.array([[[0.0, 1.0], [0.1, 1.1]]])}})
    with pytest.raises(bs.InputError, match="'extra' changes the likelihood"):
        bs.from_posterior(model, idata)
