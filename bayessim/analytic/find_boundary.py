"""Read the Bayes rule's boundary from the structure of a population."""

import math

import numpy as np

from bayessim.analytic.boundaries import Discriminants, Thresholds
from bayessim.analytic.gaussian import few_directions
from bayessim.analytic.gaussian.directions import view
from bayessim.analytic.gaussian.whitening import whitener
from bayessim.analytic.line import one_feature
from bayessim.analytic.line.grid import by_kind
from bayessim.analytic.line.nodes import point_masses
from bayessim.analytic.methods import task_for
from bayessim.analytic.score_intervals import bands
from bayessim.analytic.task import Task
from bayessim.core import Declined, Gaussians, MassTable, Population, Problem
from bayessim.numerics.arrays import EPS, Floats, Ints
from bayessim.numerics.decision import least_loss


def boundary(problem: Problem | Population) -> Thresholds | Discriminants:
    """The Bayes rule in a form that can be read; `Declined` where it has none.

    One feature gives `Thresholds`. Gaussian and binary features give `Discriminants`, with
    g_k(x) = log p_k f_k(x) - log p_0 f_0(x) as linear or quadratic coefficients.

    >>> import bayessim as bs, pymc as pm
    >>> classes = {"healthy": pm.Normal.dist(1, 1), "sick": pm.Normal.dist(3, 1)}
    >>> bs.boundary(bs.from_distributions(classes, priors=[0.3, 0.7]))
    healthy below 1.576351, sick above
    """
    problem = problem if isinstance(problem, Problem) else Problem(problem)
    try:
        with np.errstate(all="ignore"):
            return _boundary(problem)
    except Declined as reason:
        raise Declined(
            f"The Bayes rule cannot be written as thresholds or coefficients, because {reason}. "
            "problem.oracle.predict(X) still gives its decisions."
        ) from None


def _boundary(problem: Problem) -> Thresholds | Discriminants:
    task = task_for(problem.population, problem.oracle)
    blocks = [b.columns for b in (task.gaussians, *task.tables) if b is not None]
    columns = [*(line.column for line in task.lines), *(c for block in blocks for c in block)]
    if len(columns) == 1:
        return _thresholds(problem, task, columns[0])
    return _discriminants(problem, task)


def _thresholds(problem: Problem, task: Task, column: int) -> Thresholds:
    exceptions = {}
    if task.gaussians is not None:
        cuts, actions = _on_gaussians(task, task.gaussians)
    elif task.tables:
        values, chosen = _decided(task, task.tables[0])
        changes = np.flatnonzero(np.diff(chosen))
        cuts, actions = (values[changes] + values[changes + 1]) / 2, chosen[[0, *changes + 1]]
    else:
        parts = by_kind(task.lines[0])[0]
        found = one_feature.regions(task, parts)[0]
        cuts, actions = (
            np.where(np.abs(found.start) > found.slack, found.start, 0)[1:],
            found.action,
        )
        if not parts[0].integer:
            values, chosen = _decided(task, point_masses(task.lines[0]))
            sides = (actions[np.searchsorted(cuts, values, side)] for side in ("left", "right"))
            odd = (chosen != next(sides)) | (chosen != next(sides))
            exceptions = {
                float(x): problem.actions[a] for x, a in zip(values[odd], chosen[odd], strict=True)
            }
    name = problem.population.columns[column]
    named = tuple(problem.actions[a] for a in actions)
    return Thresholds(
        name, tuple(cuts.tolist()), named, exceptions, problem.population.levels.get(name, ())
    )


def _decided(task: Task, table: MassTable) -> tuple[Floats, Ints]:
    """The possible values of one column in order, and the action at each."""
    order = np.argsort(table.values[:, 0])
    order = order[(table.log_mass[order] > -np.inf).any(axis=1)]
    return table.values[order, 0], least_loss(table.log_mass[order] + task.offsets, task.loss)


def _on_gaussians(task: Task, gaussians: Gaussians) -> tuple[Floats, Ints]:
    if len(gaussians.owner) == 2:
        cuts, actions = _roots(task, gaussians.means.ravel(), gaussians.covariances.ravel())
    else:
        seen = view(gaussians, None)
        found = few_directions.regions(seen, task.offsets, task.loss)
        cuts, actions = seen.origin[0] + seen.lift[0, 0] * found.start[1:], found.action
        cuts[np.abs(cuts) < seen.lift[0, 0] * found.slack[1:]] = 0
    return np.exp(cuts) if gaussians.logged[0] else cuts, actions


