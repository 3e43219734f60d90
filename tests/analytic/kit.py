"""Short ways to state problems, and routes to their truth that share nothing with the product."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pymc as pm
from scipy import integrate, optimize, special

import bayessim as bs
from bayessim import analytic
from bayessim.core import QuadraticScores


@dataclass(eq=False)
class FormRule(bs.Rule):
    population: bs.Population
    actions: tuple
    loss: np.ndarray
    form: QuadraticScores = None

    def scores(self, rows):
        return self.form(rows)


def problem(*classes, priors=None, costs=None):
    """Classes named 0, 1, ...; costs as a matrix whose extra columns are extra actions."""
    population = bs.from_distributions(dict(enumerate(classes)), priors=priors)
    if costs is not None:
        costs = {k: dict(enumerate(map(float, row))) for k, row in enumerate(costs)}
    return bs.Problem(population, costs)


def gaussians(means, covariances, **options):
    pairs = zip(means, covariances, strict=True)
    return problem(*(pm.MvNormal.dist(m, cov=(c + c.T) / 2) for m, c in pairs), **options)


def rule(problem, constant, linear, quadratic=None):
    linear = np.array(linear, dtype=float)
    quadratic = None if quadratic is None else np.array(quadratic, dtype=float)
    form = QuadraticScores(np.zeros(linear.shape[1]), np.array(constant, float), linear, quadratic)
    return FormRule(problem.population, problem.actions, problem.costs.matrix, form)


def solve(problem, rule=None, **options):
    found = analytic.solve(problem.population, rule or problem.oracle, **options)
    return bs.Risk(found.table, problem.costs, "analytic", found.detail, None)


def solve_forms(problem, rules, accuracy=0.0):
    fields = zip(*(vars(rule.form).values() for rule in rules), strict=True)
    origin, constant, linear, quadratic = (None if v[0] is None else np.array(v) for v in fields)
    forms = analytic.Scores(constant, origin, linear, quadratic)
    return analytic.solve_forms(problem.population, forms, problem.costs.matrix, accuracy)


def covariance(rng, d, spread=0.7):
    axes = np.linalg.qr(rng.normal(size=(d, d)))[0]
    return axes * np.exp(rng.normal(0, spread, d)) @ axes.T


def assert_table(risk, truth, accuracy, slack=1e-13):
    """Each cell is within its stated error, and the ECM is claimed to `accuracy`.

    `slack` is the relative error of the truth itself.
    """
    truth = np.asarray(truth, dtype=float)
    gaps = np.abs(risk.table.values - truth)
    np.testing.assert_array_less(gaps, risk.table.errors + slack * truth + 1e-300)
    assert risk.ecm.error <= accuracy * risk.ecm.value, risk.ecm


def assert_agree(first, second):
    """Two results for what is the same problem differ by no more than their errors."""
    assert abs(first.value - second.value) <= first.error + second.error, (first, second)


def assert_matches_draws(problem, rule=None, draws=40_000):
    """Each cell is within five standard errors of the rule's decisions on PyMC's draws."""
    rule, rng = rule or problem.oracle, np.random.default_rng(0)
    for k, row in enumerate(solve(problem, rule).table.values):
        actions = rule.decide(problem.population.draw_class(k, draws, rng))
        counted = np.bincount(actions, minlength=len(row)) / draws
        standard_errors = np.sqrt((row * np.abs(1 - row) + 1 / draws) / draws)
        np.testing.assert_array_less(np.abs(counted - row), 5 * standard_errors)


def line_truth(laws, weights, loss, points):
    """The table for SciPy distributions, by bisection between `points` and then CDFs."""

    def action(x):
        logs = np.array([law.logpdf(x) for law in laws]).T + np.log(weights)
        return (np.exp(logs - np.maximum(logs.max(axis=-1, keepdims=True), -1e300)) @ loss).argmin(
            -1
        )

    chosen = action(points)
    changes = np.flatnonzero(np.diff(chosen))
    cuts = [
        optimize.bisect(
            lambda x, i=i: 0.5 - (action(x) == chosen[i]),
            *points[i : i + 2],
            xtol=1e-30,
            maxiter=200,
        )
        for i in changes
    ]
    table = np.zeros(np.shape(loss))
    for (low, high), a in zip(
        pairwise([-np.inf, *cuts, np.inf]), chosen[[0, *changes + 1]], strict=True
    ):
        for k, law in enumerate(laws):
            upper = law.cdf(low) > 0.5
            table[k, a] += law.sf(low) - law.sf(high) if upper else law.cdf(high) - law.cdf(low)
    return table


def plane_truth(means, covariances, constant, linear, quadratic):
    """P(highest score | class) in a plane: roots of quadratics in y, and QUADPACK in x."""
    sds = np.sqrt(covariances[:, 0, 0])
    slopes = covariances[:, 0, 1] / covariances[:, 0, 0]
    given = np.sqrt(covariances[:, 1, 1] - slopes * covariances[:, 0, 1])
    i, j = np.triu_indices(len(constant), 1)

    def line(x):
        a, b = quadratic[:, 1, 1], linear[:, 1] + 2 * x * quadratic[:, 0, 1]
        c = constant + x * (linear[:, 0] + x * quadratic[:, 0, 0])
        da, db, dc = a[i] - a[j], b[i] - b[j], c[i] - c[j]
        with np.errstate(all="ignore"):
            q = -(db + np.copysign(np.sqrt(db * db - 4 * da * dc), db)) / 2
            roots = np.append(q / da, dc / q)
        edges = np.sort(np.append(roots[np.abs(roots) < 1e3], [-1e3, 1e3]))
        y = (edges[1:] + edges[:-1])[:, None] / 2
        wins = np.eye(len(constant))[(c + y * (b + y * a)).argmax(axis=1)]
        z = (edges - (means[:, 1] + slopes * (x - means[:, 0]))[:, None]) / given[:, None]
        height = np.exp(-(((x - means[:, 0]) / sds) ** 2) / 2) / (sds * np.sqrt(2 * np.pi))
        return height[:, None] * (np.diff(special.ndtr(z)) @ wins)

    points = np.linspace((means[:, 0] - 9 * sds).min(), (means[:, 0] + 9 * sds).max(), 40)
    return integrate.quad_vec(
        line, *points[[0, -1]], points=points, epsabs=1e-11, epsrel=0, norm="max"
    )[0]


def log_densities(means, covariances, priors):
    """Constant, linear and quadratic coefficients of log p_k f_k."""
    precisions = np.linalg.inv(covariances)
    linear = np.einsum("kij,kj->ki", precisions, means)
    sizes = np.linalg.slogdet(covariances)[1] + (linear * means).sum(axis=1)
    return np.log(priors) - sizes / 2, linear, -precisions / 2
