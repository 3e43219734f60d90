import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from bayessim.numerics.affine import affine, squared_lengths
from bayessim.numerics.small_matrices import invert_correlations, weighted_products


@given(st.integers(1, 52), st.integers(0, 600), st.booleans(), st.integers(0, 99))
def test_a_triangular_or_full_map_of_many_points(width, count, triangular, seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(width if triangular else rng.integers(1, 9), width))
    matrix, shift = np.tril(matrix) if triangular else matrix, rng.normal(size=len(matrix))
    points = rng.normal(size=(count, width)).T
    images = matrix @ points + shift[:, None]
    np.testing.assert_allclose(affine(matrix, points, shift, triangular), images, atol=1e-12)
    lengths = squared_lengths(matrix, points, shift, triangular)
    np.testing.assert_allclose(lengths, (images**2).sum(axis=0), atol=1e-12)


@given(st.integers(1, 36), st.integers(1, 70), st.integers(0, 99))
def test_inverses_are_lapacks_and_do_not_depend_on_their_neighbours(width, count, seed):
    tables = np.random.default_rng(seed).normal(size=(count, width, width + 3))
    matrices = np.array([np.corrcoef(table).reshape(width, width) for table in tables])
    inverses, log_determinants = invert_correlations(matrices)
    np.testing.assert_allclose(inverses, np.linalg.inv(matrices), rtol=1e-7, atol=1e-8)
    np.testing.assert_allclose(log_determinants, np.linalg.slogdet(matrices)[1], atol=1e-9)
    np.testing.assert_array_equal(invert_correlations(matrices[-1])[0], inverses[-1])


@given(st.integers(1, 36), st.integers(0, 70), st.integers(0, 99))
def test_weighted_products_are_those_of_a_diagonal_matrix(width, size, seed):
    rng = np.random.default_rng(seed)
    columns, weights = rng.normal(size=(3, size, width)).mT, rng.random((3, size))
    expected = [X @ np.diag(w) @ X.T for X, w in zip(columns, weights, strict=True)]
    np.testing.assert_allclose(weighted_products(columns, weights), expected, atol=1e-12)
