"""The joint density of a time and the flags that say what ended it.

The time is the least (or the greatest) of several competitors: failure, drop-out, the end of the
study. The likelihood is that of competing risks: the winner's density at the time, multiplied by
each other competitor's chance of lying beyond it. A competitor that is not random, such as the end
of the study, is a point mass. A flag is any elementwise function of comparisons among competitors.
"""

import operator
from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

import numpy as np
import pymc as pm
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph.basic import equal_computations

from bayessim.models.density.inversion import Factor, Features, by_pymc, solutions
from bayessim.models.density.point_masses import HiddenMass, is_known, point_masses_of
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Variable, operands, scalar_op
from bayessim.models.graph.variables import is_integer, nodes_above, size_of

_COMPARISONS = {
    ps.LT: operator.lt,
    ps.LE: operator.le,
    ps.GT: operator.gt,
    ps.GE: operator.ge,
    ps.EQ: operator.eq,
    ps.NEQ: operator.ne,
}


class _Contest(NamedTuple):
    """The minimum or the maximum of two values."""

    is_minimum: bool
    pair: tuple[Variable, Variable]


class _Chances(NamedTuple):
    log_density: Variable  # at the observed time
    log_beyond: Variable  # the log chance that it loses to the observed time
    carriers: list[Variable]  # none if it is known


def censored_factor(
    time: Variable, values: Mapping[Variable, Variable]
) -> tuple[Factor, list[Variable]] | None:
    """The factor of a time and its flags, and those flags. `values` stand in for the features.

    None if the feature is no such time, or is a single censored draw with no flag.
    """
    contest = _contest(time)
    if contest is None or is_integer(time):
        return None
    others = values.keys() - {time}
    by_part = _competitors_by_part(time, contest.is_minimum, others)
    competitors = by_part[time]
    hidden = [each for each in competitors if not is_known(each, others)]
    outcomes = _outcomes(by_part, values, contest.is_minimum)
    flags = [each for each in values if each is not time and _is_flag(each, time, outcomes, values)]
    limits = [each for each in competitors if each not in hidden]
    is_plain_censoring = len(hidden) == 1 and not flags  # PyMC has that density itself
    if not hidden or len(limits) > 1 or is_plain_censoring:
        return None

    chances = {}
    for competitor in competitors:
        own = _chances_of(competitor, values[time], contest.is_minimum, others)
        if own is None:
            return None
        chances[competitor] = own
    carriers = [draw for each in chances.values() for draw in each.carriers]
    if len(set(carriers)) < len(carriers):
        return None

    log_wins = {}
    for winner, own in chances.items():
        rivals = [rival for competitor, rival in chances.items() if competitor is not winner]
        log_win = own.log_density + sum(rival.log_beyond for rival in rivals)
        settled = {test: np.full(test.type.shape, outcomes[test][winner]) for test in outcomes}
        for flag, expected in zip(flags, fold(flags, settled), strict=True):
            log_win = pt.switch(pt.eq(values[flag], expected), log_win, -np.inf)
        log_wins[winner] = log_win

    log_density = reduce(pt.logaddexp, [log_wins[each] for each in hidden])
    masses = pt.constant(sum(map(size_of, flags)))
    if limits:
        (limit,) = limits
        at_limit = pt.eq(values[time], limit)
        log_density = pt.switch(at_limit, log_wins[limit], log_density)
        masses = masses + at_limit.sum()
    return Factor(log_density, masses, carriers), flags


