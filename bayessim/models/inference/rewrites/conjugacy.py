"""Conjugate pairs, replaced by their compound distributions.

A latent that serves only as the parameter of one draw, element for element, is integrated out in
closed form: Dirichlet-multinomial, beta-binomial, gamma-Poisson (a negative binomial) and the like.
"""

from collections.abc import Sequence

import pymc as pm
import pytensor.scalar as ps

from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import (
    Family,
    Variable,
    family,
    operands,
    parameter,
    scalar_op,
    support_ndim,
)
from bayessim.models.graph.variables import components_in, draws_in
from bayessim.models.inference.rewrites.uses import Uses

_PRIORS = (Family.DIRICHLET, Family.BETA, Family.GAMMA)


def without_conjugate_priors(outputs: Sequence[Variable]) -> list[Variable]:
    draws = draws_in(outputs)
    if not any(family(draw) in _PRIORS and draw not in outputs for draw in draws):
        return list(outputs)
    uses, components = Uses(outputs), components_in(draws)
    rebuilt: dict[Variable, Variable] = {}
    for draw in draws:  # parents first, so that each is rebuilt once
        compound = None if draw in components else _compound(draw, uses)
        (rebuilt[draw],) = fold([draw if compound is None else compound], rebuilt)
        rebuilt[draw].name = draw.name
    return fold(outputs, rebuilt)


def _compound(draw: Variable, uses: Uses) -> Variable | None:
    """The draw with its prior integrated out, if it has a conjugate one of its own."""
    kind, shape = family(draw), draw.type.shape
    batch = shape[: draw.ndim - support_ndim(draw)]

    def is_own(prior: Variable, prior_family: Family, levels: int = 0) -> bool:
        is_aligned = prior.type.shape[: prior.ndim - levels] == batch
        return family(prior) is prior_family and is_aligned and uses.is_private(prior)

    if kind in (Family.MULTINOMIAL, Family.CATEGORICAL):
        prior = parameter(draw, "p")
        if is_own(prior, Family.DIRICHLET, levels=1):
            weights = parameter(prior, "a")
            if kind is Family.MULTINOMIAL:
                return pm.DirichletMultinomial.dist(parameter(draw, "n"), weights, shape=shape)
            return pm.Categorical.dist(weights / weights.sum(axis=-1, keepdims=True), shape=shape)
    if kind in (Family.BINOMIAL, Family.BERNOULLI):
        prior = parameter(draw, "p")
        if is_own(prior, Family.BETA):
            alpha, beta = parameter(prior, "alpha"), parameter(prior, "beta")
            if kind is Family.BINOMIAL:
                return pm.BetaBinomial.dist(alpha, beta, parameter(draw, "n"), shape=shape)
            return pm.Bernoulli.dist(alpha / (alpha + beta), shape=shape)
    if kind is Family.POISSON:
        for prior, exposure in _as_product(parameter(draw, "mu"), uses):
            if is_own(prior, Family.GAMMA):
                chance = 1 / (1 + exposure * parameter(prior, "scale"))
                return pm.NegativeBinomial.dist(n=parameter(prior, "alpha"), p=chance, shape=shape)
    return None


def _as_product(rate: Variable, uses: Uses) -> list[tuple[Variable, Variable]]:
    """Each way to write a rate as one variable times another."""
    is_product = isinstance(scalar_op(rate), ps.Mul) and len(operands(rate)) == 2
    if is_product and uses.is_private(rate):
        first, second = operands(rate)
        return [(first, second), (second, first)]
    return [(rate, 1.0)]
