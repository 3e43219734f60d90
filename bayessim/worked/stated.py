"""Exercises that state their probabilities outright."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from bayessim.core import Costs, InputError
from bayessim.core.checks import class_priors, distinct_names, number
from bayessim.core.costs import NamedCosts
from bayessim.core.errors import suggest
from bayessim.numerics.arrays import EPS, log
from bayessim.worked.worked_cases import WorkedCases
from bayessim.worked.working import Working


def bayes_theorem(
    priors: Mapping[Any, float],
    likelihoods: Mapping[Any, float],
    evidence: float | None = None,
    costs: NamedCosts | None = None,
) -> Working:
    """Work out P(k | x) = P(k) P(x | k) / P(x) from stated probabilities.

    Parameters
    ----------
    priors : mapping
        P(k) by class. A lone prior gets the complement `not NAME`.
    likelihoods : mapping
        P(x | k) by class, or a density. One class is left out if `evidence` is given.
    evidence : float, optional
        P(x), in place of one class's likelihood.
    costs : mapping, optional
        `{true class: {action: cost}}`; by default every error costs 1.

    Returns
    -------
    Working
        The joints, evidence, posterior, expected costs and decision.

    Examples
    --------
    >>> round(bayes_theorem({"fault": 0.001}, {"fault": 0.4}, evidence=0.1).posterior["fault"], 6)
    0.004
    """
    prior_of = _by_class(priors, "prior")
    likelihood_of = _by_class(likelihoods, "likelihood")
    if len(prior_of) == 1:
        (lone,) = prior_of
        others = [name for name in likelihood_of if name != lone]
        prior_of[others[0] if others else f"not {lone}"] = 1 - prior_of[lone]
    classes = list(prior_of)
    for name in likelihood_of:
        if name not in classes:
            remedy = suggest(name, classes)
            raise InputError(f"likelihoods names the unknown class {name!r}. {remedy}")
    shares = class_priors(prior_of, classes)

    unstated = [name for name in classes if name not in likelihood_of]
    if len(unstated) != (0 if evidence is None else 1):
        raise InputError(
            f"The classes without a likelihood are {unstated}; give every class one, or all but "
            "one together with the evidence."
        )
    if unstated:
        stated = [likelihood_of.get(name) for name in classes]
        likelihood_of[unstated[0]] = remaining_likelihood(shares.tolist(), stated, evidence)
    logs = log(np.array([[likelihood_of[name] for name in classes]]))
    return Working(WorkedCases(Costs.named(classes, costs), shares, logs))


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
