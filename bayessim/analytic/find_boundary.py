"""Read the Bayes rule's boundary from the structure of a population."""

import math

import numpy as np

from bayessim.analytic.boundaries import Discriminants, Thresholds
from bayessim.analytic.gaussian import few_directions
from bayessim.analytic.gaussian.directions import project
from bayessim.analytic.gaussian.whitening import inverse_cholesky
from bayessim.analytic.line import one_feature
from bayessim.analytic.line.grid import by_kind
from bayessim.analytic.line.nodes import mass_table
from bayessim.analytic.line.roots import quadratic_roots
from bayessim.analytic.methods import query_for
from bayessim.analytic.query import Query
from bayessim.analytic.score_intervals import score_intervals
from bayessim.core import (
    Declined,
    Gaussians,
    Line,
    MassTable,
    NormalRegression,
    Population,
    Problem,
)
from bayessim.numerics.arrays import EPS, Floats, Ints
from bayessim.numerics.decision import least_loss


def boundary(problem: Problem | Population) -> Thresholds | Discriminants:
    """Write the Bayes rule as thresholds or coefficients.

    Parameters
    ----------
    problem : Problem or Population
        A population alone has zero-one costs.

    Returns
    -------
    Thresholds or Discriminants
        One feature gives `Thresholds`. Gaussian and binary features give `Discriminants`, with
        g_k(x) = log p_k f_k(x) - log p_0 f_0(x) as linear or quadratic coefficients.

    Raises
    ------
    Declined
        If the boundary has neither form.

    Examples
    --------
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
    if problem.population.missing is not None:
        raise Declined("it differs with each pattern of missing values")
    query = query_for(problem.population, problem.oracle)
    if query.regression is not None:
        return _of_regression(problem, query.regression, query.loss)
    columns = [line.column for line in query.lines]
    for block in (query.gaussians, *query.tables):
        if block is not None:
            columns += block.columns.tolist()
    if len(columns) == 1:
        return _thresholds(problem, query, problem.population.columns[columns[0]])
    return _discriminants(problem, query)


def _of_regression(
    problem: Problem, regression: NormalRegression, loss: Floats
) -> Thresholds | Discriminants:
    intervals = score_intervals(loss)
    actions = tuple(problem.actions[action] for action in intervals.actions)
    columns, slopes = problem.population.columns, regression.coefficients
    if len(columns) == 1 and slopes[0]:
        indices = np.array([regression.index_at(log_odds) for log_odds in intervals.thresholds])
        cuts = tuple(((indices - regression.intercept) / slopes[0]).tolist())
        if slopes[0] < 0:
            return Thresholds(columns[0], cuts[::-1], actions[::-1])
        return Thresholds(columns[0], cuts, actions)
    if not regression.is_logistic:
        raise Declined("the log odds are not linear in the features")
    return Discriminants(
        classes=problem.classes,
        columns=columns,
        constant=np.array([0, regression.intercept]),
        linear=np.array([np.zeros_like(slopes), slopes]),
        quadratic=None,
        thresholds=tuple(intervals.thresholds.tolist()),
        actions=actions,
    )


def _thresholds(problem: Problem, query: Query, feature: str) -> Thresholds:
    exceptions = {}
    if query.gaussians is not None:
        cuts, actions = _on_gaussians(query, query.gaussians)
    elif query.tables:
        cuts, actions = _on_table(query, query.tables[0])
    else:
        cuts, actions = _on_line(query, query.lines[0])
        exceptions = _exceptions(query, query.lines[0], cuts, actions)
    return Thresholds(
        feature=feature,
        thresholds=tuple(cuts.tolist()),
        actions=tuple(problem.actions[action] for action in actions),
        exceptions={value: problem.actions[action] for value, action in exceptions.items()},
        levels=problem.population.levels.get(feature, ()),
    )


def _on_table(query: Query, table: MassTable) -> tuple[Floats, Ints]:
    values, chosen = _decided(query, table)
    changes = np.flatnonzero(np.diff(chosen))
    return (values[changes] + values[changes + 1]) / 2, chosen[[0, *changes + 1]]


def _on_line(query: Query, line: Line) -> tuple[Floats, Ints]:
    regions, _ = one_feature.regions(query, by_kind(line)[0])
    starts = np.where(np.abs(regions.start) > regions.slack, regions.start, 0)
    return starts[1:], regions.action


def _exceptions(query: Query, line: Line, cuts: Floats, actions: Ints) -> dict[float, int]:
    """The point masses whose action is not that of the values on both sides of them."""
    if line.is_integer:
        return {}
    values, chosen = _decided(query, mass_table(line))
    below = actions[np.searchsorted(cuts, values, "left")]
    above = actions[np.searchsorted(cuts, values, "right")]
    differs = (chosen != below) | (chosen != above)
    return dict(zip(values[differs].tolist(), chosen[differs].tolist(), strict=True))


def _decided(query: Query, table: MassTable) -> tuple[Floats, Ints]:
    """The possible values of one column in order, and the action at each."""
    order = np.argsort(table.values[:, 0])
    order = order[(table.log_mass[order] > -np.inf).any(axis=1)]
    return table.values[order, 0], least_loss(table.log_mass[order] + query.offsets, query.loss)


def _on_gaussians(query: Query, gaussians: Gaussians) -> tuple[Floats, Ints]:
    if len(gaussians.owner) == 2:
        cuts, actions = _two_normals(query, gaussians.means.ravel(), gaussians.covariances.ravel())
    else:
        projection = project(gaussians, None)
        regions = few_directions.regions(projection, query.offsets, query.loss)
        scale = projection.lift[0, 0]
        cuts = projection.origin[0] + scale * regions.start[1:]
        cuts[np.abs(cuts) < scale * regions.slack[1:]] = 0
        actions = regions.action
    if gaussians.logged[0]:
        cuts = np.exp(cuts)
    return cuts, actions


def _two_normals(query: Query, means: Floats, variances: Floats) -> tuple[Floats, Ints]:
    """Where the log odds a u² + b u + c cross each threshold, however far off that is."""
    origin = means[variances.argmin()]
    slopes = (means - origin) / variances
    heights = query.offsets[0] - (means - origin) * slopes / 2
    a = (variances[1] - variances[0]) / variances.prod() / 2
    b = slopes[1] - slopes[0]
    c = heights[1] - heights[0] - math.log(variances[1] / variances[0]) / 2
    if a == 0 and b == 0:
        return np.empty(0), least_loss(query.offsets, query.loss)
    intervals = score_intervals(query.loss)
    constants = c - intervals.thresholds
    crossing = constants[b * b > 4 * a * constants]
    roots = np.concatenate(quadratic_roots(a, b, crossing))
    roots = np.sort(roots[np.isfinite(roots)])
    margin = 1 + np.abs(roots).max(initial=0) + math.sqrt(variances.max())
    edges = np.concatenate([[-3 * margin], roots, [3 * margin]])
    inside = (edges[1:] + edges[:-1]) / 2
    log_odds = (a * inside + b) * inside + c
    actions = np.array(intervals.actions)[np.searchsorted(intervals.thresholds, log_odds)]
    return origin + roots, actions


def _discriminants(problem: Problem, query: Query) -> Discriminants:
    gaussians = query.gaussians
    if query.lines or (gaussians is not None and gaussians.is_mixture):
        raise Declined("the boundary is neither linear nor quadratic")
    names = list(problem.population.columns)
    constant = query.offsets[0].copy()
    linear = np.zeros((len(constant), len(names)))
    quadratic = None
    for table in query.tables:
        if table.values.shape != (2, 1) or not np.isfinite(table.log_mass).all():
            raise Declined("the boundary is a table of cells, not a formula")
        slope = np.diff(table.log_mass, axis=0)[0] / np.diff(table.values[:, 0])
        linear[:, table.columns[0]] = slope
        constant += table.log_mass[0] - slope * table.values[0, 0]
    if gaussians is not None:
        heights, slopes, curvatures = _log_densities(gaussians, len(names))
        constant += heights
        linear[:, gaussians.columns] = slopes
        quadratic = _against_first(curvatures)
        for column in gaussians.columns[gaussians.logged]:
            names[column] = f"log {names[column]}"
    thresholds, actions = [], []
    if query.class_count == 2:
        intervals = score_intervals(query.loss)
        thresholds, actions = intervals.thresholds.tolist(), intervals.actions
    return Discriminants(
        classes=problem.classes,
        columns=tuple(names),
        constant=_against_first(constant),
        linear=_against_first(linear),
        quadratic=quadratic if quadratic is not None and quadratic.any() else None,
        thresholds=tuple(thresholds),
        actions=tuple(problem.actions[action] for action in actions),
    )


def _log_densities(gaussians: Gaussians, width: int) -> tuple[Floats, Floats, Floats]:
    """Constant, linear and quadratic coefficients; the last on all `width` columns."""
    means, covariances, columns = gaussians.means, gaussians.covariances, gaussians.columns
    if gaussians.diagonal:
        linear = means / covariances
        log_determinants = np.log(covariances).sum(axis=1)
        quadratic = np.zeros((len(means), width))
        quadratic[:, columns] = -0.5 / covariances
    else:
        inverses = np.array([inverse_cholesky(covariance)[0] for covariance in covariances])
        precisions = inverses.mT @ inverses
        linear = (precisions @ means[..., None])[..., 0]
        log_determinants = -2 * np.log(inverses.diagonal(axis1=1, axis2=2)).sum(axis=1)
        quadratic = np.zeros((len(means), width, width))
        quadratic[:, columns[:, None], columns] = -precisions / 2
    return -(log_determinants + (linear * means).sum(axis=1)) / 2, linear, quadratic


def _against_first(coefficients: Floats) -> Floats:
    """Differences from the first class, with those that are only rounding made zero."""
    differences = coefficients - coefficients[0]
    return np.where(np.abs(differences) > 16 * EPS * np.abs(coefficients), differences, 0.0)
