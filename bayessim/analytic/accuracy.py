"""Whether a confusion table is as accurate as its method should be."""

import numpy as np

from bayessim.numerics.arrays import Floats, log, log_sum

# Up to this relative error, a value that is limited by its input still beats a simulation.
ILL_CONDITIONED = 1e-5
_LOG_OF_NOTHING = -1e6  # an error below this is none: such a log is itself too coarse to compare
_NEGLIGIBLE_SHARE = 1e-6  # of the expected loss


def attainable(accuracy: float, rounding: float) -> float:
    """A method's accuracy, eased where the last digits of the input leave more than that open."""
    return max(accuracy, min(1e3 * rounding, ILL_CONDITIONED))


def relative_error(log_values: Floats, log_errors: Floats, priors: Floats, loss: Floats) -> Floats:
    """For tables (M, K, A): of the expected loss or the chance of a wrong class, the worse."""
    wrong_class = 1 - np.eye(*loss.shape)
    wrong_class[:, len(loss) :] = 0  # an extra action is not a wrong class
    # Axes: values or errors; the expected loss or the wrong class; rules; cells.
    log_weights = log(priors[:, None] * [loss, wrong_class]).reshape(2, 1, -1)
    log_cells = np.array([log_values, log_errors]).reshape(2, 1, len(log_values), -1)
    log_totals, log_total_errors = log_sum(log_cells + log_weights, axis=3)  # (2, M) each
    # A rule that all but never names a wrong class is judged by its expected loss.
    log_expected_loss = log_totals[0]
    log_scales = np.fmax(log_totals, log_expected_loss + log(_NEGLIGIBLE_SHARE / loss.max()))
    log_ratios = log_total_errors - log_scales
    log_ratios[log_total_errors < _LOG_OF_NOTHING] = -np.inf
    return np.exp(log_ratios.max(axis=0))
