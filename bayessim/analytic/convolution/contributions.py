"""Each independent block's share of T = score_1 - score_0."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayessim.analytic.cells import Cells, scored
from bayessim.analytic.convolution.terms import ORDER, Points, QuadraticForm, Term
from bayessim.analytic.gaussian.two_classes import Forms, forms_of
from bayessim.analytic.line.grid import condensed, spread_densities
from bayessim.analytic.line.nodes import gauss_nodes, point_masses, shared_panels
from bayessim.analytic.task import Task
from bayessim.core import Declined, Gaussians, Line, Scores
from bayessim.numerics.arrays import Floats, log_sum
from bayessim.numerics.decision import TIE

_PANEL_TOLERANCE = 1e-13  # fine enough to pin down the kink at which an atom of T begins
_LEAST_ATOM = -25.0  # in logs; lighter panels look flat only because they are short


@dataclass(frozen=True, eq=False)
class Share:
    terms: tuple[Term, Term]  # under each class
    atoms: Cells  # with the keys (0, T), all finite
    infinite: Floats  # (2, 2): under each class, the mass of T = -inf and of T = inf
    missing: Floats  # (2,) mass lost to rounding, or that quadrature did not find, as at a pole
    count: int = 1  # how many features have this same share


def shares(task: Task) -> list[Share]:
    lines, found = list(task.lines), [_of_cells(scored(t, task.form)) for t in task.tables]
    if (gaussians := task.gaussians) is not None:
        if gaussians.is_mixture:
            lines += _as_lines(task, gaussians)
        else:
            found.append(_of_forms(forms_of(gaussians, task.form, np.zeros((1, 2)))))
    alike: dict[bytes, list[Line]] = {}
    for line in lines:
        alike.setdefault(_signature(line, task.form), []).append(line)
    return found + [replace(_of_line(s[0], task.form), count=len(s)) for s in alike.values()]


def _as_lines(task: Task, gaussians: Gaussians) -> list[Line]:
    lines = [task.line_of(column) for column in gaussians.columns.tolist()]
    if None in lines:
        raise Declined("the features of a Gaussian mixture are not independent")
    return [condensed(line) for line in lines if line is not None]


def _signature(line: Line, form: Scores | None) -> bytes:
    points = np.concatenate([marks for p in line.parts for marks in (p.landmarks, p.atoms)])
    difference = 0 * points if form is None else _difference(line, form, points, points)
    return np.concatenate([points, line.log_density(points).ravel(), difference]).tobytes()


def _difference(line: Line, form: Scores | None, points: Floats, log_densities: Floats) -> Floats:
    scores = log_densities
    if form is not None:
        scores = form.along(line.column, points[None], np.zeros(1, dtype=int))[0]
    return scores[..., 1] - scores[..., 0]


def _of_forms(forms: Forms) -> Share:
    def term(k: int) -> QuadraticForm:
        beta, constant = forms.beta[0, k], np.broadcast_to(forms.constant, (1, 2))[0, k]
        lam, gamma = (
            np.broadcast_to(0.0 if v is None else v, forms.beta.shape)[0, k]
            for v in (forms.lam, forms.gamma)
        )
        return QuadraticForm(lam, beta, gamma, constant)

    no_atoms, rounding = Cells(*np.empty((2, 0, 2))), np.full(2, 10 * forms.rounding)
    return Share((term(0), term(1)), no_atoms, np.zeros((2, 2)), rounding)


def _of_cells(cells: Cells) -> Share:
    difference = cells.keys[:, 1] - cells.keys[:, 0]
    finite = np.isfinite(difference)
    atoms = Cells(cells.log_mass[finite], np.outer(difference[finite], [0, 1]))
    atoms = atoms.merged() if (atoms.log_mass > -np.inf).any() else atoms[:0]
    values = atoms.keys[:, 1] - atoms.keys[:, 0]
    first, second = (
        Points(np.array([values, log_mass]), np.empty((2, 0)), np.empty((2, 0, ORDER)), None)
        for log_mass in atoms.log_mass.T
    )
    infinite = np.exp(cells.log_mass.T) @ (difference[:, None] == [-np.inf, np.inf])
    return Share((first, second), atoms, infinite, np.zeros(2))


def _of_line(line: Line, form: Scores | None) -> Share:
    cells, intervals = scored(point_masses(line), form), shared_panels(line, _PANEL_TOLERANCE)
    if not intervals.size:
        return _of_cells(cells)

    def evaluate(points: Floats, log_weights: Floats) -> tuple[Floats, Floats]:
        logs = spread_densities(line, points)
        return _difference(line, form, points, logs), logs + log_weights[..., None]

    values, log_mass = evaluate(*gauss_nodes(intervals, ORDER))
    missing = np.abs(np.exp(log_mass).sum(axis=(0, 1)) + np.exp(cells.log_mass).sum(axis=0) - 1)
    # Where T is infinite, or constant over an interval, it has an atom.
    flat = (np.ptp(values, axis=1) < TIE) & (log_mass.max(axis=(1, 2)) > _LEAST_ATOM)
    infinite = np.isinf(values)
    at = np.concatenate([np.median(values[flat], axis=1), values[infinite]])
    masses = np.vstack([cells.log_mass, log_sum(log_mass[flat], axis=1), log_mass[infinite]])
    share = _of_cells(
        Cells(masses, np.vstack([cells.keys, np.column_stack([np.zeros_like(at), at])]))
    )
    first, second = (
        replace(
            term,  # type: ignore[type-var]
            intervals=intervals[:, ~flat],
            nodes=_finite(k, values[~flat], log_mass[~flat]),
            at=partial(_nodes, evaluate, k),
        )
        for k, term in enumerate(share.terms)
    )
    return replace(share, terms=(first, second), missing=missing)


def _nodes(evaluate: Callable[..., tuple[Floats, Floats]], k: int, *points: Floats) -> Floats:
    return _finite(k, *evaluate(*points))


def _finite(k: int, values: Floats, log_mass: Floats) -> Floats:
    finite = np.isfinite(values)
    return np.array([np.where(finite, values, 0), np.where(finite, log_mass[..., k], -np.inf)])
