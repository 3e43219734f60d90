"""Normal latents in their centred form, in which each depends only on its neighbours.

`mu + tau * z` with a standard normal z is a Normal(mu, tau), and a cumulative sum of normal steps
is a chain of normals. Written with noise, a series depends on every earlier step; written centred,
it is a Markov chain, which can be summed out on a grid.
"""

from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Constant

from bayessim.models.graph.folding import constant, fold
from bayessim.models.graph.internals import (
    Family,
    Variable,
    copied_arrays,
    family,
    fixed_row_of,
    is_running_sum,
    operands,
    parameter,
    primitive_draw,
    scalar_op,
)
from bayessim.models.graph.variables import components_in, draws_in, is_random, size_of
from bayessim.models.inference.branches import Branch
from bayessim.models.inference.rewrites.parts import runs_of
from bayessim.models.inference.rewrites.uses import Uses


class _Normal(NamedTuple):
    """What a variable is, given all else."""

    like: Variable  # the draw that it comes from
    mean: Variable
    deviation: Variable

    def draw(self, shape: tuple[int, ...]) -> Variable:
        result = pt.tensor(dtype="float64", shape=shape, name=self.like.name)
        return primitive_draw(self.like.owner.op, [self.mean, self.deviation], result)


def centred(branch: Branch) -> Branch:
    branch = _with_noise_absorbed(branch)
    scalars = _with_scalar_steps(branch)
    return _without_offsets(branch if scalars is branch else _with_noise_absorbed(scalars))


def _rebuilt(branch: Branch, uses: Uses, replacements: dict[Variable, Variable]) -> Branch:
    """Replacements may be written in terms of variables that are themselves replaced."""
    if not replacements:
        return branch
    done: dict[Variable, Variable] = {}
    for node in uses.nodes:
        for result in node.outputs:
            if result in replacements or is_random(result):
                (done[result],) = fold([replacements.get(result, result)], done)
    return replace(branch, outputs=tuple(fold(branch.outputs, done)))


def _with_noise_absorbed(branch: Branch) -> Branch:
    uses = Uses(branch.outputs)
    components = components_in(draws_in(branch.outputs))
    normals: dict[Variable, _Normal] = {}  # those that nothing has absorbed yet
    for node in uses.nodes:
        result = node.outputs[-1]
        if family(result) is Family.NORMAL and result not in components:
            normals[result] = _Normal(result, parameter(result, "mu"), parameter(result, "sigma"))
        elif isinstance(scalar_op(result), ps.Add | ps.Sub | ps.Mul):
            for noise in reversed(operands(result)):
                is_free = noise in normals and uses.is_private(noise)
                if is_free and noise.type.shape == result.type.shape:
                    mapped = _mapped(normals[noise], noise, result)
                    if mapped is not None:
                        normals[result] = mapped
                        del normals[noise]
                        break
    replacements = {
        variable: normal.draw(variable.type.shape)
        for variable, normal in normals.items()
        if variable is not normal.like
    }
    return _rebuilt(branch, uses, replacements)


def _mapped(normal: _Normal, noise: Variable, result: Variable) -> _Normal | None:
    """The normal after a sum, a difference or a product; None if it might lose its spread."""
    op, inputs = result.owner.op, operands(result)
    mean = op(*(normal.mean if each is noise else each for each in inputs))
    if not isinstance(scalar_op(result), ps.Mul):
        return _Normal(normal.like, mean, normal.deviation)
    factors = [each for each in inputs if each is not noise]
    if any(not f.data.all() if isinstance(f, Constant) else f.dtype != "float64" for f in factors):
        return None
    return _Normal(normal.like, mean, abs(op(normal.deviation, *factors)))


def _without_offsets(branch: Branch) -> Branch:
    """Hidden normals become alike once known offsets, such as log exposures, leave their means."""
    uses = Uses(branch.outputs)
    draws = draws_in(branch.outputs)
    not_hidden = {*branch.outputs, *components_in(draws)}
    replacements = {}
    for draw in draws:
        if family(draw) is Family.NORMAL and draw not in not_hidden:
            summands = _summands(parameter(draw, "mu"))
            offsets = [
                each for each in summands if isinstance(each, Constant) and size_of(each) > 1
            ]
            if offsets:
                mean = sum((each for each in summands if each not in offsets), pt.zeros(()))
                alike = _Normal(draw, mean, parameter(draw, "sigma")).draw(draw.type.shape)
                replacements[draw] = sum(offsets, alike)
    return _rebuilt(branch, uses, replacements)


def _summands(variable: Variable) -> list[Variable]:
    if not isinstance(scalar_op(variable), ps.Add):
        return [variable]
    return [summand for operand in operands(variable) for summand in _summands(operand)]


def _with_scalar_steps(branch: Branch) -> Branch:
    """Vectors of noise that are summed up, or read one step at a time, become scalars."""
    uses = Uses(branch.outputs)
    replacements: dict[Variable, Variable] = {}
    for node in uses.nodes:
        result = node.outputs[-1]
        if getattr(result, "ndim", 0) != 1:
            continue
        if is_running_sum(result):
            (summed,) = node.inputs
            steps = _normal_steps(summed, uses)
            if steps is not None:
                replacements[result] = pt.stack(list(accumulate(steps, pt.add)))
        elif family(result) is Family.NORMAL and not uses.is_output(result):
            rows = [fixed_row_of(user, user.inputs) for user in uses.users(result)]
            positions = [row[1] % size_of(result) for row in rows if row is not None]
            if len(set(positions)) == len(rows):
                for user, position in zip(uses.users(result), positions, strict=True):
                    replacements[user.outputs[0]] = _scalar_normal(result, position)
    return _rebuilt(branch, uses, replacements)


def _normal_steps(steps: Variable, uses: Uses) -> list[Variable] | None:
    """A fresh scalar for each step, if they are all normal and are used for nothing else."""
    pending = [steps]
    while pending:
        variable = pending.pop()
        if not (isinstance(variable, Constant) or uses.is_private(variable)):
            return None
        pending += copied_arrays(variable) or []
    runs = runs_of(steps)
    if not all(run.is_whole for run in runs) or len({run.source for run in runs}) < len(runs):
        return None
    if not all(family(s) is Family.NORMAL or isinstance(s, Constant) for s, _ in runs):
        return None
    return [
        _element(source, source, position)
        if isinstance(source, Constant)
        else _scalar_normal(source, position)
        for source, positions in runs
        for position in positions.tolist()
    ]


def _scalar_normal(draw: Variable, position: int) -> Variable:
    mean, deviation = (_element(parameter(draw, name), draw, position) for name in ("mu", "sigma"))
    return _Normal(draw, mean, deviation).draw(())


def _element(array: Variable, like: Variable, position: int) -> Variable:
    """One element of an array, after it is broadcast to the shape of another."""
    places = np.arange(size_of(array)).reshape(array.type.shape)
    place = int(np.broadcast_to(places, like.type.shape).flat[position])
    if isinstance(array, Constant):
        return constant(array, array.data.flat[place])
    return array.ravel()[place] if size_of(array) > 1 else array.dimshuffle()
