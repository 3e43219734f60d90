"""Refusing invalid parameters, many of which PyMC would sample from without a word."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pymc as pm
from pymc.logprob.utils import ParameterValueError
from pytensor.graph import Constant
from pytensor.scalar import Clip

from bayessim.core import InputError
from bayessim.core.checks import Key
from bayessim.models.density.scalars import family_function
from bayessim.models.graph.folding import fold
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import (
    Variable,
    draws_in,
    family,
    is_plain,
    name_of,
    nodes_above,
    scalar_op,
    size_of,
)

_PILOT_CASES, _PILOT_VALUES = 2048, 2**18
# The last parameter of families that are drawn by formula, and its upper limit.
_RANGES = {
    "NormalRV": ("sigma", np.inf),
    "LogNormalRV": ("sigma", np.inf),
    "BernoulliRV": ("p", 1.0),
    "CategoricalRV": ("p", 1.0),
}
_LARGEST_SCALE = 1e150
_TAKES_INFINITE_BOUNDS = ("TruncatedRV", "TruncatedNormalRV")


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
            low, high = (getattr(bound, "data", np.nan) for bound in node.inputs[1:])
            if np.any(low > high):
                raise InputError(f"lower {_show(low)} is above upper {_show(high)}; swap them.")
    for draw in draws_in(outputs):
        if fault := _fault(draw):
            kind = getattr(draw.owner.op, "_print_name", ("draw",))[0]
            subject = f"{draw.name!r} ({kind})" if draw.name else kind
            raise InputError(f"{subject} {fault}.")


def check_random_parameters(outputs: Sequence[Variable]) -> None:
    """On a pilot sample, refuse indices out of range and parameters that drawing would let pass."""
    draws = [d for d in draws_in(outputs) if family(d) in _RANGES]
    draws = [d for d in draws if not isinstance(d.owner.inputs[-1], Constant)]
    indexed = any("Subtensor" in family(node.outputs[0]) for node in nodes_above(outputs))
    if not (draws or indexed):
        return
    program = Program([*(draw.owner.inputs[-1] for draw in draws), *outputs])
    count = int(np.clip(_PILOT_VALUES / sum(map(size_of, program.outputs)), 16, _PILOT_CASES))
    pilot = program(noise=Noise(count, np.random.default_rng(0)))
    for draw, values in zip(draws, pilot, strict=False):
        parameter, highest = _RANGES[family(draw)]
        for value in values[(values < -1e-15) | (values > highest + 1e-9)][:1]:
            raise InputError(
                f"{name_of(draw)} was drawn with {parameter} = {value:.3g}, which leaves its "
                "valid range; give that parameter a distribution that stays inside."
            )


def _fault(draw: Variable) -> str:
    kind = family(draw)
    if kind == "Scan":
        return ""
    inputs = draw.owner.inputs[2:] if is_plain(draw) else draw.owner.inputs
    fixed = [i.data for i in inputs if isinstance(i, Constant) and i.data is not None]
    if kind in ("FlatRV", "HalfFlatRV"):
        return "is improper and cannot be drawn from; use a proper distribution"
    for value in fixed:
        if np.isnan(value).any() or (np.isinf(value).any() and kind not in _TAKES_INFINITE_BOUNDS):
            return f"has the parameter {_show(value)}; it must be finite"
    if kind in ("NormalRV", "LogNormalRV"):
        return _normal_fault(*(getattr(i, "data", np.ones(())) for i in inputs))
    has_covariance = kind in ("MvNormalRV", "MvStudentTRV") and isinstance(inputs[-1], Constant)
    if has_covariance and ((fault := _covariance_fault(inputs[-1].data)) or kind == "MvNormalRV"):
        return fault
    try:
        if log_density := family_function(pm.logp, draw):
            log_density(np.zeros(()))
        else:
            with warnings.catch_warnings(action="ignore"):
                fold([pm.logp(draw, draw.type(), warn_rvs=False)])
    except (InputError, ParameterValueError) as error:
        shown = ", ".join(_show(value) for value in fixed if np.size(value))
        return f"needs {str(error).removeprefix('needs ')}, but its parameters are {shown}"
    except NotImplementedError:
        pass
    return ""


def _normal_fault(mean: np.ndarray, sigma: np.ndarray) -> str:
    if (sigma <= 0).any():
        return f"has sigma {_show(sigma)}; make it positive"
    if max(np.abs(mean).max(), sigma.max(), 1 / sigma.min()) > _LARGEST_SCALE:
        return f"has mu {_show(mean)} and sigma {_show(sigma)}, too extreme to square; rescale it"
    return ""


def _covariance_fault(matrix: np.ndarray) -> str:
    if matrix.shape[-1] != matrix.shape[-2]:
        return f"has the covariance {_show(matrix)}; make it square"
    scales = np.sqrt(np.abs(np.diagonal(matrix, axis1=-2, axis2=-1)))
    gap = np.abs(matrix - np.swapaxes(matrix, -1, -2))
    if (gap > 1e-8 * scales[..., None] * scales[..., None, :]).any():
        return f"has the covariance {_show(matrix)}, which is not symmetric; make it so"
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return (
            f"has the covariance {_show(matrix)}, which is not positive definite; "
            "keep variances above 0 and correlations inside (-1, 1)"
        )
    return ""


def _show(value: Any) -> str:
    text = np.array2string(
        np.squeeze(value), separator=", ", threshold=25, formatter={"all": "{:g}".format}
    )
    return " ".join(text.split())
