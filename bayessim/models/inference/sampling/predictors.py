"""The few arrays through which latents act on a term, such as a linear predictor.

If each element of the term reads one element of each such array, then moving a whole array at once
gives all of its first and second derivatives, from three runs of the term.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from bayessim.models.graph.internals import Variable
from bayessim.models.graph.program import DensityProgram, Program
from bayessim.models.graph.scopes import scopes_of
from bayessim.models.graph.variables import nodes_above, size_of
from bayessim.numerics.arrays import Floats

_MOST_PREDICTORS = 4
_MOST_TRIED = 12


@dataclass(frozen=True, eq=False)
class PredictedTerm:
    predictors: list[Variable]
    program: Program  # the term, from its predictors and then the observed values
    # For each predictor, the sum over the term's elements that read each of its own; None if they
    # match one to one.
    readers: list[csr_array | None]

    def __call__(self, predictors: Sequence[Floats], values: Sequence[Any]) -> Floats:
        """The term (elements, n), from each predictor (elements, n)."""
        shaped = [
            array.reshape(*predictor.type.shape, -1)
            for array, predictor in zip(predictors, self.predictors, strict=True)
        ]
        return self.program(*shaped, *values)[0].reshape(-1, predictors[0].shape[1])


def predicted_term(
    term: Variable, own_value: Variable, latents: Sequence[Variable], values: Sequence[Variable]
) -> PredictedTerm | None:
    """None if no small set of arrays carries the latents to the term element by element."""
    cuts = _cuts(term, own_value, latents)
    # Nearer the latents, a predictor is more often linear in them.
    cuts.reverse()
    for cut in sorted(cuts, key=len)[:_MOST_TRIED]:
        readers = _readers(term, cut)
        if readers is not None:
            return PredictedTerm(cut, DensityProgram([term], [*cut, *values]), readers)
    return None


def _cuts(term: Variable, own_value: Variable, latents: Sequence[Variable]) -> list[list[Variable]]:
    """Sets of arrays that cut every path from the latents to the term, nearest the term first."""
    nodes = nodes_above([term], stop=set(latents))
    varying, observed = set(latents), {own_value}
    for node in nodes:
        for affected in (varying, observed):
            if not affected.isdisjoint(node.inputs):
                affected.update(node.outputs)
    cuts = []
    frontier = [term]
    for node in reversed(nodes):
        if varying.isdisjoint(node.inputs):
            continue
        kept = [each for each in frontier if each not in node.outputs]
        frontier = list(dict.fromkeys(kept + [each for each in node.inputs if each in varying]))
        is_usable = all(
            each not in observed and each.type.dtype == "float64" and size_of(each) <= size_of(term)
            for each in frontier
        )
        if is_usable and len(frontier) <= _MOST_PREDICTORS:
            cuts.append(frontier)
    return cuts


def _readers(term: Variable, cut: list[Variable]) -> list[csr_array | None] | None:
    starts = np.cumsum([0, *map(size_of, cut)])
    numbers = {
        predictor: start + np.arange(size_of(predictor)).reshape(predictor.type.shape)
        for predictor, start in zip(cut, starts, strict=False)
    }
    (scopes,) = scopes_of([term], numbers)
    if max(map(len, scopes.flat)) > len(cut):
        return None
    read = [number for scope in scopes.flat for number in scope]
    reading = np.repeat(np.arange(scopes.size), [len(scope) for scope in scopes.flat])
    incidence = csr_array((np.ones(len(read)), (read, reading)), (starts[-1], scopes.size))
    blocks = [incidence[start:stop] for start, stop in pairwise(starts)]
    if any(block.sum(axis=0).max() > 1 for block in blocks):
        return None
    return [None if _is_identity(block) else block for block in blocks]


def _is_identity(matrix: csr_array) -> bool:
    return matrix.shape[0] == matrix.shape[1] == matrix.nnz == matrix.diagonal().sum()
