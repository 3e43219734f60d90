"""A hash of what a population is, the same in every process."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from pytensor.graph import Constant

from bayessim.models.graph.internals import Family, Variable, calls_python, family, is_scan
from bayessim.models.graph.noise import Noise
from bayessim.models.inference.distribution import Distribution

_TRIAL_CASES = 256
_OPAQUE_FAMILIES = (Family.CUSTOM, Family.SIMULATOR, Family.TRUNCATED, Family.TRUNCATED_NORMAL)


def fingerprint(description: Any, distributions: Sequence[Distribution]) -> str:
    """A hash of the description's `repr`, and of each graph's operations and constants."""
    digest = hashlib.sha256(repr(description).encode())
    for distribution in distributions:
        positions: dict[Any, int] = {}
        for node in distribution.program.nodes:
            digest.update(str(node.op).encode())
            for variable in node.inputs:
                digest.update(_describe(variable, positions))
            for output in node.outputs:
                positions[output] = len(positions)
        for output in distribution.program.outputs:
            digest.update(_describe(output, positions))
        if any(map(_is_opaque, positions)):
            # The graph does not show a user's Python function, but its results do.
            points = distribution.draw(Noise(_TRIAL_CASES, np.random.default_rng(0)))
            digest.update(points.astype(np.float32).tobytes())
            if all(group.has_density for group in distribution.groups):
                digest.update(distribution.log_density(points).logs.astype(np.float32).tobytes())
    return digest.hexdigest()


def _is_opaque(variable: Variable) -> bool:
    """Whether the name of its operation leaves out some of what it does."""
    return family(variable) in _OPAQUE_FAMILIES or is_scan(variable) or calls_python(variable.owner)


def _describe(variable: Any, positions: dict[Any, int]) -> bytes:
    if not isinstance(variable, Constant) or variable.data is None:
        return f"({positions.get(variable)})".encode()
    return repr(np.shape(variable.data)).encode() + np.asarray(variable.data, float).tobytes()
