"""A normal fitted to each row's own posterior at its mode: Laplace's approximation.

The modes are found by Newton's method, with a step that is halved until it gains. A row's fit does
not depend on the other rows.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayessim.models.graph.log_densities import LOG_ROOT_TWO_PI
from bayessim.models.inference.likelihoods import Observed
from bayessim.models.inference.sampling.curvature import Curvature
from bayessim.numerics.arrays import Floats, Ints

USUAL_STEPS = 4
_MOST_STEPS = 60
_LONGEST_STEP = 3.0  # in any one score
_SETTLED = 0.1  # the squared length of the last step, in deviations of the fit
_START = 0.01  # not zero, where a symmetric model has a saddle
_LEAST_PIVOT = 0.25  # no direction of a fit is more than twice as wide as the prior
_VALUES_PER_RUN = 2**16


@dataclass(frozen=True, eq=False)
class LaplaceFit:
    """For n rows. Arrays of scores are (scores, m, n), with m draws for each row."""

    curvature: Curvature
    observed: Observed
    mode: Floats  # (scores, n)
    factors: Floats  # (entries, n): the Cholesky factors of the precisions

    def __getitem__(self, rows: Ints) -> "LaplaceFit":
        factors = np.ascontiguousarray(self.factors[:, rows])
        return LaplaceFit(self.curvature, self.observed[rows], self.mode[:, rows], factors)

    def offsets(self, normals: Floats) -> Floats:
        """Draws from the fit, less its mode, from standard normals."""
        normals = np.broadcast_to(normals, (*normals.shape[:2], self.mode.shape[1]))
        offsets = np.empty(normals.shape)
        offsets[self.curvature.order] = self.curvature.envelope.solve_transposed(
            self.factors, normals
        )
        return offsets

    def normals(self, scores: Floats) -> Floats:
        """The standard normals that would give these scores."""
        offsets = (scores - self.mode[:, None])[self.curvature.order]
        return self.curvature.envelope.times_transposed(self.factors, offsets)

    def log_density(self, normals: Floats) -> Floats:
        """(m, n), at the scores that these normals give."""
        return self._log_peak - 0.5 * np.einsum("smn,smn->mn", normals, normals)

    def log_posterior(self, scores: Floats) -> Floats:
        """The log of prior times likelihood, (m, n)."""
        dimension, draws, count = scores.shape
        step = self.draws_per_run
        logs = np.empty((draws, count))
        for start in range(0, draws, step):
            block = scores[:, start : start + step].reshape(dimension, -1)
            observed = self._repeated[: block.shape[1]]
            flat = self.curvature.log_posterior(observed, block)
            logs[start : start + step] = flat.reshape(-1, count)
        return logs

    @property
    def draws_per_run(self) -> int:
        values = self.observed.width * self.observed.count + self.mode.size
        return min(max(_VALUES_PER_RUN // values, 1), 128)

    @cached_property
    def _repeated(self) -> Observed:
        return self.observed.repeated(self.draws_per_run)

    @cached_property
    def _log_peak(self) -> Floats:
        log_scale = np.log(self.factors[self.curvature.envelope.diagonal]).sum(axis=0)
        return log_scale - len(self.mode) * LOG_ROOT_TWO_PI


def laplace_fit(curvature: Curvature, observed: Observed) -> LaplaceFit:
    """A row whose likelihood is zero at the start keeps the prior."""
    envelope, order, count = curvature.envelope, curvature.order, observed.count
    best = np.full((len(order), count), _START)
    best_value = np.full(count, -np.inf)
    step = np.zeros(best.shape)
    factors = np.zeros((envelope.entries, count))
    factors[envelope.diagonal] = 1
    active = np.arange(count)
    with np.errstate(all="ignore"):
        for _ in range(_MOST_STEPS):
            rows = slice(None) if len(active) == count else active
            tried = best[:, rows] + step[:, rows]
            value, slope, precision = curvature.expand(observed[rows], tried)
            own_factors = envelope.factorise(np.ascontiguousarray(precision), _LEAST_PIVOT)
            whitened = envelope.solve(own_factors, np.ascontiguousarray(slope))
            newton = np.empty(tried.shape)
            newton[order] = envelope.solve_transposed(own_factors, whitened[:, None])[:, 0]
            newton *= np.minimum(_LONGEST_STEP / np.abs(newton).max(axis=0), 1)
            distance = np.square(whitened).sum(axis=0)
            gains = (value > best_value[rows]) & np.isfinite(distance)
            gains &= np.isfinite(own_factors[envelope.diagonal].sum(axis=0))
            best[:, rows] = np.where(gains, tried, best[:, rows])
            best_value[rows] = np.where(gains, value, best_value[rows])
            step[:, rows] = np.where(gains, newton, step[:, rows] / 2)
            factors[:, rows] = (
                own_factors if gains.all() else np.where(gains, own_factors, factors[:, rows])
            )
            is_stuck = np.abs(step[:, rows]).max(axis=0) < 1e-3
            active = active[~np.where(gains, distance < _SETTLED, is_stuck)]
            if not len(active):
                break
    step[:, active] = 0
    return LaplaceFit(curvature, observed, best + step, factors)


def rows_per_fit(curvature: Curvature, observed: Observed) -> int:
    """As many as keep one expansion's arrays near the cache."""
    values = curvature.envelope.entries + curvature.copies * (observed.width + len(curvature.order))
    return int(np.clip(2**19 // values, 64, 2048))
