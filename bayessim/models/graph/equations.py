"""`pm.ode` for many cases at once, as one large system for SciPy's solvers.

PyMC solves one case at a time, along with its sensitivities, at some milliseconds each. Here an
explicit method (Dormand and Prince) comes first, and LSODA takes over if the system is stiff.
"""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply
from scipy.integrate import DOP853, odeint

from bayessim.models.graph.batches import Step, batched_inputs, with_case_axis
from bayessim.models.graph.internals import Variable, equation_of
from bayessim.models.graph.operations import step_for as general_step_for
from bayessim.numerics.arrays import Floats

type Slopes = Callable[[float, Floats], Floats]  # from a time and states (states, cases)

_TOLERANCE = 1e-9
_MOST_EXPLICIT_STEPS = 200
_STARTING_STEPS = 12  # which may be short in any system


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
    one_by_one = general_step_for(node)

    def step(*values: Any) -> list[Any]:
        if not any(batched_inputs(node, values)):
            return one_by_one(*values)
        starts, parameters = with_case_axis(node.inputs, values)
        count = max(starts.shape[-1], parameters.shape[-1])
        starts = np.broadcast_to(starts, (equation.state_count, count))

        def slopes(time: float, states: Floats) -> Floats:
            (found,) = derivative(states, np.asarray(time), parameters)
            return derivative.with_cases(found, derivative.outputs[0], count)

        with warnings.catch_warnings(action="ignore"):  # a failure leads to the next method
            for solve in (_by_explicit_steps, _by_lsoda):
                solution = solve(slopes, starts, equation.times)
                if solution is not None:
                    return [solution, None]
        return one_by_one(*values)  # one case has stopped them all

    return step


def _by_explicit_steps(slopes: Slopes, starts: Floats, times: Sequence[float]) -> Floats | None:
    """The states (times after the first, states, cases); None if it would take many steps."""

    def flat_slopes(time: float, flat: Floats) -> Floats:
        return slopes(time, flat.reshape(starts.shape)).ravel()

    # Its error is a mean over the cases, so the tolerance leaves room for the worst of them.
    tolerance = _TOLERANCE / 10
    solver = DOP853(
        flat_slopes, times[0], starts.ravel(), times[-1], rtol=tolerance, atol=tolerance
    )
    found: list[Floats] = []
    for taken in range(_MOST_EXPLICIT_STEPS):
        if not np.isfinite(solver.f).all() or solver.step() is not None:
            return None
        steps_left = (times[-1] - solver.t) / solver.step_size
        if taken >= _STARTING_STEPS and steps_left > 4 * _MOST_EXPLICIT_STEPS:
            return None
        passed = [time for time in times[1 + len(found) :] if time <= solver.t]
        if passed:
            found += list(solver.dense_output()(passed).T)
        if solver.status == "finished":
            return np.reshape(found, (-1, *starts.shape))
    return None


def _by_lsoda(slopes: Slopes, starts: Floats, times: Sequence[float]) -> Floats | None:
    """The cases' states lie side by side, so that the Jacobian is banded and stays cheap."""
    width, count = starts.shape
    solution, report = odeint(
        lambda flat, time: slopes(time, flat.reshape(count, width).T).T.ravel(),
        starts.T.ravel(),
        times,
        ml=width - 1,
        mu=width - 1,
        rtol=_TOLERANCE,
        atol=_TOLERANCE,
        mxstep=5000,
        full_output=True,
    )
    if (report["tcur"] < times[1:]).any():
        return None
    return solution[1:].reshape(-1, count, width).swapaxes(1, 2)
