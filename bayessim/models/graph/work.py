"""How long a graph takes to run."""

from bayessim.models.graph.equations import derivative_of
from bayessim.models.graph.internals import is_equation
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import size_of

_WORK_PER_OPERATION = 0.8  # for one element of one node of a graph
_SLOPES_PER_SOLUTION, _WORK_PER_SOLVER_STEP = 200, 30  # of a differential equation


def work_of(program: Program) -> float:
    """A rough time for one case, in nanoseconds."""
    work = 0.0
    for node in program.nodes:
        arrays = [result for result in node.outputs if hasattr(result.type, "shape")]
        work += _WORK_PER_OPERATION * sum(map(size_of, arrays))
        if is_equation(node):
            derivative = Program(*derivative_of(node))
            work += _SLOPES_PER_SOLUTION * (work_of(derivative) + _WORK_PER_SOLVER_STEP)
    return work
