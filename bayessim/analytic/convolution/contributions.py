"""What each independent block of columns contributes to T = score_1 - score_0."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import lru_cache, partial

import numpy as np

from bayessim.analytic.cells import Cells, scored
from bayessim.analytic.convolution.terms import ORDER, QuadraticTerm, TabulatedTerm, Term
from bayessim.analytic.gaussian.two_classes import ScoreDifference, score_difference
from bayessim.analytic.line.grid import continuous_log_densities
from bayessim.analytic.line.nodes import gauss_nodes, mass_table, shared_panels
from bayessim.analytic.query import Query
from bayessim.core import Declined, Line, Scores
from bayessim.numerics.arrays import Floats, log_sum
from bayessim.numerics.decision import TIE

_PANEL_TOLERANCE = 1e-13  # fine enough to pin down the kink at which T becomes constant
_LEAST_LOG_MASS = -25.0  # lighter panels look flat only because they are short


@dataclass(frozen=True, eq=False)
class Contribution:
    terms: list[Term]  # its distribution under each class
    point_masses: Cells  # keyed by the two scores, whose difference is finite
    infinite: Floats  # (2, 2): under each class, the mass of T = -inf and of T = inf
    lost_mass: Floats  # (2,) to rounding, or where quadrature did not find it, as at a pole
    count: int = 1  # how many features contribute exactly this


def contributions(query: Query) -> list[Contribution]:
    form, gaussians = query.form, query.gaussians
    found = [_of_cells(scored(table, form)) for table in query.tables]
    lines = list(query.lines)
    if gaussians is not None and gaussians.is_mixture:
        separate = query.lines_of(gaussians)
        if separate is None:
            raise Declined("the features of a Gaussian mixture are not independent")
        lines += separate
    elif gaussians is not None:
        found.append(_of_gaussians(score_difference(gaussians, form, np.zeros((1, 2)))))
    alike = defaultdict(list)
    for line in lines:
        alike[_signature(line, form)].append(line)
    for group in alike.values():
        one = _of_line_for_oracle(group[0]) if form is None else _of_line(group[0], form)
        found.append(replace(one, count=len(group)))
    return found


def differences(scores: Floats) -> Floats:
    """T, from the scores (..., 2)."""
    return scores[..., 1] - scores[..., 0]


def _signature(line: Line, form: Scores | None) -> bytes:
    """Equal for columns that have the same densities, and the same terms in the rule."""
    points = np.concatenate([np.append(part.landmarks, part.point_masses) for part in line.parts])
    log_densities = line.log_density(points)
    values = [points, log_densities.ravel()]
    if form is not None:
        values.append(_differences_at(line, form, points, log_densities))
    return np.concatenate(values).tobytes()


def _differences_at(
    line: Line, form: Scores | None, points: Floats, log_densities: Floats
) -> Floats:
    if form is None:
        return differences(log_densities)
    return differences(form.along(line.column, points[None], np.zeros(1, dtype=int))[0])


def _of_gaussians(difference: ScoreDifference) -> Contribution:
    return Contribution(
        terms=[QuadraticTerm.of(difference, k) for k in range(2)],
        point_masses=Cells(np.empty((0, 2)), np.empty((0, 2))),
        infinite=np.zeros((2, 2)),
        lost_mass=np.full(2, 10 * difference.rounding),
    )


def _of_cells(cells: Cells) -> Contribution:
    values = differences(cells.keys)
    finite = np.isfinite(values)
    point_masses = Cells(cells.log_mass[finite], _as_scores(values[finite]))
    if (point_masses.log_mass > -np.inf).any():
        point_masses = point_masses.merged()
    else:
        point_masses = point_masses[:0]
    return Contribution(
        terms=[TabulatedTerm(_under_class(point_masses, k)) for k in range(2)],
        point_masses=point_masses,
        infinite=np.exp(cells.log_mass.T) @ (values[:, None] == [-np.inf, np.inf]),
        lost_mass=np.zeros(2),
    )


def _of_line(line: Line, form: Scores | None) -> Contribution:
    cells = scored(mass_table(line), form)
    intervals = shared_panels(line, _PANEL_TOLERANCE)
    if not intervals.size:
        return _of_cells(cells)

    def evaluate(panels: Floats) -> tuple[Floats, Floats]:
        """T (p, ORDER) and the log masses (p, ORDER, 2) at the Gauss nodes of panels (2, p)."""
        points, log_weights = gauss_nodes(panels, ORDER)
        log_densities = continuous_log_densities(line, points)
        values = _differences_at(line, form, points, log_densities)
        return values, log_densities + log_weights[..., None]

    def nodes_in(k: int, panels: Floats) -> Floats:
        return _finite_nodes(k, *evaluate(panels))

    values, log_mass = evaluate(intervals)
    total_mass = np.exp(log_mass).sum(axis=(0, 1)) + np.exp(cells.log_mass).sum(axis=0)
    # Where T is infinite, or constant over an interval, it has a point mass.
    flat = (np.ptp(values, axis=1) < TIE) & (log_mass.max(axis=(1, 2)) > _LEAST_LOG_MASS)
    infinite = np.isinf(values)
    places = np.concatenate([np.median(values[flat], axis=1), values[infinite]])
    masses = np.vstack([cells.log_mass, log_sum(log_mass[flat], axis=1), log_mass[infinite]])
    discrete = _of_cells(Cells(masses, np.vstack([cells.keys, _as_scores(places)])))
    terms: list[Term] = [
        TabulatedTerm(
            point_masses=_under_class(discrete.point_masses, k),
            intervals=intervals[:, ~flat],
            nodes=_finite_nodes(k, values[~flat], log_mass[~flat]),
            nodes_in=partial(nodes_in, k),
        )
        for k in range(2)
    ]
    return replace(discrete, terms=terms, lost_mass=np.abs(total_mass - 1))


@lru_cache(maxsize=32)  # the Bayes rules along a curve differ only in their thresholds
def _of_line_for_oracle(line: Line) -> Contribution:
    return _of_line(line, None)


def _as_scores(values: Floats) -> Floats:
    """Two scores (n, 2) that differ by these values."""
    return np.column_stack([np.zeros_like(values), values])


def _under_class(cells: Cells, k: int) -> Floats:
    return np.array([differences(cells.keys), cells.log_mass[:, k]])


def _finite_nodes(k: int, values: Floats, log_mass: Floats) -> Floats:
    """Values and log masses under class k, with no mass where the value is infinite."""
    finite = np.isfinite(values)
    return np.array([np.where(finite, values, 0), np.where(finite, log_mass[..., k], -np.inf)])
