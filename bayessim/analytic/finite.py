"""Finitely many cells: decide each one and add up the masses."""

from collections.abc import Callable, Sequence

import numpy as np

from bayessim.analytic.cells import Cells, batches, score_factors, scored, value_factors
from bayessim.analytic.task import Answer, Inapplicable, Task
from bayessim.core import Declined, Population, Rule
from bayessim.numerics.arrays import EPS, Floats, Ints, log
from bayessim.numerics.decision import least_loss
from bayessim.numerics.log_sums import log_sum_by

ACCURACY = 1e-9
_MOST_CELLS = 2**25
# A rule known only through `decide` may be slow, and a simulation asks it about this many rows.
_MOST_ASKED = 2**17
_UNDERFLOW = 1e-280


def finite(task: Task) -> Answer:
    if task.gaussians is not None or task.lines or len(task.offsets) > 1:
        raise Inapplicable
    form, offsets = task.form, task.offsets[0]
    if form is None or form.separable or not task.tables:
        certain = Cells(*np.zeros((2, 1, len(offsets))))
        parts = [scored(table, form) for table in task.tables] or [certain]
        factors = score_factors(parts, _MOST_CELLS)
        return _tally(factors, lambda keys: least_loss(keys + offsets, task.loss), task.loss)
    factors = value_factors(task.tables, form.origin.shape[1], _MOST_CELLS)
    return _tally(factors, lambda x: least_loss(form.varying(x) + offsets, task.loss), task.loss)


def ask_every_cell(population: Population, rule: Rule) -> Answer:
    """For any rule at all, on a population whose columns are all in tables."""
    structure = population.structure
    if structure.gaussians is not None or len(structure.others):
        raise Declined("the rule is neither linear nor quadratic")
    factors = value_factors(structure.tables, len(population.columns), _MOST_ASKED)
    return _tally(factors, rule.decide, rule.loss)


def _tally(factors: Sequence[Cells], decide: Callable[[Floats], Ints], loss: Floats) -> Answer:
    sums = [_sum_by_action(cells, decide(cells.keys), loss.shape[1]) for cells in batches(factors)]
    log_values = np.logaddexp.reduce(sums).T[None]
    # Roundings in a row: within a batch, across batches, and in the logs of the masses.
    steps = sum(min(len(cells), 2**14) for cells in factors) + len(sums) + 8
    relative = EPS * (steps + 8 * np.minimum(np.abs(log_values), 1e300))
    return Answer(log_values, log_values + log(relative), "sum over every cell", ACCURACY)


def _sum_by_action(cells: Cells, actions: Ints, count: int) -> Floats:
    masses = np.exp(cells.log_mass.T, order="C")
    if ((masses < _UNDERFLOW) & (-np.inf < cells.log_mass.T)).any():
        return log_sum_by(cells.log_mass, actions, count)
    return log([np.bincount(actions, row, count) for row in masses]).T
