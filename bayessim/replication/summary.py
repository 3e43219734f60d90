"""Means, medians and quantiles over replications, with every source of their error."""

import math
from dataclasses import dataclass, replace

import numpy as np

from bayessim.core import Estimate
from bayessim.core.confidence import LEVEL, critical_value
from bayessim.evaluation.measured import Measured
from bayessim.numerics.arrays import Floats, Ints

QUANTILE_LEVELS = {"q05": 0.05, "q25": 0.25, "median": 0.5, "q75": 0.75, "q95": 0.95}


@dataclass(frozen=True)
class Summary:
    """One quantity over the `used` replications; `unscored` ones are counted and never replaced.

    `error` is the mean's Monte Carlo standard error: spread / √used, combined with the errors of
    the shared points and of the oracle, which more replications do not reduce.
    """

    value: float
    error: float
    spread: float  # the standard deviation between replications
    method: str  # how each replication was scored: analytic, simulate or count
    used: int
    unscored: int
    quantiles: dict[str, float]  # by the names of `QUANTILE_LEVELS`
    median_error: float

    def estimate(self, level: float = LEVEL) -> Estimate:
        half = critical_value(level, freedom=max(self.used - 1, 1)) * self.error
        return Estimate(self.value, self.error, (self.value - half, self.value + half), self.method)


def summarise(measured: Measured) -> Summary:
    """For an RMSE, `value` is the root mean square, and the quantiles are of absolute errors."""
    summary = _summary(measured)
    if measured.average == "share" and summary.spread == 0:  # the other outcome may just be rare
        return replace(summary, error=1 / summary.used)
    if measured.average != "root mean square":
        return summary
    averaged = _summary(_linearised(measured))
    return replace(summary, value=averaged.value, error=averaged.error)


def paired_difference(first: Measured, second: Measured) -> Summary:
    """`first` less `second`, over the training sets on which both have a value."""
    summary = _summary(first - second)
    if first.average != "root mean square":
        return summary
    unpaired = np.isnan(first.values - second.values)
    first, second = (
        replace(each, values=np.where(unpaired, np.nan, each.values)) for each in (first, second)
    )
    averaged = _summary(_linearised(first) - _linearised(second))
    return replace(summary, value=averaged.value, error=averaged.error)


def split_regret(regret: Summary, limit: Estimate) -> dict[str, Summary]:
    """Regret as what remains with unlimited data, plus what the finite sample adds."""
    remaining = replace(
        regret,
        value=limit.value,
        error=limit.error,
        spread=0.0,
        method=limit.method,
        quantiles=dict.fromkeys(regret.quantiles, limit.value),
        median_error=limit.error,
    )
    added = replace(
        regret,
        value=regret.value - limit.value,
        error=math.hypot(regret.error, limit.error),
        method=regret.method if limit.method == "analytic" else limit.method,
        quantiles={name: value - limit.value for name, value in regret.quantiles.items()},
        median_error=math.hypot(regret.median_error, limit.error),
    )
    return {"approximation": remaining, "estimation": added}


def _linearised(sizes: Measured) -> Measured:
    """Values whose mean is the root mean square, with its error by the delta method."""
    defined = sizes.values[~np.isnan(sizes.values)]
    if not defined.any():
        return sizes
    root = math.sqrt(np.mean(defined**2))
    return sizes.mapped((sizes.values**2 / root + root) / 2, sizes.values / root)


def _summary(measured: Measured) -> Summary:
    used = ~np.isnan(measured.values)
    values = measured.values[used]
    mean = error = spread = median_error = math.nan
    if len(values):
        with np.errstate(invalid="ignore"):  # infinities of both signs
            mean = float(values.mean())
    if len(values) > 1:
        scoring_error = measured.error_of_mean(used)
        median_error = math.hypot(_median_error(values), scoring_error)
        if math.isfinite(mean):
            spread = float(values.std(ddof=1))
            sampling_error = spread / math.sqrt(len(values))
            if measured.turns:
                turns = np.flatnonzero(used) % measured.turns
                sampling_error = max(sampling_error, _clustered_error(values, turns))
            error = math.hypot(sampling_error, scoring_error)
    quantiles = _quantiles(values, list(QUANTILE_LEVELS.values()))
    return Summary(
        value=mean,
        error=error,
        spread=spread,
        method=measured.method,
        used=len(values),
        unscored=len(used) - len(values),
        quantiles=dict(zip(QUANTILE_LEVELS, quantiles, strict=True)),
        median_error=median_error,
    )


def _quantiles(values: Floats, levels: list[float]) -> list[float]:
    if not len(values):
        return [math.nan] * len(levels)
    # Interpolating towards an infinite log loss would give NaN.
    if np.isfinite(values).all():
        return np.quantile(values, levels).tolist()
    return np.quantile(values, levels, method="nearest").tolist()


def _median_error(values: Floats) -> float:
    """From the order statistics that bound the median's confidence interval."""
    half_level = min(critical_value() / (2 * math.sqrt(len(values))), 0.5)
    low, high = _quantiles(values, [0.5 - half_level, 0.5 + half_level])
    return (high - low) / (2 * critical_value())


def _clustered_error(values: Floats, clusters: Ints) -> float:
    """The standard error of a mean whose terms are independent only between clusters."""
    sums = np.bincount(clusters, values - values.mean())
    count = len(np.unique(clusters))
    return math.sqrt(sums @ sums * count / max(count - 1, 1)) / len(values)
