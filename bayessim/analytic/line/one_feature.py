"""One column of any family: find the thresholds, then the masses between them."""

from collections.abc import Sequence

import numpy as np

from bayessim.analytic.line.grid import atoms, by_kind, grid, off_masses, span
from bayessim.analytic.line.masses import spread_density, tails
from bayessim.analytic.line.regions import Regions
from bayessim.analytic.line.search import Search
from bayessim.analytic.task import Answer, Inapplicable, Task, attainable
from bayessim.core import Declined, Line, LinePart
from bayessim.numerics.arrays import EPS, Floats, Ints, log
from bayessim.numerics.decision import least_loss

ACCURACY = 1e-9
_GRID_DENSITY = 4
_MOST_SCORES = 1e8
_BATCH_SCORES = 2**20


def one_feature(task: Task) -> Answer:
    if len(task.lines) != 1 or task.gaussians is not None or task.tables:
        raise Inapplicable
    line, (classes, actions) = task.lines[0], task.loss.shape
    table = np.full((len(task.offsets), classes, actions, 2), -np.inf)
    for parts in by_kind(line):
        found = regions(task, parts)
        for part in parts:
            masses = found.by_action(_region_masses(part, found), actions) + part.log_weight
            table[:, part.owner] = np.logaddexp(table[:, part.owner], masses)
    rules = np.arange(len(task.offsets))
    for atom, action in zip(atoms(line), atom_actions(task).T, strict=True):
        for part in (part for part in line.parts if atom in part.atoms):
            mass = part.log_weight + part.log_density(np.array([atom])) + log([1, 1e3 * EPS])
            table[rules, part.owner, action] = np.logaddexp(table[rules, part.owner, action], mass)
    # A threshold is no finer than a float, which matters for a narrow class far from zero.
    marks = [part.landmarks for part in line.parts if not part.integer and len(part.landmarks) > 1]
    coarseness = max((EPS * np.abs(m).max() / np.ptp(m) for m in marks), default=0)
    accuracy = attainable(ACCURACY, coarseness)
    return Answer(table[..., 0], table[..., 1], "masses between thresholds", accuracy)


def regions(task: Task, parts: Sequence[LinePart]) -> Regions:
    """Each rule's regions, as met by these parts: all integer, or all continuous."""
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

    search = Search(scores, task.loss, integer)
    batches = -(-work * len(task.offsets) // _BATCH_SCORES)
    rules = np.array_split(np.arange(len(task.offsets)), min(batches, len(task.offsets)))
    found = [vars(search.regions(points, batch, ends)) for batch in rules]
    return Regions(**{name: np.concatenate([f[name] for f in found]) for name in found[0]})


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
    """Log masses and errors (regions, 2)."""
    cuts, position = np.unique(np.append(found.start, found.end), return_inverse=True)
    at_cuts, (start, end) = tails(part, cuts), position.reshape(2, -1)
    masses, errors = at_cuts[start].up_to(at_cuts[end])
    if found.slack.any():
        unsure = np.where(found.slack > 0, found.start, part.landmarks[0])
        moved = spread_density(part)(unsure) + log(found.slack)
        errors = np.logaddexp(errors, np.logaddexp(moved, np.roll(moved, -1)))
    return np.column_stack([masses, errors])
