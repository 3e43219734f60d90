"""The oracle of a population with missing values, by the law of total probability.

Within one pattern of gaps, the oracle is that of the observed columns alone, with each class's
prior multiplied by its chance of that pattern. The patterns' tables are summed with those chances.
"""

import numpy as np

from bayessim.analytic.query import Answer, Method, Query
from bayessim.core import Declined, Missingness
from bayessim.numerics.arrays import EPS, Floats, log
from bayessim.numerics.decision import least_loss

_MOST_PATTERNS = 64
_MOST_SLOW_PATTERNS = 4


def by_patterns(
    missing: Missingness,
    log_priors: Floats,
    loss: Floats,
    accuracy: float,
    patience: float,
    solve: Method,
) -> Answer:
    """For the Bayes rule that assumes `log_priors`; `solve` answers for one pattern."""
    count = missing.pattern_count()
    if count > _MOST_PATTERNS * patience:
        raise Declined(f"values can be missing in 2^{count.bit_length() - 1} patterns")
    log_values = np.full(loss.shape, -np.inf)
    log_errors = np.full(loss.shape, -np.inf)
    details, slow = [], count > _MOST_SLOW_PATTERNS
    for gaps in missing.patterns():
        (log_chances,) = missing.log_chances(gaps[None])
        offsets = (log_priors + log_chances)[None]
        if gaps.all() or np.isfinite(log_chances).sum() <= 1:
            # Nothing is observed, or the pattern gives the class away: one action serves.
            action = least_loss(offsets, loss)[0]
            log_values[:, action] = np.logaddexp(log_values[:, action], log_chances)
            continue
        marginal = missing.marginal(np.flatnonzero(~gaps))
        if len(marginal.structure.others):
            marginal = marginal.untransformed
        answer = solve(Query.of(marginal, offsets, None, loss, accuracy, patience))
        if answer.slow and count > _MOST_SLOW_PATTERNS * patience:
            raise Declined(f"the {answer.detail} would take too long in {count} patterns of gaps")
        errors = np.logaddexp(answer.log_errors[0], log(marginal.structure.error))
        log_values = np.logaddexp(log_values, answer.log_values[0] + log_chances[:, None])
        log_errors = np.logaddexp(log_errors, errors + log_chances[:, None])
        details.append(answer.detail)
        slow = slow or answer.slow
    log_errors = np.logaddexp(log_errors, log_values + np.log(8 * EPS * count))
    detail = f"{details[0]}, in each pattern of gaps" if details else "sum over patterns of gaps"
    return Answer(log_values[None], log_errors[None], detail, accuracy, slow=slow)
