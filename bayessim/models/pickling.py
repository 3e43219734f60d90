"""Carrying a user's densities to another process.

PyMC registers the density of a CustomDist by its class when the model is built. A pickle
holds the class but not the registration, so a worker would find no density.
"""

from collections.abc import Sequence
from typing import Any

from pymc.logprob import abstract

from bayessim.models.graph.variables import Variable, draws_in, is_user_defined

_DISPATCHERS = ("_logprob", "_logcdf", "_logccdf", "_icdf")

type Registrations = list[tuple[str, type, Any]]


def registrations(outputs: Sequence[Variable]) -> Registrations:
    ops = [draw.owner.op for draw in draws_in(outputs) if is_user_defined(draw)]
    kinds = {type(getattr(op, "base_rv_op", op)) for op in ops}
    return [
        (name, kind, getattr(abstract, name).registry[kind])
        for kind in kinds
        for name in _DISPATCHERS
        if kind in getattr(abstract, name).registry
    ]


def register(entries: Registrations) -> None:
    for name, kind, function in entries:
        getattr(abstract, name).register(kind, function)
