"""Discrete features beside others: each cell shifts the scores of what remains."""

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

import numpy as np

from bayessim.analytic.cells import Cells, score_factors, scored, value_factors
from bayessim.analytic.line.counts import counts_as_tables
from bayessim.analytic.task import Answer, Inapplicable, Task
from bayessim.core import Scores
from bayessim.numerics.arrays import EPS, log_sum

_MOST_ENTRIES = 2**22  # cells times the size of the confusion table


def by_cells(task: Task, solve: Callable[[Task], Answer]) -> Answer:
    continuous = sum(not all(part.integer for part in line.parts) for line in task.lines)
    if continuous + (task.gaussians is not None) > 1:
        raise Inapplicable
    lines, counts, lost = counts_as_tables(task.lines)
    task = replace(task, lines=tuple(lines), tables=(*task.tables, *counts))
    blocks = len(lines) + (task.gaussians is not None)
    if blocks > 1 or not (task.tables if blocks else counts):
        raise Inapplicable
    answer = _each_cell(task, solve) if blocks else solve(task)
    return replace(answer, log_errors=np.logaddexp(answer.log_errors, lost[:, None]))


def _each_cell(task: Task, solve: Callable[[Task], Answer]) -> Answer:
    form, most = task.form, _MOST_ENTRIES // task.loss.size
    if form is None or form.separable:
        parts = [scored(table, form) for table in task.tables]
        cells = reduce(Cells.plus, score_factors(parts, most)).merged()
        offsets = cells.keys
    else:
        width = form.origin.shape[1]
        cells = reduce(Cells.plus, value_factors(task.tables, width, most // width))
        offsets, form = _given(task, form, cells)
    answer = solve(replace(task, tables=(), offsets=task.offsets + offsets, form=form))
    both = np.array([answer.log_values, answer.log_errors]) + cells.log_mass[..., None]
    values, errors = log_sum(both, axis=1, keepdims=True)
    errors = np.logaddexp(errors, values + np.log(EPS * (len(cells) + 100 * len(task.tables))))
    detail = f"{answer.detail}, in each discrete cell"
    return replace(answer, log_values=values, log_errors=errors, detail=detail)


def _given(task: Task, form: Scores, cells: Cells) -> tuple[np.ndarray, Scores]:
    """The constant and the form that remain in each cell, when columns interact."""
    fixed = np.concatenate([table.columns for table in task.tables])
    shift = cells.keys[:, fixed] - form.origin[0, fixed]
    linear = form.linear + 2 * np.einsum("mf,kfd->mkd", shift, form.matrices[0][:, fixed])
    return form.on(fixed).varying(cells.keys[:, fixed]), replace(form, linear=linear)