def _roots(task: Task, means: Floats, variances: Floats) -> tuple[Floats, Ints]:
    """Where the log odds a u² + b u + c cross each threshold, however far off that is."""
    origin = means[variances.argmin()]
    (b0, b1), (c0, c1) = (means - origin) / variances, (means - origin) ** 2 / variances / 2
    a, b = (variances[1] - variances[0]) / variances.prod() / 2, b1 - b0
    c = np.diff(task.offsets[0])[0] + c0 - c1 - math.log(variances[1] / variances[0]) / 2
    cut = bands(task.loss)
    if a == 0 and b == 0:
        return np.empty(0), least_loss(task.offsets, task.loss)
    shifted = c - cut.thresholds
    q = -(b + np.copysign(np.sqrt(b * b - 4 * a * shifted), b)) / 2
    roots = np.append(q / a, shifted / q)
    roots = np.sort(roots[np.isfinite(roots) & np.tile(b * b > 4 * a * shifted, 2)])
    reach = 1 + 2 * np.abs(roots).max(initial=0) + math.sqrt(variances.max())
    inside = np.concatenate([[-reach], (roots[1:] + roots[:-1]) / 2, [reach][: len(roots)]])
    odds = (a * inside + b) * inside + c
    return origin + roots, np.array(cut.actions)[np.searchsorted(cut.thresholds, odds)]


def _discriminants(problem: Problem, task: Task) -> Discriminants:
    gaussians, names = task.gaussians, list(problem.population.columns)
    if task.lines or (gaussians is not None and gaussians.is_mixture):
        raise Declined("the boundary is neither linear nor quadratic")
    constant, quadratic = task.offsets[0].copy(), None
    linear = np.zeros((len(constant), len(names)))
    for table in task.tables:
        if table.values.shape != (2, 1) or not np.isfinite(table.log_mass).all():
            raise Declined("the boundary is a table of cells, not a formula")
        slope = np.diff(table.log_mass, axis=0)[0] / np.diff(table.values[:, 0])
        linear[:, table.columns[0]] = slope
        constant += table.log_mass[0] - slope * table.values[0, 0]
    if gaussians is not None:
        height, linear[:, gaussians.columns], quadratic = _log_densities(gaussians, len(names))
        constant += height
        for column in gaussians.columns[gaussians.logged]:
            names[column] = f"log {names[column]}"
    if quadratic is not None and not (quadratic := _against_first(quadratic)).any():
        quadratic = None
    cut = bands(task.loss) if len(constant) == 2 else None
    return Discriminants(
        problem.classes,
        tuple(names),
        _against_first(constant),
        _against_first(linear),
        quadratic,
        () if cut is None else tuple(cut.thresholds.tolist()),
        () if cut is None else tuple(problem.actions[a] for a in cut.actions),
    )


def _log_densities(gaussians: Gaussians, width: int) -> tuple[Floats, Floats, Floats]:
    """Constant, linear and quadratic coefficients; the last on all `width` columns."""
    means, covariances, columns = gaussians.means, gaussians.covariances, gaussians.columns
    quadratic = np.zeros((len(means), *[width] * (covariances.ndim - 1)))
    if gaussians.diagonal:
        linear, log_size = means / covariances, np.log(covariances).sum(axis=1)
        quadratic[:, columns] = -0.5 / covariances
    else:
        inverses = np.array([whitener(covariance)[0] for covariance in covariances])
        precisions = inverses.mT @ inverses
        linear = (precisions @ means[..., None])[..., 0]
        log_size = -2 * np.log(inverses.diagonal(axis1=1, axis2=2)).sum(axis=1)
        quadratic[:, columns[:, None], columns] = -precisions / 2
    return -(log_size + (linear * means).sum(axis=1)) / 2, linear, quadratic


def _against_first(coefficients: Floats) -> Floats:
    """Differences from the first class, with those that are only rounding made zero."""
    differences = coefficients - coefficients[0]
    return np.where(np.abs(differences) > 16 * EPS * np.abs(coefficients), differences, 0.0)
