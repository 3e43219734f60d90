"""Linear scores that are independent, as for equidistant or orthogonal means: one integral."""

import numpy as np
from scipy.special import log_ndtr

from bayessim.numerics.arrays import EPS, Floats, Ints
from bayessim.numerics.quadrature import integrate

_TOLERANCE = 1e-10


def independent_variances(loadings: Floats) -> Floats | None:
    """Variances (K,) of independent scores with the same differences as these, if there are any."""
    gram = loadings @ loadings.T
    spreads = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    classes, sums = len(gram), spreads.sum(axis=1)
    variances = (sums - sums.sum() / (2 * classes - 2)) / (classes - 2)
    fitted = (variances[:, None] + variances) * (1 - np.eye(classes))
    fits = np.abs(spreads - fitted).max() < 1e3 * EPS * spreads.max()
    return variances if fits and variances.min() > 1e-6 * variances.max() else None


def highest_of_independent(means: Floats, variances: Floats) -> Floats:
    """Chances and errors (2, B, K) of ∫ φ_a(x) Π_{j ≠ a} Φ_j(x) dx, for means (B, K)."""
    sds, means = np.sqrt(variances), means - means.max(axis=1, keepdims=True)

    def log_integrand(x: Floats, origin: Ints) -> Floats:
        z = (x[..., None] - means[rows[origin], None]) / sds
        log_cdf = log_ndtr(np.maximum(z, -1e3))
        others = log_cdf.sum(axis=-1, keepdims=True) - log_cdf
        return others - z * z / 2 - np.log(sds * np.sqrt(2 * np.pi))

    edges = np.linspace(-40, 40, 17) * sds.max()
    rows = np.arange(len(means)).repeat(len(edges) - 1)
    low, high = np.tile([edges[:-1], edges[1:]], len(means))
    found = integrate(
        log_integrand, low, high, rows, lambda v: np.maximum(v + np.log(_TOLERANCE), -700)
    )
    table = np.exp(found.totals(rows, len(means)))
    table[1] += _TOLERANCE * table[0] + 1e-300
    return table
