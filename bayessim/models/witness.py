"""Cases from `pm.draw`, which runs a graph with PyTensor and so without our evaluator."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pymc as pm
from pymc.distributions.shape_utils import change_dist_size
from pytensor.compile.mode import Mode
from pytensor.compile.ops import ViewOp, view_op
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph import Constant, clone_replace, vectorize_graph
from pytensor.graph.traversal import ancestors, graph_inputs
from pytensor.scan.op import Scan
from pytensor.tensor.basic import ScalarFromTensor
from pytensor.tensor.elemwise import CAReduce, DimShuffle, Elemwise
from pytensor.tensor.math import Dot
from pytensor.tensor.shape import Reshape
from pytensor.tensor.subtensor import Subtensor

from bayessim.models.graph.internals import (
    Family,
    Variable,
    calls_python,
    family,
    inner_graph,
    is_primitive,
    is_rng,
    parameters_of,
    support_ndim,
)
from bayessim.models.graph.variables import draws_in, nearest_draws, nodes_above, size_of
from bayessim.numerics.arrays import Floats, Ints

# Compiling would take seconds, which a few thousand cases cannot repay.
_UNCOMPILED = Mode(linker="py", optimizer=None)
# Making draws in place takes milliseconds too, and pays only over many calls.
_FOR_ONE_CALL = _UNCOMPILED.excluding("random_make_inplace")
_VALUES_PER_OPERATION = 200  # arithmetic that takes as long as Python does to start an operation
_SCAN_SLOWNESS = 4  # an operation inside a scan, against one outside
_OPERATIONS_PER_CALL = 1000  # for a call of a user's Python function
# PyTensor gives these an axis of cases safely. Others may fail, or share one draw among all cases.
_PLAIN_OPERATIONS = (
    Elemwise | DimShuffle | CAReduce | Dot | Reshape | Subtensor | ScalarFromTensor | ViewOp
)
_MOST_VALUES_IN_A_BATCHED_CASE = 2**11


@dataclass(frozen=True, eq=False)
class Witness:
    """The variables of one case, whose values side by side make a row."""

    variables: Sequence[Variable]
    given: Mapping[Variable, Any] = field(default_factory=dict)  # a label's value, and pm.Data's
    kept: Ints | None = None  # the columns that a selection of features leaves

    def narrowed(self, columns: Ints) -> Self:
        return replace(self, kept=columns if self.kept is None else self.kept[columns])

    def cost(self, width: int) -> float:
        """Roughly the operations that a row of this width takes. A scan has a step a column."""
        if self._is_batched:
            return width / _VALUES_PER_OPERATION
        constants = (v.data for v in graph_inputs(self.variables) if isinstance(v, Constant))
        value_count = width + sum(map(np.size, [*constants, *self.given.values()]))
        return _operation_count(self.variables, width) + value_count / _VALUES_PER_OPERATION

    def draw(self, n: int, rng: np.random.Generator) -> Floats:
        """Rows (n, d). A copy of the graph is run, so the model's own streams do not move."""
        constants = {v: v.type.make_constant(value) for v, value in self.given.items()}
        streams = {
            v: SharedVariable(type=v.type, value=np.random.default_rng(), strict=False)
            for v in filter(is_rng, graph_inputs(self.variables))
        }
        variables = clone_replace(list(self.variables), constants | streams)
        calls, mode = n, _UNCOMPILED
        if self._is_batched:
            variables, calls, mode = _for_many_cases(variables, n), 1, _FOR_ONE_CALL
        with warnings.catch_warnings(action="ignore"):  # overflow in a branch that is not taken
            drawn = pm.draw(variables, calls, random_seed=rng, mode=mode)
        rows = np.hstack([np.reshape(values, (n, -1)) for values in drawn]).astype(float)
        return rows if self.kept is None else rows[:, self.kept]

    @property
    def _is_batched(self) -> bool:
        """True if PyMC can draw all the cases in one call."""
        if all(map(is_fixed_family, self.variables)):
            return True
        random: set[Variable] = set()
        for node in nodes_above(self.variables, stop=self.given):
            if random.isdisjoint(node.inputs) and not any(map(is_rng, node.inputs)):
                continue
            result = node.outputs[-1]
            is_plain = isinstance(node.op, _PLAIN_OPERATIONS) and len(node.outputs) == 1
            if not (is_plain or _is_own_family(result)) or None in result.type.shape:
                return False
            random.add(result)
        is_small = sum(map(size_of, random)) <= _MOST_VALUES_IN_A_BATCHED_CASE
        return is_small and random.issuperset(self.variables)


def is_fixed_family(variable: Variable) -> bool:
    """True for a draw from one of PyMC's own families, with parameters that are not random."""
    return _is_own_family(variable) and not nearest_draws(variable.owner.inputs)


def _is_own_family(variable: Variable) -> bool:
    return is_primitive(variable) and family(variable) not in (Family.CUSTOM, Family.SIMULATOR)


def _for_many_cases(variables: Sequence[Variable], n: int) -> list[Variable]:
    """The same variables with a first axis of n cases, in each of which every draw is new."""
    batched: dict[Variable, Variable] = {}
    for draw in draws_in(variables):
        if None in draw.type.shape:
            many = change_dist_size(draw, (n,), expand=True)
        else:
            # The size is stated, since PyTensor would infer it from the first parameter alone.
            node = draw.owner
            size = (n, *draw.type.shape[: draw.ndim - support_ndim(draw)])
            parameters = list(parameters_of(draw))
            if not is_fixed_family(draw):
                parameters = vectorize_graph(parameters, batched)
            many = node.op.make_node(node.op.rng_param(node), size, *parameters).outputs[-1]
        batched[draw] = view_op(many)  # PyTensor cannot replace one output of a draw by another's
    return vectorize_graph(list(variables), batched)


def _operation_count(outputs: Sequence[Variable], steps: int) -> int:
    total = 0
    for node in {variable.owner for variable in ancestors(outputs)} - {None}:
        graph = inner_graph(node.op)
        inner = 0 if graph is None else _operation_count(graph.outputs, steps)
        total += _OPERATIONS_PER_CALL if calls_python(node) else 1
        total += _SCAN_SLOWNESS * inner * steps if isinstance(node.op, Scan) else inner
    return total
