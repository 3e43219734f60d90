"""Polynomials that stand in for a function inside a vectorised loop."""

from collections.abc import Sequence

from bayessim.numerics.jit import fused_kernel


@fused_kernel
def series_at(x: float, coefficients: Sequence[float]) -> float:
    """For a tuple of an even number of coefficients, highest power first.

    This is Horner's rule in x², on pairs of terms. Plain Horner would be twice as long a chain, in
    which each step waits for the one before.
    """
    total = coefficients[0] * x + coefficients[1]
    for at in range(2, len(coefficients), 2):
        total = total * (x * x) + (coefficients[at] * x + coefficients[at + 1])
    return total
