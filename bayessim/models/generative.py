"""Refusing models whose draws would not follow the distribution that they state."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.graph.basic import equal_computations

from bayessim.core import InputError
from bayessim.models.density.scalars import quantile_for
from bayessim.models.graph.folding import as_tensors, fold
from bayessim.models.graph.internals import (
    Variable,
    default_transform,
    inner_graph,
    is_rng,
    is_scan,
    is_user_defined,
    scan_inputs,
)
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import is_random, name_of, value_ancestors

_TRIAL_CASES = 1024
_WIDENING, _FARTHEST_SCORE = 3.0, 8.0  # of the normals behind the trial cases
_ROUNDING = 1e-6  # relative to a typical draw


def check_value_transforms(model: Any) -> None:
    """A transform whose range leaves out some of the draws truncates the prior of `pm.sample`."""
    for draw, transform in model.rvs_to_transforms.items():
        if transform is None or _is_default(transform, draw):
            continue
        inputs = draw.owner.inputs
        restored = transform.backward(transform.forward(draw, *inputs), *inputs)
        program = Program(fold(as_tensors([draw, restored])), quantile_for=quantile_for)
        # Widened scores reach the far tails, where a bound would otherwise go unnoticed.
        rng = np.random.default_rng(0)
        scores = _WIDENING * rng.standard_normal((program.probe().used, _TRIAL_CASES))
        noise = Noise(_TRIAL_CASES, rng, np.clip(scores, -_FARTHEST_SCORE, _FARTHEST_SCORE))
        before, after = np.split(program.columns(noise=noise), 2)
        # A draw that rounds onto the edge of its support has no transformed value.
        lost = ~np.isclose(before, after, atol=_ROUNDING * np.median(abs(before))) & (before != 0)
        if lost.any():
            raise InputError(
                f"{draw.name!r} has the transform {transform.name!r}, which changes the density "
                "but not the draws; state the constraint in the model, with Truncated or pt.sort."
            )


def _is_default(transform: Any, draw: Variable) -> bool:
    default = default_transform(draw)
    if default is None:
        return False
    if default is transform:
        return True
    by_transform = transform.forward(draw, *draw.owner.inputs)
    by_default = default.forward(draw, *draw.owner.inputs)
    return bool(equal_computations([by_transform], [by_default]))


def check_streams(variables: Sequence[Variable]) -> None:
    """Two draws from one state of a generator repeat each other's noise. Takes unfolded graphs."""
    users: dict[Variable, Any] = {}
    for draw in filter(is_random, value_ancestors(variables)):
        node = draw.owner
        streams = list(filter(is_rng, node.inputs))
        reused = any(users.get(stream, node) is not node for stream in streams)
        users |= dict.fromkeys(streams, node)
        if is_scan(draw):  # a generator that is not carried forward starts each step afresh
            reused |= any(map(is_rng, scan_inputs(node).fixed))
        if reused:
            raise InputError(
                f"{name_of(draw)} uses the same state of a random generator as another draw, so "
                "they repeat each other's noise; leave out rng=, or pass on the next rng."
            )
        inner = inner_graph(node.op)
        if inner is not None and (is_scan(draw) or is_user_defined(draw)):
            check_streams(inner.outputs)