def _contest(variable: Variable) -> _Contest | None:
    scalar = scalar_op(variable)
    if isinstance(scalar, ps.Minimum | ps.Maximum):
        first, second = operands(variable)
        return _Contest(isinstance(scalar, ps.Minimum), (first, second))
    if isinstance(scalar, ps.Clip):  # pm.Censored puts the value itself for an absent bound
        value, lower, upper = operands(variable)
        if value is lower or value is upper:
            return _Contest(value is lower, (value, upper if value is lower else lower))
    if isinstance(scalar, ps.Switch):
        condition, if_true, if_false = operands(variable)
        test = scalar_op(condition)
        if isinstance(test, ps.LT | ps.LE | ps.GT | ps.GE):
            left, right = operands(condition)
            if _same(left, if_true) and _same(right, if_false):
                return _Contest(isinstance(test, ps.LT | ps.LE), (if_true, if_false))
            if _same(left, if_false) and _same(right, if_true):
                return _Contest(isinstance(test, ps.GT | ps.GE), (if_true, if_false))
    return None


def _same(first: Variable, second: Variable) -> bool:
    return first is second or bool(equal_computations([first], [second], strict_dtype=False))


def _competitors_by_part(
    variable: Variable, is_minimum: bool, features: Features
) -> dict[Variable, list[Variable]]:
    """The competitors under each part of a nest such as min(a, min(b, c))."""
    contest = None if is_known(variable, features) else _contest(variable)
    if contest is None or contest.is_minimum != is_minimum:
        return {variable: [variable]}
    first, second = contest.pair
    by_part = _competitors_by_part(first, is_minimum, features)
    by_part |= _competitors_by_part(second, is_minimum, features)
    return by_part | {variable: by_part[first] + by_part[second]}


def _outcomes(
    by_part: Mapping[Variable, list[Variable]], features: Features, is_minimum: bool
) -> dict[Variable, dict[Variable, bool]]:
    """Each comparison that the winner settles, with its result for each winner."""
    competitors = max(by_part.values(), key=len)
    outcomes = {}
    for node in nodes_above(features):
        test = node.outputs[0]
        compare = _COMPARISONS.get(type(scalar_op(test)))
        if compare is None:
            continue
        left, right = (_competitors_under(operand, by_part) for operand in operands(test))
        if left and right and {*left, *right} == set(competitors):
            # Only the order matters: an operand that holds the winner is the more extreme one.
            rank = {True: 0, False: 1} if is_minimum else {True: 1, False: 0}
            outcomes[test] = {
                winner: compare(rank[winner in left], rank[winner in right])
                for winner in competitors
            }
    return outcomes


def _competitors_under(
    variable: Variable, by_part: Mapping[Variable, list[Variable]]
) -> list[Variable]:
    """No competitors, unless the variable spells out one of the parts."""
    return next((competitors for part, competitors in by_part.items() if _same(part, variable)), [])


def _is_flag(output: Variable, time: Variable, tests: Features, features: Features) -> bool:
    """Whether the output follows, element by element, from the tests and the other features."""
    others = set(features) - {output}
    if output.type.shape != time.type.shape or is_known(output, others):
        return False
    is_elementwise = all(
        scalar_op(node.outputs[0]) is not None for node in nodes_above([output], {*tests, *others})
    )
    return is_elementwise and is_known(output, {*tests, *others})


def _chances_of(
    competitor: Variable, time: Variable, is_minimum: bool, features: Features
) -> _Chances | None:
    """None unless the competitor is known, or has a density of its own in each element."""
    if is_known(competitor, features):
        is_beyond = competitor > time if is_minimum else competitor < time
        return _Chances(pt.constant(0.0), pt.switch(is_beyond, 0.0, -np.inf), [])
    if is_integer(competitor) or competitor.type.shape != time.type.shape:
        return None
    for carriers, parents in solutions(competitor, features):
        try:
            if point_masses_of(competitor, parents):
                continue
        except HiddenMass:
            continue
        log_density = by_pymc(pm.logp, competitor, time, parents)
        log_beyond = by_pymc(pm.logccdf if is_minimum else pm.logcdf, competitor, time, parents)
        if log_density is not None and log_beyond is not None and log_density.ndim == time.ndim:
            return _Chances(log_density, log_beyond, carriers)
    return None
