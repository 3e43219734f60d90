"""`pm.ode` for many cases at once, as one large system for SciPy's LSODA.

PyMC solves one case at a time, along with its sensitivities, at some milliseconds each. Here the
cases' states lie side by side, so the system's Jacobian is banded and a stiff one stays cheap.
"""

import warnings
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply
from scipy.integrate import odeint

from bayessim.models.graph.batches import Step, batched_inputs, with_case_axis
from bayessim.models.graph.internals import Variable, equation_of
from bayessim.models.graph.operations import step_for as general_step_for

_TOLERANCE = 1e-9


def derivative_of(node: Apply) -> tuple[list[Variable], list[Variable]]:
    """The graph of the states' derivatives, and its inputs: the states, time and parameters."""
    equation = equation_of(node)
    inputs = [
        pt.tensor(dtype="float64", shape=shape)
        for shape in [(equation.state_count,), (), (equation.parameter_count,)]
    ]
    slopes = equation.function(*inputs)
    return [pt.stack(slopes) if isinstance(slopes, list | tuple) else pt.atleast_1d(slopes)], inputs


def step_for(node: Apply, derivative: Any) -> Step:
    """A function from the initial states and parameters, given the derivative as a `Program`.

    Its second output, the sensitivities, is not found.
    """
    equation = equation_of(node)
    band = equation.state_count - 1
    one_by_one = general_step_for(node)

    def step(*values: Any) -> list[Any]:
        if not any(batched_inputs(node, values)):
            return one_by_one(*values)
        starts, parameters = with_case_axis(node.inputs, values)
        count = max(starts.shape[-1], parameters.shape[-1])
        starts = np.broadcast_to(starts, (equation.state_count, count))

        def slopes(flat: Any, time: float) -> Any:
            (found,) = derivative(flat.reshape(count, -1).T, np.asarray(time), parameters)
            return derivative.with_cases(found, derivative.outputs[0], count).T.ravel()

        with warnings.catch_warnings(action="ignore"):  # a failure is dealt with below
            solution, report = odeint(
                slopes,
                starts.T.ravel(),
                equation.times,
                ml=band,
                mu=band,
                rtol=_TOLERANCE,
                atol=_TOLERANCE,
                mxstep=5000,
                full_output=True,
            )
        if (report["tcur"] < equation.times[1:]).any():  # one case has stopped them all
            return one_by_one(*values)
        return [solution[1:].reshape(-1, count, equation.state_count).swapaxes(1, 2), None]

    return step
