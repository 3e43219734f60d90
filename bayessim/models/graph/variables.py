"""Questions about the variables of a folded graph."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc import SymbolicRandomVariable
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pytensor.graph import Constant, clone_replace
from pytensor.graph.traversal import graph_inputs, walk_toposort
from pytensor.scan.op import Scan
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomType

from bayessim.numerics.arrays import Floats

type Variable = Any

_ROUNDING = (ps.RoundHalfToEven, ps.RoundHalfAwayFromZero, ps.Floor, ps.Ceil)


def family(variable: Variable) -> str:
    """The name of the operation that makes a variable, such as NormalRV."""
    return type(variable.owner.op).__name__ if variable.owner else ""


def scalar_op(variable: Variable) -> Any:
    return getattr(variable.owner.op, "scalar_op", None) if family(variable) == "Elemwise" else None


def is_rng(variable: Variable) -> bool:
    return isinstance(variable.type, RandomType)


def is_random(variable: Variable) -> bool:
    """Whether a variable is itself a draw: of a distribution, or of a scan that draws."""
    op = variable.owner.op if variable.owner else None
    if isinstance(op, Scan):
        return not is_rng(variable) and bool(draws_in(op.fgraph.outputs))
    return isinstance(op, RandomVariable | SymbolicRandomVariable) and not is_rng(variable)


def is_user_defined(draw: Variable) -> bool:
    """Whether its distribution, or the one that it truncates, comes from outside PyMC."""
    op = getattr(draw.owner.op, "base_rv_op", draw.owner.op)
    foreign = not type(op).__module__.startswith(("pymc.", "pytensor."))
    return foreign or isinstance(op, CustomDistRV | CustomSymbolicDistRV)


def is_plain(variable: Variable) -> bool:
    """Whether it is a primitive draw, with inputs (rng, size, *parameters)."""
    return is_random(variable) and isinstance(variable.owner.op, RandomVariable)


def is_mixture(variable: Variable) -> bool:
    """Whether it is a draw with inputs (rng, weights, *parts)."""
    return family(variable) in ("MixtureRV", "_HurdleRV")


def is_integer(variable: Variable) -> bool:
    return not variable.dtype.startswith("float") or isinstance(scalar_op(variable), _ROUNDING)


def size_of(variable: Variable) -> int:
    return int(np.prod(variable.type.shape))


def name_of(variable: Variable) -> str:
    return repr(variable.name) if variable.name else f"an unnamed {family(variable)}"


def nodes_above(outputs: Iterable[Variable], stop: Collection[Variable] = ()) -> list[Any]:
    """The nodes that make the outputs, parents first, not looking past `stop` or a stream."""

    def makers(variables: Iterable[Variable]) -> list[Any]:
        return [v.owner for v in variables if v.owner and v not in stop and not is_rng(v)]

    return list(walk_toposort(makers(outputs), lambda node: makers(node.inputs)))


def signature(outputs: Sequence[Variable]) -> tuple[Any, ...]:
    """Equal for two folded graphs that apply the same operations to the same constants."""
    nodes = nodes_above(outputs)
    places = {out: i for i, out in enumerate(out for node in nodes for out in node.outputs)}

    def describe(variable: Variable) -> Any:
        if isinstance(variable, Constant) and isinstance(variable.data, np.ndarray):
            return variable.type, variable.data.tobytes()
        return None if is_rng(variable) else places.get(variable, variable)

    steps = [(node.op, *map(describe, node.inputs)) for node in nodes]
    return (*steps, *map(describe, outputs))


def draws_in(outputs: Iterable[Variable], stop: Collection[Variable] = ()) -> list[Variable]:
    """Every draw that the outputs are or depend on, parents first, not looking past `stop`."""
    nodes = nodes_above(outputs, stop)
    return [out for node in nodes for out in node.outputs if is_random(out) and out not in stop]


def nearest_draws(variables: Iterable[Variable], stop: Collection[Variable] = ()) -> list[Variable]:
    """The draws, and members of `stop`, reached without passing through another."""
    found, seen, pending = [], set(), list(variables)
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
    """The last variables, on the way to the results, that no cause affects and that can vary."""
    affected, used = set(causes), list(results)
    for node in nodes_above(results, stop=affected):
        if not affected.isdisjoint(node.inputs):
            affected.update(node.outputs)
            used += node.inputs
    return [v for v in dict.fromkeys(used) if v not in affected and not isinstance(v, Constant)]


def components_in(draws: Sequence[Variable]) -> set[Variable]:
    """Draws that only describe another distribution, as the parts of a Mixture do."""
    composites = (draw for draw in draws if isinstance(draw.owner.op, SymbolicRandomVariable))
    inputs = [i for draw in composites for i in draw.owner.inputs]
    # A walk's steps may have been opened into a graph, as censored ones are.
    walks = (draw for draw in draws if family(draw) == "RandomWalkRV")
    inputs += nearest_draws(i for walk in walks for i in walk.owner.inputs)
    return {i for i in inputs if is_random(i) and i.name is None}


def with_streams(outputs: Sequence[Variable]) -> list[Variable]:
    """A copy of a folded graph that PyMC itself can draw from."""
    streams = filter(is_rng, graph_inputs(outputs))
    fresh = {stream: pt.random.shared_rng(np.random.default_rng()) for stream in streams}
    return clone_replace(list(outputs), fresh)


def fixed_parameters(variable: Variable) -> list[Any] | None:
    """The parameters of a primitive draw, if none is random."""
    if not is_plain(variable) or not all(
        isinstance(p, Constant) for p in variable.owner.inputs[2:]
    ):
        return None
    return [parameter.data for parameter in variable.owner.inputs[2:]]


def finite_values(variable: Variable) -> Floats | None:
    """Sorted values that include all an element can take, or None if there is no finite list."""
    if isinstance(variable, Constant):
        return np.unique(variable.data).astype(float)
    if family(variable) == "DiracDeltaRV":
        return finite_values(variable.owner.inputs[1])
    if is_mixture(variable):
        parts = [finite_values(part) for part in variable.owner.inputs[2:]]
        known = [part for part in parts if part is not None]
        return np.unique(np.concatenate(known)) if len(known) == len(parts) else None
    if isinstance(scalar_op(variable), ps.Cast) and is_integer(variable.owner.inputs[0]):
        return finite_values(variable.owner.inputs[0])
    low, high = _integer_range(variable) if is_integer(variable) else (-np.inf, np.inf)
    return np.arange(low, high + 1, dtype=float) if high - low < 1e7 else None


def _integer_range(variable: Variable) -> tuple[float, float]:
    inputs = variable.owner.inputs if variable.owner else []

    def low(parameter: Variable) -> float:
        return np.ceil(parameter.data.min()) if isinstance(parameter, Constant) else -np.inf

    def high(parameter: Variable) -> float:
        return np.floor(parameter.data.max()) if isinstance(parameter, Constant) else np.inf

    match family(variable):
        case kind if kind == "BernoulliRV" or variable.dtype == "bool":
            return 0, 1
        case "CategoricalRV":
            return 0, inputs[2].type.shape[-1] - 1
        case "BinomialRV" | "BetaBinomialRV" | "MultinomialRV" | "DirichletMultinomialRV":
            return 0, high(inputs[2])
        case "HyperGeometricRV":
            return 0, high(inputs[4])
        case "DiscreteUniformRV":
            return low(inputs[2]), high(inputs[3])
        case "TruncatedRV":  # of PyMC's counts, only DiscreteUniform can be negative
            signed = type(variable.owner.op.base_rv_op).__name__ == "DiscreteUniformRV"
            return max(low(inputs[-2]), -np.inf if signed else 0), high(inputs[-1])
    return -np.inf, np.inf
