"""One column of any family: search for the thresholds, then integrate between them."""

from collections.abc import Sequence

import numpy as np

from bayessim.analytic.accuracy import attainable, relative_error
from bayessim.analytic.line.grid import beside_masses, by_kind, grid, point_masses, span
from bayessim.analytic.line.masses import smooth_log_density, tails
from bayessim.analytic.line.regions import Regions
from bayessim.analytic.line.search import ThresholdSearch
from bayessim.analytic.query import Answer, Query
from bayessim.core import Declined, Line, LinePart
from bayessim.numerics.arrays import EPS, Floats, Ints, log
from bayessim.numerics.decision import least_loss

ACCURACY = 1e-9
# How far into the tails to search, in logs. Some of PyMC's densities are noise before the first.
_DEEP, _SHALLOW = 80.0, 24.0
_SUBDIVISIONS = 4
_MOST_SCORES = 1e8
_BATCH_SCORES = 2**20
# Tables here have a last axis of 3: a log mass, its error, and the mass that thresholds could move.
_OF_A_POINT_MASS = log([1, 1e3 * EPS, 0])


def one_feature(query: Query) -> Answer:
    line = query.only_line()
    table = np.full((query.rule_count, *query.loss.shape, 3), -np.inf)
    depth = np.inf
    for parts in by_kind(line):
        found, searched = regions(query, parts)
        depth = min(depth, searched)
        for part in parts:
            masses = found.by_action(_region_masses(part, found), query.action_count)
            table[:, part.owner] = np.logaddexp(table[:, part.owner], masses + part.log_weight)
    _add_point_masses(table, query, line)

    log_values, log_errors, log_movable = np.moveaxis(table, -1, 0)
    # Floats are coarse for a narrow class far from zero, and where two densities nearly touch.
    movable = np.nan_to_num(relative_error(log_values, log_movable, query.priors, query.loss))
    accuracy = attainable(ACCURACY, max(_coarseness(line), movable.max() / 100))
    # The search stopped `depth` below the largest cell that is not its class's commonest action.
    log_unsearched = np.sort(log_values)[..., :-1].max(axis=(1, 2), keepdims=True) - depth
    log_errors = np.logaddexp(np.logaddexp(log_errors, log_movable), log_unsearched)
    return Answer(log_values, log_errors, "masses between thresholds", accuracy)


def regions(query: Query, parts: Sequence[LinePart]) -> tuple[Regions, float]:
    """Each rule's regions, as met by these parts (all integer, or none), and the depth searched."""
    line = query.lines[0]
    integer = parts[0].integer
    low, high = span(parts)
    # Further out every float is an integer and so may have a mass, or squares overflow.
    furthest = 2.0**51 if any(part.integer for part in line.parts) else 1e100 * max(-low, high)
    first_grid = grid(parts, _SUBDIVISIONS)
    first_grid = first_grid[np.abs(first_grid) <= furthest]
    bulk = (low - 1, high + 1) if integer else (low, high)
    scores_a_rule = len(first_grid) * query.action_count
    if scores_a_rule * query.rule_count > _MOST_SCORES:
        raise Declined(f"{query.rule_count:,} sets of thresholds are too many to trace")

    def scores(points: Floats, rules: Ints) -> Floats:
        # Rules share their first grid by broadcasting, and its densities are most of the work.
        if points.strides[0] == 0:
            points = points[:1]
        return _scores(query, line, points if integer else beside_masses(line, points), rules)

    def search_to(depth: float) -> Regions:
        search = ThresholdSearch(scores, query.loss, integer, depth if query.form is None else None)
        step = max(_BATCH_SCORES // scores_a_rule, 1)
        rules = np.arange(query.rule_count)
        batches = np.split(rules, rules[step::step])
        return Regions.joined([search.regions(first_grid, batch, bulk) for batch in batches])

    try:
        return search_to(_DEEP), _DEEP
    except Declined:
        return search_to(_SHALLOW), _SHALLOW


def _add_point_masses(table: Floats, query: Query, line: Line) -> None:
    points = point_masses(line)
    if not len(points):
        return
    rules = np.arange(query.rule_count)
    scores = _scores(query, line, points[None], rules).reshape(-1, query.class_count)
    actions = least_loss(scores, query.loss).reshape(len(rules), len(points))
    for part in line.parts:
        for point in part.point_masses:
            log_mass = part.log_weight + part.log_density(np.array([point]))
            cells = rules, part.owner, actions[:, np.searchsorted(points, point)]
            table[cells] = np.logaddexp(table[cells], log_mass + _OF_A_POINT_MASS)


def _coarseness(line: Line) -> float:
    """The spacing of floats, as a share of the width of the narrowest continuous part."""
    marks = [part.landmarks for part in line.parts if not part.integer and len(part.landmarks) > 1]
    return max((EPS * np.abs(each).max() / np.ptp(each) for each in marks), default=0)


def _scores(query: Query, line: Line, points: Floats, rules: Ints) -> Floats:
    offsets = query.offsets[rules, None]
    if query.form is None:
        return offsets + line.log_density(points.ravel()).reshape(*points.shape, -1)
    return offsets + query.form.along(line.column, points, rules)


def _region_masses(part: LinePart, found: Regions) -> Floats:
    """Logs (regions, 3) of the mass, its error, and the mass within the slack of its ends."""
    cuts, position = np.unique(np.append(found.start, found.end), return_inverse=True)
    start, end = position.reshape(2, -1)
    at_cuts = tails(part, cuts)
    log_masses, log_errors = at_cuts[start].up_to(at_cuts[end])
    finite_starts = np.where(found.slack > 0, found.start, part.landmarks[0])
    near_start = smooth_log_density(part, finite_starts) + log(found.slack)
    near_either_end = np.logaddexp(near_start, np.roll(near_start, -1))
    return np.column_stack([log_masses, log_errors, near_either_end])
