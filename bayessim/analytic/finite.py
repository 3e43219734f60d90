"""Features with finitely many joint values: decide each cell, and add up the masses."""

from collections.abc import Callable, Sequence

import numpy as np

from bayessim.analytic.cells import BATCH, Cells, batches, score_factors, scored, value_factors
from bayessim.analytic.query import Answer, Inapplicable, Query
from bayessim.core import Declined, Population, Rule
from bayessim.numerics.arrays import EPS, HUGE, UNDERFLOW, Floats, Ints, log
from bayessim.numerics.decision import least_loss
from bayessim.numerics.log_sums import log_sum_by

ACCURACY = 1e-9
_MOST_CELLS = 2**25
# A rule known only through `decide` may be slow, and a simulation asks it about this many rows.
_MOST_ASKED = 2**17


def finite(query: Query) -> Answer:
    if query.gaussians or query.lines or query.regression or query.rule_count > 1:
        raise Inapplicable
    form = query.form

    def decide(scores: Floats) -> Ints:
        return least_loss(scores + query.offsets[0], query.loss)

    if not query.tables:
        return _tally([Cells.certain(query.class_count)], decide, query.action_count)
    if form is None or form.separable:
        factors = score_factors([scored(table, form) for table in query.tables], _MOST_CELLS)
        return _tally(factors, decide, query.action_count)
    factors = value_factors(query.tables, form.origin.shape[1], _MOST_CELLS)
    return _tally(factors, lambda rows: decide(form.varying(rows)), query.action_count)


def ask_every_cell(population: Population, rule: Rule) -> Answer:
    """For any rule at all, on a population whose columns are all in tables."""
    structure = population.structure
    if structure.gaussians is not None or len(structure.others):
        if population.missing is not None:
            raise Declined("with missing values, only the oracle has a formula")
        raise Declined("the rule is neither linear nor quadratic")
    factors = value_factors(structure.tables, len(population.columns), _MOST_ASKED)
    return _tally(factors, rule.decide, rule.loss.shape[1])


def _tally(factors: Sequence[Cells], decide: Callable[[Floats], Ints], actions: int) -> Answer:
    sums = [_log_mass_by_action(cells, decide(cells.keys), actions) for cells in batches(factors)]
    log_values = np.logaddexp.reduce(sums).T[None]
    # Roundings in a row: within a batch, across batches, and in the logs of the masses.
    roundings = sum(min(len(cells), BATCH) for cells in factors) + len(sums) + 8
    relative = EPS * (roundings + 8 * np.minimum(np.abs(log_values), HUGE))
    return Answer(log_values, log_values + log(relative), "sum over every cell", ACCURACY)


def _log_mass_by_action(cells: Cells, chosen: Ints, actions: int) -> Floats:
    """Shape (A, K). Plain sums are several times faster than sums in logs, where they will do."""
    masses = np.exp(cells.log_mass.T, order="C")
    if ((masses < UNDERFLOW) & (-np.inf < cells.log_mass.T)).any():
        return log_sum_by(cells.log_mass, chosen, actions)
    return log([np.bincount(chosen, of_class, actions) for of_class in masses]).T
