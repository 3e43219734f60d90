"""The one meaning of "95%"."""

from scipy.special import ndtri, stdtrit

LEVEL = 0.95
QUANTILES = (0.025, 0.975)  # the ends of an equal-tailed interval at that level


def critical_value(level: float = LEVEL, freedom: float | None = None) -> float:
    """The standard errors on each side of a value that make an interval at `level`.

    It is Student's t where the error was itself estimated, with `freedom` degrees of freedom.
    """
    tail = (1 + level) / 2
    return float(ndtri(tail) if freedom is None else stdtrit(freedom, tail))
