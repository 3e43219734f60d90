"""Questions about the variables of a folded graph: which are random, and what each depends on."""

import math
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Constant, clone_replace
from pytensor.graph.traversal import graph_inputs, walk, walk_toposort
from pytensor.tensor.shape import Shape, Shape_i

from bayessim.models.graph.internals import (
    Family,
    Variable,
    distribution_name,
    family,
    family_of_operation,
    inner_graph,
    is_composite,
    is_mixture,
    is_primitive,
    is_rng,
    is_scan,
    mixture_of,
    operands,
    parameter,
    parameters_of,
    scalar_op,
    truncation_of,
)
from bayessim.numerics.arrays import Floats

ROUNDINGS = (ps.RoundHalfToEven, ps.RoundHalfAwayFromZero, ps.Floor, ps.Ceil)
_MOST_LISTED_VALUES = 10**7
_BOUNDED_BY_TRIALS = (
    Family.BINOMIAL,
    Family.BETA_BINOMIAL,
    Family.MULTINOMIAL,
    Family.DIRICHLET_MULTINOMIAL,
    Family.HYPERGEOMETRIC,
)


def is_random(variable: Variable) -> bool:
    """Whether a variable is itself a draw: of a distribution, or of a scan that draws."""
    if is_scan(variable):
        return not is_rng(variable) and bool(draws_in(inner_graph(variable.owner.op).outputs))
    return is_primitive(variable) or is_composite(variable)


def is_integer(variable: Variable) -> bool:
    """Whether its values are whole numbers, even if they are held as floats."""
    return not variable.dtype.startswith("float") or isinstance(scalar_op(variable), ROUNDINGS)


def size_of(variable: Variable) -> int:
    return math.prod(variable.type.shape)


def name_of(variable: Variable) -> str:
    """What to call a variable in a message."""
    return repr(variable.name) if variable.name else f"an unnamed {distribution_name(variable)}"


def nodes_above(outputs: Iterable[Variable], stop: Collection[Variable] = ()) -> list[Any]:
    """The nodes that make the outputs, parents first, not looking past `stop` or a generator."""

    def owners(variables: Iterable[Variable]) -> list[Any]:
        return [v.owner for v in variables if v.owner and v not in stop and not is_rng(v)]

    return list(walk_toposort(owners(outputs), lambda node: owners(node.inputs)))


def value_ancestors(variables: Iterable[Variable]) -> list[Variable]:
    """The variables and all that their values depend on, but not what only gives them a shape."""

    def inputs_of(variable: Variable) -> list[Variable]:
        node = variable.owner
        return [] if node is None or isinstance(node.op, Shape | Shape_i) else node.inputs

    return list(walk(variables, inputs_of))


def signature(outputs: Sequence[Variable]) -> tuple[Any, ...]:
    """A key that is equal for folded graphs that apply the same operations to equal constants."""
    nodes = nodes_above(outputs)
    results = [result for node in nodes for result in node.outputs]
    positions = {result: position for position, result in enumerate(results)}

    def describe(variable: Variable) -> Any:
        if isinstance(variable, Constant) and isinstance(variable.data, np.ndarray):
            return variable.type, variable.data.tobytes()
        return None if is_rng(variable) else positions.get(variable, variable)

    steps = [(node.op, *map(describe, node.inputs)) for node in nodes]
    return (*steps, *map(describe, outputs))


def draws_in(outputs: Iterable[Variable], stop: Collection[Variable] = ()) -> list[Variable]:
    """Every draw that the outputs are or depend on, parents first, not looking past `stop`."""
    nodes = nodes_above(outputs, stop)
    return [out for node in nodes for out in node.outputs if is_random(out) and out not in stop]


