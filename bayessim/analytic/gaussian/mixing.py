"""From the components of mixtures to their classes."""

import numpy as np

from bayessim.core import Gaussians
from bayessim.numerics.arrays import Floats


def mix(log_masses: Floats, gaussians: Gaussians) -> Floats:
    """Weighted sums in logs: (..., C, A) to (..., K, A)."""
    if not gaussians.is_mixture:
        return log_masses
    starts = np.searchsorted(gaussians.owner, np.arange(gaussians.owner[-1] + 1))
    return np.logaddexp.reduceat(log_masses + gaussians.log_weights[:, None], starts, axis=-2)
