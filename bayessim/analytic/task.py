"""What a method is asked, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bayessim.analytic.line.grid import condensed, distinguishes_classes
from bayessim.core import Declined, Gaussians, Line, MassTable, Population, Scores
from bayessim.numerics.arrays import Bools, Floats


class Inapplicable(Exception):
    """A method is meant for another kind of task, so it has no reason worth reporting."""


@dataclass(frozen=True, eq=False)
class Task:
    """M rules to score on the independent blocks of columns that they depend on.

    The score of class k under rule m is offsets[m, k], plus the log density of class k where
    `form` is None (the oracle), or else plus the linear and quadratic terms of `form`.
    """

    gaussians: Gaussians | None
    lines: tuple[Line, ...]
    tables: tuple[MassTable, ...]
    offsets: Floats  # (M, K)
    form: Scores | None
    loss: Floats  # (K, A)
    priors: Floats
    accuracy: float  # a relative error that will do, if above the method's own
    density_cost: int
    line_of: Callable[[int], Line | None]
    patience: float = 1.0  # how many times a method's usual limit on work to allow

    @classmethod
    def of(
        cls,
        population: Population,
        offsets: Floats,
        form: Scores | None,
        loss: Floats,
        accuracy: float,
    ) -> Self:
        structure = population.structure
        task = cls(
            structure.gaussians,
            (),
            structure.tables,
            offsets,
            form,
            loss,
            population.priors,
            accuracy,
            population.density_cost if len(structure.others) else 1,
            structure.line,
        )
        used = np.ones(len(population.columns), dtype=bool) if form is None else form.used()
        columns = structure.others[used[structure.others]].tolist()
        if (gaussians := structure.gaussians) is not None:
            if form is not None and (gaussians.logged & used[gaussians.columns]).any():
                columns += gaussians.columns[used[gaussians.columns]].tolist()
                task = replace(task, gaussians=None)
            elif (columns or task.tables) and not _matters(gaussians, used, form):
                task = replace(task, gaussians=None)
        if not columns and not task.tables:
            return task
        lines = [_line(population, column) for column in columns]
        if form is None and len(lines) + (task.gaussians is not None) > 1:
            lines = [line for line in lines if distinguishes_classes(line)]
        tables = tuple(table for table in task.tables if used[table.columns].any())
        return replace(task, lines=tuple(lines), tables=tables)

    def only_gaussians(self) -> Gaussians:
        if self.gaussians is None or self.lines or self.tables:
            raise Inapplicable
        return self.gaussians


@dataclass(frozen=True, eq=False)
class Answer:
    """A confusion table for each of a task's M rules."""

    log_values: Floats  # (M, K, A)
    log_errors: Floats  # (M, K, A) bounds on the absolute errors
    detail: str
    accuracy: float  # the relative error of ECM and TPM past which the method has failed
    slow: bool = False  # about a second a rule, where other methods take milliseconds


def _line(population: Population, column: int) -> Line:
    if (line := population.structure.line(column)) is None:
        name = population.columns[column]
        raise Declined(
            f"{name!r} is neither Gaussian, finite, nor independent of the other features "
            "with a density of its own"
        )
    return condensed(line)


def _matters(gaussians: Gaussians, used: Bools, form: Scores | None) -> bool:
    if form is not None:
        return bool(used[gaussians.columns].any())
    counts = np.bincount(gaussians.owner)
    if (counts != counts[0]).any():
        return True
    parameters = (gaussians.log_weights, gaussians.means, gaussians.covariances)
    by_class = (values.reshape(len(counts), -1) for values in parameters)
    return any((values != values[0]).any() for values in by_class)