def nearest_draws(variables: Iterable[Variable], stop: Collection[Variable] = ()) -> list[Variable]:
    """The draws, and members of `stop`, reached without passing through another."""
    found = []
    seen = set()
    pending = list(variables)
    while pending:
        variable = pending.pop()
        if variable in seen:
            continue
        seen.add(variable)
        if variable in stop or is_random(variable):
            found.append(variable)
        elif variable.owner:
            pending.extend(variable.owner.inputs)
    return found


def independent_of(causes: Collection[Variable], results: Sequence[Variable]) -> list[Variable]:
    """The largest parts of the results' graph that no cause affects, constants aside."""
    affected = set(causes)
    needed = list(results)
    for node in nodes_above(results, stop=affected):
        if not affected.isdisjoint(node.inputs):
            affected.update(node.outputs)
            needed += node.inputs
    return [v for v in dict.fromkeys(needed) if v not in affected and not isinstance(v, Constant)]


def components_in(draws: Sequence[Variable]) -> set[Variable]:
    """Draws that only describe another distribution, as the components of a Mixture do."""
    candidates = []
    for composite in filter(is_composite, draws):
        candidates += composite.owner.inputs
        if family(composite) is Family.RANDOM_WALK:
            # Its steps may have been opened into a graph, as censored ones are.
            candidates += nearest_draws(composite.owner.inputs)
    return {each for each in candidates if is_random(each) and each.name is None}


def with_streams(outputs: Sequence[Variable]) -> list[Variable]:
    """A copy of a folded graph with random generators put back, so that PyMC can draw from it."""
    streams = filter(is_rng, graph_inputs(outputs))
    fresh = {stream: pt.random.shared_rng(np.random.default_rng()) for stream in streams}
    return clone_replace(list(outputs), fresh)


def fixed_parameters(variable: Variable) -> list[Any] | None:
    """The values of a primitive draw's parameters; None if it is not one, or if any is random."""
    if not is_primitive(variable):
        return None
    parameters = parameters_of(variable)
    if not all(isinstance(each, Constant) for each in parameters):
        return None
    return [each.data for each in parameters]


def finite_values(variable: Variable) -> Floats | None:
    """Sorted values that include all an element can take, or None if there is no finite list."""
    if isinstance(variable, Constant):
        return np.unique(variable.data).astype(float)
    if family(variable) is Family.DIRAC_DELTA:
        return finite_values(parameter(variable, "c"))
    if is_mixture(variable):
        lists = [finite_values(component) for component in mixture_of(variable).components]
        finite = [values for values in lists if values is not None]
        return np.unique(np.concatenate(finite)) if len(finite) == len(lists) else None
    if isinstance(scalar_op(variable), ps.Cast):
        (original,) = operands(variable)
        if is_integer(original):
            return finite_values(original)
    if not is_integer(variable):
        return None
    low, high = _integer_range(variable)
    return np.arange(low, high + 1, dtype=float) if high - low < _MOST_LISTED_VALUES else None


def _integer_range(variable: Variable) -> tuple[float, float]:
    kind = family(variable)
    if kind is Family.BERNOULLI or variable.dtype == "bool":
        return 0, 1
    if kind is Family.CATEGORICAL:
        return 0, parameter(variable, "p").type.shape[-1] - 1
    if kind in _BOUNDED_BY_TRIALS:
        return 0, _highest(parameter(variable, "n"))
    if kind is Family.DISCRETE_UNIFORM:
        return _lowest(parameter(variable, "lower")), _highest(parameter(variable, "upper"))
    if kind is Family.TRUNCATED:
        truncation = truncation_of(variable)
        low = _lowest(truncation.lower)
        if family_of_operation(truncation.base) is not Family.DISCRETE_UNIFORM:
            low = max(low, 0)  # no other count of PyMC's can be negative
        return low, _highest(truncation.upper)
    return -np.inf, np.inf


def _lowest(bound: Variable) -> float:
    return np.ceil(bound.data.min()) if isinstance(bound, Constant) else -np.inf


def _highest(bound: Variable) -> float:
    return np.floor(bound.data.max()) if isinstance(bound, Constant) else np.inf
