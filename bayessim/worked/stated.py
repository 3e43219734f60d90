"""Exercises that state their probabilities outright."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayessim.core import Costs, InputError
from bayessim.core.checks import class_priors, distinct_names, number
from bayessim.core.costs import NamedCosts
from bayessim.core.errors import suggest
from bayessim.numerics.arrays import EPS, log
from bayessim.worked.working import Working


def bayes_theorem(
    priors: Mapping[Any, float],
    likelihoods: Mapping[Any, float],
    evidence: float | None = None,
    costs: NamedCosts | None = None,
) -> Working:
    """P(k | x) = P(k) P(x | k) / P(x), from numbers keyed by class.

    A lone prior gets the complement `not NAME`. `evidence`, which is P(x), may stand in for one
    class's likelihood.

    >>> round(bayes_theorem({"fault": 0.001}, {"fault": 0.4}, evidence=0.1).posterior["fault"], 6)
    0.004
    """
    named, given = _by_class(priors, "prior"), _by_class(likelihoods, "likelihood")
    if len(named) == 1:
        ((name, prior),) = named.items()
        named[next(iter(given.keys() - {name}), f"not {name}")] = 1 - prior
    classes = list(named)
    for name in given.keys() - named.keys():
        raise InputError(f"likelihoods names the unknown class {name!r}. {suggest(name, classes)}")
    shares, absent = class_priors(named, classes), [name for name in classes if name not in given]
    if len(absent) != (evidence is not None):
        raise InputError(
            f"The classes without a likelihood are {absent}; give every class one, or all but "
            "one together with the evidence."
        )
    for name in absent:
        known = [given.get(other) for other in classes]
        given[name] = remaining_likelihood(shares.tolist(), known, evidence)
    logs = log(np.array([given[name] for name in classes]))
    return Working(Costs.named(classes, costs), shares, logs)


def remaining_likelihood(
    priors: Sequence[float], likelihoods: Sequence[float | None], evidence: Any
) -> float:
    """The likelihood, in place of the one None, for which Σ_k P(k) P(x | k) is the evidence."""
    pairs = zip(priors, likelihoods, strict=True)
    least = sum(prior * likelihood for prior, likelihood in pairs if likelihood is not None)
    prior = priors[likelihoods.index(None)]
    if not least - 4 * EPS <= number(evidence, "The evidence") <= least + prior + 4 * EPS:
        raise InputError(
            f"The evidence is {evidence:g}, but these priors and likelihoods put it between "
            f"{least:g} and {least + prior:g}; correct one of them."
        )
    return min(max((evidence - least) / prior, 0.0), 1.0)


def _by_class(values: Any, what: str) -> dict[str, float]:
    if not isinstance(values, Mapping) or not values:
        raise InputError(f"The {what}s are {values!r}; key them by class: {{'sick': 0.1}}.")
    named = dict(zip(distinct_names(values, "classes"), values.values(), strict=True))
    for name, value in named.items():
        if number(value, f"The {what} of {name!r}") < 0:
            raise InputError(f"The {what} of {name!r} is {value}; it cannot be negative.")
    return named
