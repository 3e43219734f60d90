import numpy as np
import pytest
from scipy.stats import multivariate_normal

from bayessim.numerics.incomplete_normals import given_observed


@pytest.mark.parametrize(("width", "correlation"), [(5, 0.5), (30, 0.5), (30, 0.999), (30, 0.9999)])
def test_each_row_has_the_normal_of_its_observed_part(width, correlation):
    rng = np.random.default_rng(0)
    correlations = correlation + (1 - correlation) * np.eye(width)
    standard = rng.multivariate_normal(np.zeros(width), correlations, 40)
    standard[rng.random(standard.shape) < np.linspace(0, 0.9, 40)[:, None]] = np.nan
    standard[:, 0] = 1  # so that no row is empty
    scales, mean = np.geomspace(1e-4, 1e4, width), rng.normal(size=width)
    further = correlations @ rng.normal(size=width)
    covariance = correlations * np.outer(scales, scales)
    found = given_observed(mean + scales * standard, mean, covariance, scales * further)
    for row, *values in zip(standard, *found, strict=True):
        seen = ~np.isnan(row)
        block = correlations[np.ix_(seen, seen)]
        slopes = np.linalg.solve(block, further[seen])
        log_density = multivariate_normal(cov=block).logpdf(row[seen]) - np.log(scales[seen]).sum()
        expected = [log_density, slopes @ row[seen], slopes @ further[seen]]
        assert values == pytest.approx(expected, rel=1e-9, abs=1e-9)
