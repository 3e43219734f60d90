"""A number and its error are true as printed."""

from decimal import Decimal
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bayessim.core import Estimate
from bayessim.core.estimate import with_error
from bayessim.report import text

sizes = st.builds(lambda m, e: m * 10.0**e, st.floats(1, 10), st.integers(-25, 12))
values = st.one_of(sizes, sizes.map(lambda size: -size), st.sampled_from([0.0, 0.5, 1.0, 1e-290]))


@settings(max_examples=500, derandomize=True, deadline=None)
@given(values, sizes, st.integers(1, 12), st.booleans())
def test_no_error_is_finer_than_the_digits_and_a_bound_still_holds(value, error, most, bound):
    shown, margin = with_error(value, error, most=most, is_bound=bound).split(" ± ")
    last_digit = Fraction(10) ** Decimal(shown).as_tuple().exponent
    assert Fraction(margin) >= last_digit / 2
    needed = abs(Fraction(shown) - Fraction(value)) + Fraction(repr(error))
    if bound:
        assert Fraction(margin) >= needed * (1 - Fraction(1, 10**20))
    assert 0.95 * error <= float(margin) <= 1.11 * float(max(needed, last_digit / 2))


@pytest.mark.parametrize(
    ("value", "error", "method", "in_python", "in_tables"),
    [
        (0.13874852997, 9.9e-16, "analytic", "0.1387485300 ± 5.0e-11", "0.1387485 ± 5.0e-08"),
        (0.5, 6e-13, "analytic", "0.5000000000 ± 5.0e-11", "0.5000000 ± 5.0e-08"),
        (0.138712, 0.00034, "count", "0.13871 ± 0.00034", "0.13871 ± 0.00034"),
        (1 / 3, 0, "analytic", "0.3333333333", "0.3333333"),
    ],
)
def test_python_and_the_tables_print_alike(value, error, method, in_python, in_tables):
    assert repr(Estimate(value, error, (0, 1), method)) == f"{in_python} ({method})"
    assert text.with_error({"value": value, "error": error, "method": method}) == in_tables


def test_the_value_ends_where_its_printed_error_does():
    assert with_error(0.828654, 0.000998, is_bound=False) == "0.8287 ± 0.0010"
    assert with_error(1e-17, 1e-11, most=7) == "0.0000000 ± 5.0e-08"
