"""What an analytic method is asked, and what it answers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from bayessim.analytic.line.grid import condensed, distinguishes_classes
from bayessim.core import Declined, Gaussians, Line, MassTable, NormalRegression, Population, Scores
from bayessim.numerics.arrays import Bools, Floats
from bayessim.numerics.decision import without_gains


class Inapplicable(Exception):
    """A method is meant for another kind of query, so it has no reason worth reporting."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Query:
    """M rules to score, and the independent blocks of columns that they depend on.

    The score of class k under rule m is offsets[m, k], plus the log density of class k where
    `form` is None (the oracle), or else plus the linear and quadratic terms of `form`.
    """

    gaussians: Gaussians | None
    lines: tuple[Line, ...]
    tables: tuple[MassTable, ...]
    regression: NormalRegression | None  # in place of the three above
    offsets: Floats  # (M, K)
    form: Scores | None
    loss: Floats  # (K, A)
    priors: Floats
    accuracy: float  # a relative error that will do, if above the method's own
    density_cost: int
    line_of: Callable[[int], Line | None]
    patience: float  # how many times a method's usual limit on work to allow

    @classmethod
    def of(
        cls,
        population: Population,
        offsets: Floats,
        form: Scores | None,
        loss: Floats,
        accuracy: float,
        patience: float = 1.0,
    ) -> Self:
        """Leaves out the blocks that cannot change a decision."""
        structure = population.structure
        used = np.ones(len(population.columns), dtype=bool) if form is None else form.used()
        line_columns = structure.others[used[structure.others]].tolist()
        if structure.regression is not None:
            line_columns = []
        gaussians = structure.gaussians
        if gaussians is not None:
            used_here = used[gaussians.columns]
            if form is not None and (gaussians.logged & used_here).any():
                # A polynomial in a log-normal column is no polynomial in the Gaussian behind it.
                line_columns += gaussians.columns[used_here].tolist()
                gaussians = None
            elif (line_columns or structure.tables) and not _matters(gaussians, used, form):
                gaussians = None
        lines = [_line(population, column) for column in line_columns]
        if form is None and len(lines) + (gaussians is not None) > 1:
            lines = [line for line in lines if distinguishes_classes(line)]
        return cls(
            gaussians=gaussians,
            lines=tuple(lines),
            tables=tuple(table for table in structure.tables if used[table.columns].any()),
            regression=structure.regression,
            offsets=offsets,
            form=form,
            loss=without_gains(loss),
            priors=population.priors,
            accuracy=accuracy,
            density_cost=population.density_cost if len(structure.others) else 1,
            line_of=structure.line,
            patience=patience,
        )

    @property
    def rule_count(self) -> int:
        return len(self.offsets)

    @property
    def class_count(self) -> int:
        return self.loss.shape[0]

    @property
    def action_count(self) -> int:
        return self.loss.shape[1]

    def only_gaussians(self) -> Gaussians:
        if self.gaussians is None or self.lines or self.tables:
            raise Inapplicable
        return self.gaussians

    def only_line(self) -> Line:
        if len(self.lines) != 1 or self.gaussians is not None or self.tables:
            raise Inapplicable
        return self.lines[0]

    def lines_of(self, gaussians: Gaussians) -> list[Line] | None:
        """The Gaussian columns one by one, if they are independent."""
        lines = [self.line_of(column) for column in gaussians.columns.tolist()]
        if None in lines:
            return None
        return [condensed(line) for line in lines if line is not None]


@dataclass(frozen=True, eq=False)
class Answer:
    """A confusion table for each of a query's M rules."""

    log_values: Floats  # (M, K, A)
    log_errors: Floats  # (M, K, A) bounds on the absolute errors
    detail: str
    accuracy: float  # the relative error of ECM and TPM past which the method has failed
    slow: bool = False  # about a second a rule, where other methods take milliseconds


type Method = Callable[[Query], Answer]


def _line(population: Population, column: int) -> Line:
    line = population.structure.line(column)
    if line is None and not population.stratified:
        raise Declined("the label depends on the features, which are not all normal or all finite")
    if line is None:
        raise Declined(
            f"{population.columns[column]!r} is neither Gaussian, finite, nor independent of the "
            "other features with a density of its own"
        )
    return condensed(line)


def _matters(gaussians: Gaussians, used: Bools, form: Scores | None) -> bool:
    """Whether a rule uses these columns; for the oracle, whether the classes differ on them."""
    if form is not None:
        return bool(used[gaussians.columns].any())
    components = np.bincount(gaussians.owner)
    if (components != components[0]).any():
        return True
    for parameter in (gaussians.log_weights, gaussians.means, gaussians.covariances):
        by_class = parameter.reshape(len(components), -1)
        if (by_class != by_class[0]).any():
            return True
    return False
