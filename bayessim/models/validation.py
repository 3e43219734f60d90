"""Refusing invalid parameters, many of which PyMC would sample from without a word."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
from pymc.logprob.utils import ParameterValueError
from pytensor.graph import Constant
from pytensor.scalar import Clip

from bayessim.core import InputError
from bayessim.core.checks import Key
from bayessim.models.density.scalars import family_function
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import (
    Family,
    Variable,
    distribution_name,
    family,
    is_indexing,
    is_primitive,
    is_scan,
    operands,
    parameter,
    parameters_of,
    scalar_op,
)
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import draws_in, name_of, nodes_above, size_of


class _Range(NamedTuple):
    parameter: str
    highest: float  # the lowest is zero


# These families are drawn by a formula, which takes any parameter without complaint.
_RANGES = {
    Family.NORMAL: _Range("sigma", np.inf),
    Family.LOG_NORMAL: _Range("sigma", np.inf),
    Family.BERNOULLI: _Range("p", 1.0),
    Family.CATEGORICAL: _Range("p", 1.0),
}
_ROUNDING_BELOW, _ROUNDING_ABOVE = 1e-15, 1e-9  # how far arithmetic may leave a range
_FEWEST_PILOT_CASES, _MOST_PILOT_CASES, _PILOT_VALUES = 16, 2048, 2**18
_LARGEST_SCALE = 1e150  # the square of a larger number is near overflow
_ASYMMETRY = 1e-8  # in units of correlation
_TAKES_INFINITE_BOUNDS = (Family.TRUNCATED, Family.TRUNCATED_NORMAL)


@contextmanager
def graph_faults(where: str, key: Key = ()) -> Iterator[None]:
    """Report what goes wrong while working out a user's graph as a fault in it, at `where`."""
    try:
        yield
    except (ValueError, IndexError, AssertionError) as error:
        raise InputError(f"{where}: {error}", key) from error


def check_parameters(outputs: Sequence[Variable]) -> None:
    """Raise an `InputError` for the first draw whose fixed parameters are invalid."""
    for node in nodes_above(outputs):
        if isinstance(scalar_op(node.outputs[0]), Clip):
            _value, lower, upper = operands(node.outputs[0])
            low, high = _fixed_or(lower, np.nan), _fixed_or(upper, np.nan)
            if np.any(low > high):
                raise InputError(f"lower {_show(low)} is above upper {_show(high)}; swap them.")
    for draw in draws_in(outputs):
        fault = None if is_scan(draw) else _fault(draw)
        if fault:
            kind = distribution_name(draw)
            subject = f"{draw.name!r} ({kind})" if draw.name else kind
            raise InputError(f"{subject} {fault}.")


def check_random_parameters(outputs: Sequence[Variable]) -> None:
    """On a pilot sample, refuse indices out of range and parameters that drawing would let pass."""
    watched = {}
    for draw in draws_in(outputs):
        if family(draw) in _RANGES:
            bounded = parameter(draw, _RANGES[family(draw)].parameter)
            if not isinstance(bounded, Constant):
                watched[draw] = bounded
    if not watched and not any(is_indexing(node.outputs[0]) for node in nodes_above(outputs)):
        return
    program = Program([*watched.values(), *outputs])
    affordable = _PILOT_VALUES / sum(map(size_of, program.outputs))
    count = int(np.clip(affordable, _FEWEST_PILOT_CASES, _MOST_PILOT_CASES))
    pilot = program(noise=Noise(count, np.random.default_rng(0)))
    for draw, values in zip(watched, pilot, strict=False):
        valid = _RANGES[family(draw)]
        outside = values[(values < -_ROUNDING_BELOW) | (values > valid.highest + _ROUNDING_ABOVE)]
        if len(outside):
            raise InputError(
                f"{name_of(draw)} was drawn with {valid.parameter} = {outside[0]:.3g}, which "
                "leaves its valid range; give that parameter a distribution that stays inside."
            )


def _fixed_or(variable: Variable, default: float) -> np.ndarray:
    return variable.data if isinstance(variable, Constant) else np.array(default)


def _fault(draw: Variable) -> str | None:
    """What is wrong with a draw's fixed parameters, as the end of a sentence."""
    kind = family(draw)
    if kind in (Family.FLAT, Family.HALF_FLAT):
        return "is improper and cannot be drawn from; use a proper distribution"
    inputs = parameters_of(draw) if is_primitive(draw) else draw.owner.inputs
    fixed = [each.data for each in inputs if isinstance(each, Constant) and each.data is not None]
    for value in fixed:
        if np.isnan(value).any() or (np.isinf(value).any() and kind not in _TAKES_INFINITE_BOUNDS):
            return f"has the parameter {_show(value)}; it must be finite"
    if kind in (Family.NORMAL, Family.LOG_NORMAL):
        mean, sigma = parameter(draw, "mu"), parameter(draw, "sigma")
        return _normal_fault(_fixed_or(mean, 1.0), _fixed_or(sigma, 1.0))
    if kind in (Family.MV_NORMAL, Family.MV_STUDENT_T):
        covariance = parameter(draw, "cov")
        if isinstance(covariance, Constant):
            fault = _covariance_fault(covariance.data)
            if fault or kind is Family.MV_NORMAL:  # which has nothing else to check
                return fault
    if kind in (Family.BERNOULLI, Family.CATEGORICAL) and not isinstance(inputs[0], Constant):
        return None  # nothing is fixed, and a network has hundreds
    condition = _failed_condition(draw)
    if condition is None:
        return None
    shown = ", ".join(_show(value) for value in fixed if np.size(value))
    return f"needs {condition}, but its parameters are {shown}"


def _failed_condition(draw: Variable) -> str | None:
    """PyMC states what each family needs, such as "alpha > 0", as a check inside its density."""
    try:
        log_density = family_function(pm.logp, draw)
        if log_density is not None:
            log_density(np.zeros(()))
        else:
            with warnings.catch_warnings(action="ignore"):
                fold([pm.logp(draw, draw.type(), warn_rvs=False)])
    except (InputError, ParameterValueError) as error:
        return str(error).removeprefix("needs ")
    except NotImplementedError:
        pass
    return None


def _normal_fault(mean: np.ndarray, sigma: np.ndarray) -> str | None:
    if (sigma <= 0).any():
        return f"has sigma {_show(sigma)}; make it positive"
    if max(np.abs(mean).max(), sigma.max(), 1 / sigma.min()) > _LARGEST_SCALE:
        return f"has mu {_show(mean)} and sigma {_show(sigma)}, too extreme to square; rescale it"
    return None


def _covariance_fault(matrix: np.ndarray) -> str | None:
    if matrix.shape[-1] != matrix.shape[-2]:
        return f"has the covariance {_show(matrix)}; make it square"
    scales = np.sqrt(np.abs(np.diagonal(matrix, axis1=-2, axis2=-1)))
    gap = np.abs(matrix - np.swapaxes(matrix, -1, -2))
    if (gap > _ASYMMETRY * scales[..., None] * scales[..., None, :]).any():
        return f"has the covariance {_show(matrix)}, which is not symmetric; make it so"
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return (
            f"has the covariance {_show(matrix)}, which is not positive definite; "
            "keep variances above 0 and correlations inside (-1, 1)"
        )
    return None


def _show(value: Any) -> str:
    text = np.array2string(
        np.squeeze(value), separator=", ", threshold=25, formatter={"all": "{:g}".format}
    )
    return " ".join(text.split())
