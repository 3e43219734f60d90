"""Whether a table is as accurate as its method should be."""

import numpy as np

from bayessim.numerics.arrays import Floats, log, log_sum

# Up to this relative error, a value that is limited by its input still beats a simulation.
ILL_CONDITIONED = 1e-5
_NOTHING = -1e6  # a log this large has no digits to spare for a relative error


def attainable(accuracy: float, rounding: float) -> float:
    """A method's accuracy, eased where the last digits of the input leave more than that open."""
    return max(accuracy, min(1e3 * rounding, ILL_CONDITIONED))


def relative_error(log_values: Floats, log_errors: Floats, priors: Floats, loss: Floats) -> Floats:
    """For tables (M, K, A): of the expected loss or the chance of a wrong class, the worse."""
    wrong = 1 - np.eye(*loss.shape)
    wrong[:, len(loss) :] = 0
    weights = log(priors[:, None] * [loss, wrong]).reshape(2, 1, -1)
    cells = np.array([log_values, log_errors]).reshape(2, 1, len(log_values), -1)
    value, error = log_sum(cells + weights, axis=3)
    # A rule that all but never names a wrong class is judged by its expected loss.
    scale = np.fmax(value, value[0] - log(loss.max() * 1e6))
    return np.exp(np.where(error < _NOTHING, -np.inf, error - scale).max(axis=0))
