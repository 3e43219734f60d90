"""Discrete features beside others, by the law of total probability.

Each cell of the discrete features shifts the scores of what remains. So the cells are posed as
a stack of rules on the remaining block, and their tables are summed with the cells' masses.
"""

from dataclasses import replace
from functools import reduce

import numpy as np

from bayessim.analytic.accuracy import relative_error
from bayessim.analytic.cells import Cells, score_factors, scored, value_factors
from bayessim.analytic.line.counts import counts_as_tables
from bayessim.analytic.query import Answer, Inapplicable, Method, Query
from bayessim.core import Scores
from bayessim.numerics.arrays import EPS, Floats, log_sum

_MOST_ENTRIES = 2**22  # cells times the size of the confusion table
_LOG_OF_LIGHT = -40.0
_UNSEEN = 1e-13  # a relative error that is lost in the others


def by_cells(query: Query, solve_rest: Method) -> Answer:
    gaussian_blocks = int(query.gaussians is not None)
    if gaussian_blocks + sum(not line.is_integer for line in query.lines) > 1:
        raise Inapplicable
    lines, count_tables, log_left_out = counts_as_tables(query.lines)
    query = replace(query, lines=tuple(lines), tables=(*query.tables, *count_tables))
    remaining_blocks = gaussian_blocks + len(lines)
    if remaining_blocks == 1 and query.tables:
        answer = _sum_over_cells(query, solve_rest)
    elif remaining_blocks == 0 and count_tables:
        answer = solve_rest(query)
    else:
        raise Inapplicable
    return replace(answer, log_errors=np.logaddexp(answer.log_errors, log_left_out[:, None]))


def _sum_over_cells(query: Query, solve_rest: Method) -> Answer:
    form = query.form
    most_cells = _MOST_ENTRIES // query.loss.size
    if form is None or form.separable:
        parts = [scored(table, form) for table in query.tables]
        cells = reduce(Cells.product, score_factors(parts, most_cells)).merged()
    else:
        width = form.origin.shape[1]
        cells = reduce(Cells.product, value_factors(query.tables, width, most_cells // width))
    # Most cells of several counts lie far out in two tails at once, and matter only to rare errors.
    is_light = cells.log_mass.max(axis=1) < _LOG_OF_LIGHT
    if is_light.mean() > 1 / 2:
        answer = _weighted_answers(query, cells[~is_light], solve_rest)
        log_left_out = log_sum(cells.log_mass[is_light], axis=0)[:, None]
        log_added = np.broadcast_to(log_left_out, answer.log_values.shape)
        if relative_error(answer.log_values, log_added, query.priors, query.loss).max() < _UNSEEN:
            return replace(answer, log_errors=np.logaddexp(answer.log_errors, log_added))
    return _weighted_answers(query, cells, solve_rest)


def _weighted_answers(query: Query, cells: Cells, solve_rest: Method) -> Answer:
    form, offsets = query.form, cells.keys
    if form is not None and not form.separable:
        offsets, form = _given_each_cell(query, form, cells)
    answer = solve_rest(replace(query, tables=(), offsets=query.offsets + offsets, form=form))
    log_mass = cells.log_mass[..., None]
    log_values = log_sum(answer.log_values + log_mass, axis=0, keepdims=True)
    log_errors = log_sum(answer.log_errors + log_mass, axis=0, keepdims=True)
    rounding = EPS * (len(cells) + 100 * len(query.tables))
    return replace(
        answer,
        log_values=log_values,
        log_errors=np.logaddexp(log_errors, log_values + np.log(rounding)),
        detail=f"{answer.detail}, in each discrete cell",
    )


def _given_each_cell(query: Query, form: Scores, cells: Cells) -> tuple[Floats, Scores]:
    """The constant and the form that remain in each cell, when columns interact."""
    discrete = np.concatenate([table.columns for table in query.tables])
    values = cells.keys[:, discrete]
    shifts = values - form.origin[0, discrete]
    linear = form.linear + 2 * np.einsum("mf,kfd->mkd", shifts, form.matrices[0][:, discrete])
    return form.on(discrete).varying(values), replace(form, linear=linear)
