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
    supports = _forwarded("supports")
    point_masses = _forwarded("point_masses")
    recognises_rows = _forwarded("recognises_rows")
    sources = _forwarded("sources")
    priors = _forwarded("priors")
    model = _forwarded("model")
    structure = _forwarded("structure")
    fingerprint = _forwarded("fingerprint")
    best_posterior = _forwarded("best_posterior")
    density_cost = _forwarded("density_cost")
    step_count = _forwarded("step_count")
    log_joint = _forwarded("log_joint")
    posterior = _forwarded("posterior")
    with_priors = _forwarded("with_priors")
    missing = _forwarded("missing")
    with_missing = _forwarded("with_missing")
    select = _forwarded("select")
    informed_draws = _forwarded("informed_draws")
    informed_dimensions = _forwarded("informed_dimensions")
    informed_transport = _forwarded("informed_transport")
    untransformed = _forwarded("untransformed")
    draw_labels = _forwarded("draw_labels")


class DataFollowingPopulation(ForwardingPopulation):
    """Reads its model again whenever one of the model's `pm.Data` values has changed."""

    def __init__(self, read: Callable[[], Population], variables: Sequence[Any]) -> None:
        self._read = read
        self._data_when_read = data_values(variables)
        self._current = read()

    @property
    def current(self) -> Population:
        data = self._data_when_read
        if not all(np.array_equal(each.get_value(borrow=True), data[each]) for each in data):
            self._current = self._read()
            self._data_when_read = data_values(list(data))
        return self._current


def data_values(variables: Sequence[Any]) -> dict[Any, Any]:
    """A copy of the present value of each `pm.Data` that the variables depend on."""
    shared = (each for each in graph_inputs(variables) if isinstance(each, SharedVariable))
    return {each: each.get_value() for each in shared if not is_rng(each)}


def following_data(read: Callable[[], Population], variables: Sequence[Any]) -> Population:
    """What `read` gives, kept up to date if the variables depend on any `pm.Data`."""
    return DataFollowingPopulation(read, variables) if data_values(variables) else read()
