"""One column of any family: find the thresholds, then the masses between them."""

from collections.abc import Sequence

import numpy as np

from bayessim.analytic.accuracy import attainable, relative_error
from bayessim.analytic.line.grid import atoms, by_kind, grid, off_masses, span
from bayessim.analytic.line.masses import spread_density, tails
from bayessim.analytic.line.regions import Regions
from bayessim.analytic.line.search import Search
from bayessim.analytic.task import Answer, Inapplicable, Task
from bayessim.core import Declined, Line, LinePart
from bayessim.numerics.arrays import EPS, Floats, Ints, log
from bayessim.numerics.decision import least_loss

ACCURACY = 1e-9
# How far into the tails to search, in logs. Some of PyMC's densities are noise before the first.
_DEPTHS = (80.0, 24.0)
_GRID_DENSITY = 4
_MOST_SCORES = 1e8
_BATCH_SCORES = 2**20


def one_feature(task: Task) -> Answer:
    if len(task.lines) != 1 or task.gaussians is not None or task.tables:
        raise Inapplicable
    line, (classes, actions) = task.lines[0], task.loss.shape
    table = np.full((len(task.offsets), classes, actions, 3), -np.inf)
    unsearched = -np.inf
    for parts in by_kind(line):
        found, depth = regions(task, parts)
        unsearched = max(unsearched, -depth)
        for part in parts:
            masses = found.by_action(_region_masses(part, found), actions) + part.log_weight
            table[:, part.owner] = np.logaddexp(table[:, part.owner], masses)
    rules = np.arange(len(task.offsets))
    for atom, action in zip(atoms(line), atom_actions(task).T, strict=True):
        for part in (part for part in line.parts if atom in part.atoms):
            mass = part.log_weight + part.log_density(np.array([atom])) + log([1, 1e3 * EPS, 0])
            table[rules, part.owner, action] = np.logaddexp(table[rules, part.owner, action], mass)
    values, errors, moved = np.moveaxis(table, -1, 0)
    # Floats are coarse for a narrow class far from zero, and where two densities nearly touch.
    marks = [part.landmarks for part in line.parts if not part.integer and len(part.landmarks) > 1]
    coarseness = max((EPS * np.abs(m).max() / np.ptp(m) for m in marks), default=0)
    rounding = np.nan_to_num(relative_error(values, moved, task.priors, task.loss)).max() / 100
    accuracy = attainable(ACCURACY, max(coarseness, rounding))
    off_peak = np.sort(values)[..., :-1].max(axis=(1, 2), keepdims=True)
    errors = np.logaddexp(np.logaddexp(errors, moved), off_peak + unsearched)
    return Answer(values, errors, "masses between thresholds", accuracy)


def regions(task: Task, parts: Sequence[LinePart]) -> tuple[Regions, float]:
    """Each rule's regions, as met by these parts (all integer, or none), and the depth searched."""
    line, integer = task.lines[0], parts[0].integer
    points, (low, high) = grid(parts, _GRID_DENSITY), span(parts)
    # Further out squares overflow, or every float is an integer and so may have a mass.
    furthest = 2.0**51 if any(p.integer for p in line.parts) else 1e100 * max(-low, high)
    points, ends = points[np.abs(points) <= furthest], (low - integer, high + integer)
    work = len(points) * task.loss.shape[1]
    if work * len(task.offsets) > _MOST_SCORES:
        raise Declined(f"{len(task.offsets):,} sets of thresholds are too many to trace")

    def scores(points: Floats, rules: Ints) -> Floats:
        # Rules share their first grid, and the densities on it are most of the work.
        points = points[:1] if points.strides[0] == 0 else points
        return _scores(task, line, points if integer else off_masses(line, points), rules)

    def search(depth: float) -> tuple[Regions, float]:
        tracer = Search(scores, task.loss, integer, depth if task.form is None else None)
        step, rules = max(_BATCH_SCORES // work, 1), np.arange(len(task.offsets))
        found = [tracer.regions(points, rules[i : i + step], ends) for i in rules[::step]]
        return Regions(
            *map(np.concatenate, zip(*(vars(f).values() for f in found), strict=True))
        ), depth

    try:
        return search(_DEPTHS[0])
    except Declined:
        return search(_DEPTHS[1])


def atom_actions(task: Task) -> Ints:
    """Each rule's action at each atom, (M, atoms)."""
    line, rules = task.lines[0], np.arange(len(task.offsets))
    if not len(points := atoms(line)):
        return np.empty((len(rules), 0), dtype=int)
    scores = _scores(task, line, points[None], rules)
    return least_loss(scores.reshape(-1, len(task.loss)), task.loss).reshape(len(rules), -1)


def _scores(task: Task, line: Line, points: Floats, rules: Ints) -> Floats:
    offsets = task.offsets[rules, None]
    if task.form is None:
        return offsets + line.log_density(points.ravel()).reshape(*points.shape, -1)
    return offsets + task.form.along(line.column, points, rules)


def _region_masses(part: LinePart, found: Regions) -> Floats:
    """Logs (regions, 3) of the mass, its error, and the mass within the slack of its ends."""
    cuts, position = np.unique(np.append(found.start, found.end), return_inverse=True)
    at_cuts, (start, end) = tails(part, cuts), position.reshape(2, -1)
    moved = spread_density(part)(np.where(found.slack > 0, found.start, part.landmarks[0]))
    moved += log(found.slack)
    masses, errors = at_cuts[start].up_to(at_cuts[end])
    return np.column_stack([masses, errors, np.logaddexp(moved, np.roll(moved, -1))])
