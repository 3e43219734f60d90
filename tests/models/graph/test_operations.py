"""Each operation on many cases at once, against PyTensor on one case at a time."""

import numpy as np
import pytensor
import pytensor.tensor as pt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytensor.compile.mode import Mode
from pytensor.conditional import ifelse

from bayessim.models.graph.program import DensityProgram, Program

FIXED = pt.as_tensor(np.arange(12.0).reshape(3, 4) / 7)
CUBE = pt.as_tensor(np.arange(36.0).reshape(3, 3, 4))
SPD = np.array([[2, 0.5, 0], [0.5, 1, 0.2], [0, 0.2, 3]])
# Functions of a vector (3,), a matrix (3, 4) and an index in 0..2.
EXPRESSIONS = {
    "broadcast": lambda v, m, i: v[:, None] * m + i - FIXED,
    "booleans": lambda v, m, i: (v > 0) * 1 + (v > 1) + (~(v > 0) | pt.eq(i, 1)),
    "integer division": lambda v, m, i: pt.stack([i / 3, i // 2, i % 2, pt.log(i + 1), 2**i]),
    "clip": lambda v, m, i: pt.stack([pt.clip(v, -1, 1), pt.clip(v, 0, v), pt.clip(v, v, 0)]),
    "stable": lambda v, m, i: pt.softplus(30 * v) + pt.log1mexp(-abs(v)) + pt.sigmoid(v),
    "special": lambda v, m, i: pt.gammaln(abs(v)) + pt.erfc(v) + pt.tri_gamma(abs(v) + 1),
    "rounding": lambda v, m, i: pt.round(v) + pt.floor(v) + v.astype("int64") + pt.sign(v),
    "switch": lambda v, m, i: pt.switch(i > 0, v, 0) + pt.switch(v > 99, 1, i),
    "ifelse": lambda v, m, i: ifelse(i > 0, v, v * 2),
    "reductions": lambda v, m, i: m.sum(0) + m.max() + m.min(1)[0] + v.prod() + m.mean(0) + v.var(),
    "logic": lambda v, m, i: (m > 0).any(0) + 2 * (m > -1).all() + (m > 0).sum(0),
    "argmax": lambda v, m, i: m.argmax(1) + m.argmax() + v.argmin(),
    "softmax": lambda v, m, i: pt.special.softmax(m, axis=0) + pt.logsumexp(m, axis=1)[:, None],
    "cumulative": lambda v, m, i: m.cumsum(1) + m.cumprod(0) + m.cumsum()[:4],
    "bins": lambda v, m, i: pt.searchsorted(FIXED[0], m) + pt.searchsorted([0, 1], i, "right"),
    "sort": lambda v, m, i: pt.sort(m, axis=-1) + pt.argsort(v)[:, None],
    "reshape": lambda v, m, i: m.T.reshape((2, -1)) + pt.tile(v, 2) + pt.repeat(v, 2),
    "join": lambda v, m, i: pt.concatenate([m, FIXED, v[:, None]], axis=-1),
    "split": lambda v, m, i: pt.split(m, [1, 3], n_splits=2, axis=-1)[1],
    "alloc": lambda v, m, i: pt.broadcast_to(v, (2, 3)) + pt.ones_like(v) + pt.full((3,), i),
    "slices": lambda v, m, i: m[::-1, 1:3] + m[[0, 2, 2], :2] + m[[0, 1], [3, 2]],
    "random row": lambda v, m, i: FIXED[i] + m[i] + m[-i] + v[i],
    "random column": lambda v, m, i: FIXED[:, i] + m[:, i] + m[i, i] + FIXED[i, 1],
    "random arrays": lambda v, m, i: m[:, (v > 0) * 1] + FIXED[(v > 0) * 2, i] + m[i, 1:],
    "split indices": lambda v, m, i: (
        CUBE[(v > 0) * 1, :, i] + CUBE[:, i, (v > 0) * 1] + CUBE[i, :, i]
    ),
    "assignment": lambda v, m, i: m[:, 0].set(v)[[0, 0], 1].inc(v[:2])[i].set(1.0),
    "fixed target": lambda v, m, i: FIXED[:, 1].inc(v),
    "products": lambda v, m, i: v @ FIXED + FIXED.T @ v + v @ m + (m.T @ FIXED)[0] + v @ v,
    "stacked products": lambda v, m, i: (CUBE @ m.T) + (m @ CUBE.mT) + pt.outer(v, v),
    "einsum": lambda v, m, i: pt.einsum("ij,i->j", m, v),
    "diagonal": lambda v, m, i: pt.diag(v) + pt.diagonal(m) + pt.tril(m[:, :3]),
    "cholesky": lambda v, m, i: pt.linalg.cholesky(m @ m.T + SPD),
    "triangular": lambda v, m, i: (
        pt.linalg.solve_triangular(SPD, v, lower=True)
        + pt.linalg.solve_triangular(m @ m.T + SPD, v, lower=False)
    ),
    "linear algebra": lambda v, m, i: pt.linalg.solve(m @ m.T + SPD, v) * pt.linalg.det(m[:, :3]),
    "scan": lambda v, m, i: pytensor.scan(
        lambda row, last: last / 2 + row * i, [m], [FIXED[0]], return_updates=False
    ),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_batched_operation(name):
    inputs = [pt.tensor(shape=(3,)), pt.tensor(shape=(3, 4)), pt.lscalar()]
    output = EXPRESSIONS[name](*inputs)
    one_case = pytensor.function(
        inputs, output, mode=Mode(linker="py", optimizer=None), on_unused_input="ignore"
    )
    program = Program([output], inputs)

    # Counts of 3 and 4 would hide a mix-up between the case axis and another.
    @settings(max_examples=6)
    @given(st.integers(0, 10**6), st.sampled_from([1, 3, 4, 7]))
    def check(seed, count):
        rng = np.random.default_rng(seed)
        values = [rng.normal(size=(3, count)), rng.normal(size=(3, 4, count))]
        values.append(rng.integers(3, size=count))
        expected = np.stack([one_case(*(v[..., i] for v in values)) for i in range(count)], -1)
        np.testing.assert_allclose(program(*values)[0], expected, rtol=1e-9, atol=1e-12)

    check()


@pytest.mark.parametrize("build", [Program, DensityProgram])
def test_a_value_that_meets_a_threshold_has_numpys_last_digit(build):
    k, counts = pt.dscalar(), np.arange(1.0, 5000)
    graphs = [pt.floor(k ** (1 / 3)), pt.floor(pt.log(k) / np.log(2)), pt.exp(pt.log(k)) >= k]
    expected = [
        np.floor(counts ** (1 / 3)),
        np.floor(np.log(counts) / np.log(2)),
        np.exp(np.log(counts)) >= counts,
    ]
    np.testing.assert_array_equal(build(graphs, [k])(counts), expected)


def test_a_density_program_is_right_to_within_rounding():
    x, values = pt.dscalar(), np.append(np.linspace(-2, 9, 500), [0, np.inf, np.nan])
    graphs = [pt.log(x), pt.log1p(x), pt.exp(x), x**1.7, x**-0.3, x**2]
    found, expected = DensityProgram(graphs, [x])(values), Program(graphs, [x])(values)
    np.testing.assert_allclose(found, expected, rtol=1e-14)
