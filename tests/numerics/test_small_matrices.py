import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bayessim.numerics.affine import affine, squared_lengths
from bayessim.numerics.inverses import invert_correlations


@given(st.integers(1, 52), st.integers(0, 600), st.sampled_from([0, 2, 99]), st.integers(0, 99))
def test_a_banded_triangular_or_full_map_of_many_points(width, count, band, seed):
    rng = np.random.default_rng(seed)
    matrix, shift = np.tril(rng.normal(size=(width, width)), band), rng.normal(size=width)
    points = rng.normal(size=(count, width)).T
    images = matrix @ points + shift[:, None]
    np.testing.assert_allclose(affine(matrix, points, shift), images, atol=1e-12)
    np.testing.assert_allclose(squared_lengths(matrix, points, shift), (images**2).sum(axis=0))


@given(st.integers(1, 36), st.integers(1, 70), st.integers(0, 99))
def test_inverses_are_lapacks_and_do_not_depend_on_their_neighbours(width, count, seed):
    tables = np.random.default_rng(seed).normal(size=(count, width, width + 3))
    matrices = np.array([np.corrcoef(table).reshape(width, width) for table in tables])
    inverses, log_determinants = invert_correlations(matrices)
    np.testing.assert_allclose(inverses, np.linalg.inv(matrices), rtol=1e-7, atol=1e-8)
    np.testing.assert_allclose(log_determinants, np.linalg.slogdet(matrices)[1], atol=1e-9)
    np.testing.assert_array_equal(invert_correlations(matrices[-1])[0], inverses[-1])
