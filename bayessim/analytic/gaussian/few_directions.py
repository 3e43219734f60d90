"""Any Gaussians or mixtures, under any loss, where the rule depends on at most three directions.

Along one direction, the thresholds are traced and the masses between them are normal tails.
Two and three directions add an adaptive quadrature across such lines (`slices`).
"""

from dataclasses import dataclass

import numpy as np

from bayessim.analytic.accuracy import ILL_CONDITIONED, attainable
from bayessim.analytic.gaussian.directions import Projection, project
from bayessim.analytic.gaussian.mixing import mix
from bayessim.analytic.line.regions import Regions
from bayessim.analytic.query import Answer, Query
from bayessim.analytic.tails import Tails
from bayessim.core import Declined, Gaussians
from bayessim.numerics.arrays import TINY, Floats


@dataclass(frozen=True)
class _Tier:
    """The method for one number of directions. Work is components times actions."""

    detail: str
    accuracy: float
    most_work_a_rule: float
    most_work: float  # some seconds


_TIERS = {
    1: _Tier("normal masses between thresholds", ILL_CONDITIONED, 1.1e6, 1.1e6),
    2: _Tier("quadrature in a plane", 1e-8, 1.1e4, 4e4),
    3: _Tier("quadrature in three directions", 1e-6, 64, 200),
}
_MOST_EXCESS_TERMS = 10**8
_REACH = 1e4  # standard deviations


def few_directions(query: Query) -> Answer:
    gaussians = query.only_gaussians()
    form = None if query.form is None else query.form.on(gaussians.columns)
    first = project(gaussians, form, allow_radius=True)
    _check_work(query, first)
    if form is None or form.differ_only_in_constant:
        tables = [_tables(first, query.offsets, gaussians, query)]
        rank = first.rank
    else:
        others = [project(gaussians, form[m : m + 1]) for m in range(1, query.rule_count)]
        projections = [first, *others]
        tables = [
            _tables(projection, query.offsets[m : m + 1], gaussians, query)
            for m, projection in enumerate(projections)
        ]
        rank = max(projection.rank for projection in projections)
    log_values, log_errors = np.concatenate(tables, axis=1)
    accuracy = attainable(_TIERS[rank].accuracy, first.mean_errors.max())
    return Answer(log_values, log_errors, _TIERS[rank].detail, accuracy, slow=rank == 3)


def regions(projection: Projection, offsets: Floats, loss: Floats) -> Regions:
    """Along the one direction of a projection, for each row of offsets."""
    from bayessim.numerics import boundary_search as search  # loads Numba

    means = projection.means[:, 0]
    reach = _REACH * projection.first_deviations
    start, end = (means - reach).min(), (means + reach).max()
    found = []
    for rule, offset in enumerate(offsets):
        terms, weights = projection.losses(offset, loss)
        below_dearest = weights < weights.max(axis=1, keepdims=True)
        if below_dearest.sum() * weights.shape[1] > _MOST_EXCESS_TERMS:
            raise Declined(
                "the costs differ among too many classes and actions to compare them all"
            )
        rows, cuts, actions = search.workspace(weights)
        rows[search.CENTRE] = terms.centre[:, 0]
        rows[search.HEIGHT] = terms.height
        rows[search.LINEAR] = terms.linear[:, 0]
        rows[search.CURVE] = terms.curve[:, 0, 0]
        count = search.find_regions(rows, search.excess_losses(weights), start, end, cuts, actions)
        if not count:
            raise Declined("two actions are too nearly tied to trace their boundary")
        starts, slack = cuts[search.START, :count], cuts[search.SLACK, :count]
        found.append(Regions(np.full(count, rule), starts, actions[:count], slack))
    return Regions.joined(found)


def _check_work(query: Query, projection: Projection) -> None:
    tier = _TIERS[projection.rank]
    components = max(len(projection.means), len(projection.terms.height))
    work = components * query.action_count / query.patience
    if work > tier.most_work_a_rule or query.rule_count * work > tier.most_work:
        raise Declined(f"the {tier.detail} would take too long with this many components or cells")


def _tables(projection: Projection, offsets: Floats, gaussians: Gaussians, query: Query) -> Floats:
    """Log masses and errors (2, M, K, A)."""
    if projection.rank == 1:
        return mix(_along_line(projection, offsets, query.loss), gaussians)
    from bayessim.analytic.gaussian.slices import Goal, masses  # thresholds need none of it

    stakes = np.array([query.priors, query.priors * (query.loss.max(axis=1) + TINY)])
    accuracy = max(query.accuracy, _TIERS[projection.rank].accuracy)
    goal = Goal(accuracy, stakes / stakes.sum(axis=1, keepdims=True))
    tables = []
    for offset in offsets:
        terms, weights = projection.losses(offset, query.loss)
        tables.append(masses(projection, gaussians, terms, weights, goal))
    return np.log(np.stack(tables, axis=1))


def _along_line(projection: Projection, offsets: Floats, loss: Floats) -> Floats:
    """Log masses and errors (2, M, C, A) of each component."""
    found = regions(projection, offsets, loss)
    deviations = projection.first_deviations
    ends = np.array([found.start, found.end])[..., None]
    slack = np.array([found.slack, np.roll(found.slack, -1)])[..., None]
    z = (ends - projection.means[:, 0]) / deviations
    rounding = 2 * (projection.mean_errors + projection.rounding * np.abs(z))
    tails = Tails.normal(z, slack / deviations + rounding)
    by_region = np.stack(tails[0].up_to(tails[1]), axis=1)  # (regions, 2, C)
    return found.by_action(by_region, loss.shape[1]).transpose(2, 0, 3, 1)
