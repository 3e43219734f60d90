"""Linear scores that are independent, as for equidistant or orthogonal means.

Score a is then the highest with the chance ∫ φ_a(x) Π_{j ≠ a} Φ_j(x) dx: one integral, as in
Dunnett's method for normals with a product correlation.
"""

import numpy as np
from scipy.special import log_ndtr

from bayessim.numerics.arrays import EPS, TINY, Floats, Ints
from bayessim.numerics.quadrature import integrate

_TOLERANCE = 1e-10
_REACH = 40  # standard deviations; a normal tail underflows before this
_FIRST_PANELS = 16


def independent_variances(loadings: Floats) -> Floats | None:
    """Variances (K,) of independent scores with the same differences as these, if there are any."""
    gram = loadings @ loadings.T
    classes = len(gram)
    of_differences = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    sums = of_differences.sum(axis=1)
    variances = (sums - sums.sum() / (2 * classes - 2)) / (classes - 2)
    implied = (variances[:, None] + variances) * (1 - np.eye(classes))
    fits = np.abs(of_differences - implied).max() < 1e3 * EPS * of_differences.max()
    return variances if fits and variances.min() > 1e-6 * variances.max() else None


def highest_of_independent(means: Floats, variances: Floats) -> Floats:
    """Chances and errors (2, B, K), for means (B, K)."""
    deviations = np.sqrt(variances)
    means = means - means.max(axis=1, keepdims=True)
    edges = np.linspace(-_REACH, _REACH, _FIRST_PANELS + 1) * deviations.max()
    row_of_panel = np.arange(len(means)).repeat(_FIRST_PANELS)

    def log_integrand(x: Floats, origin: Ints) -> Floats:
        z = (x[..., None] - means[row_of_panel[origin], None]) / deviations
        log_cdf = log_ndtr(np.maximum(z, -1e3))
        log_others_below = log_cdf.sum(axis=-1, keepdims=True) - log_cdf
        return log_others_below - z * z / 2 - np.log(deviations * np.sqrt(2 * np.pi))

    def log_allowed(log_values: Floats) -> Floats:
        return np.maximum(log_values + np.log(_TOLERANCE), np.log(_TOLERANCE * TINY))

    low, high = np.tile([edges[:-1], edges[1:]], len(means))
    panels = integrate(log_integrand, low, high, row_of_panel, log_allowed)
    chances, errors = np.exp(panels.totals(row_of_panel, len(means)))
    return np.array([chances, errors + _TOLERANCE * chances + TINY])
