"""A population from a function of a fair two-class label."""

import pymc as pm

import bayessim as bs


def population_of(build):
    """`build(y)` returns the feature `x`, or several features by name."""
    with pm.Model() as model:
        features = build(pm.Bernoulli("y", 0.5))
        features = features if isinstance(features, dict) else {"x": features}
        for name, feature in features.items():
            pm.Deterministic(name, feature)
    return bs.from_model(model, "y", list(features))
