"""Carrying a user's densities to another process.

PyMC registers the density of a CustomDist by its class when the model is built. A pickle
holds the class but not the registration, so a worker would find no density.
"""

from collections.abc import Sequence

from bayessim.models.graph.internals import (
    Registration,
    Variable,
    density_registrations,
    inner_graph,
    is_scan,
    is_user_defined,
    register_density,
)
from bayessim.models.graph.variables import draws_in

type Registrations = list[Registration]


def registrations(outputs: Sequence[Variable]) -> Registrations:
    """What to pickle beside a folded graph."""
    found = []
    for draw in draws_in(outputs):
        if is_scan(draw):
            found += registrations(inner_graph(draw.owner.op).outputs)
        elif is_user_defined(draw):
            found += density_registrations(draw)
    return found


def register(entries: Registrations) -> None:
    for entry in entries:
        register_density(entry)
