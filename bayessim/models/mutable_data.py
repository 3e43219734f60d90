"""A population that follows `pm.set_data`."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.traversal import graph_inputs

from bayessim.core import Population
from bayessim.models.graph.internals import is_rng


def _forwarded(name: str) -> Any:
    return property(lambda self: getattr(self.current, name))


class ForwardingPopulation(Population):
    """Stands for whichever population is its `current`."""

    classes = _forwarded("classes")
    columns = _forwarded("columns")
    features = _forwarded("features")
    discrete = _forwarded("discrete")
    levels = _forwarded("levels")
    sources = _forwarded("sources")
    priors = _forwarded("priors")
    model = _forwarded("model")
    structure = _forwarded("structure")
    fingerprint = _forwarded("fingerprint")
    best_posterior = _forwarded("best_posterior")
    density_cost = _forwarded("density_cost")
    log_joint = _forwarded("log_joint")
    posterior = _forwarded("posterior")
    with_priors = _forwarded("with_priors")
    missing = _forwarded("missing")
    with_missing = _forwarded("with_missing")
    select = _forwarded("select")
    with_latent_draws = _forwarded("with_latent_draws")
    untransformed = _forwarded("untransformed")
    draw_labels = _forwarded("draw_labels")


class LivePopulation(ForwardingPopulation):
    """Reads its model again whenever one of the model's `pm.Data` values has changed."""

    def __init__(self, read: Callable[[], Population], data: Sequence[Any]) -> None:
        self._read, self._data = read, data
        self._seen, self._current = self._values(), read()

    def _values(self) -> list[Any]:
        return [variable.get_value() for variable in self._data]

    @property
    def current(self) -> Population:
        now = (variable.get_value(borrow=True) for variable in self._data)
        if not all(map(np.array_equal, now, self._seen)):
            self._current, self._seen = self._read(), self._values()
        return self._current


def following_data(read: Callable[[], Population], variables: Sequence[Any]) -> Population:
    """What `read` gives, kept up to date if the variables depend on any `pm.Data`."""
    data = [v for v in graph_inputs(variables) if isinstance(v, SharedVariable) and not is_rng(v)]
    return LivePopulation(read, data) if data else read()
