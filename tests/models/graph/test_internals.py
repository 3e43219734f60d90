"""What `internals` assumes, held against the installed PyMC and PyTensor."""

import re
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor
import pytensor.scalar as ps
import pytensor.tensor as pt
import pytest
from pytensor.scan.utils import until

import bayessim
from bayessim.models.graph import internals
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Family

COV = [[2.0, 0.5], [0.5, 1.0]]
SHARES = [0.25, 0.75]
POINTS = np.linspace(0, 1, 5)
# A draw of each family, and the values that its parameters should have under our names.
DRAWS = {
    Family.BERNOULLI: (lambda: pm.Bernoulli.dist(0.3), {"p": 0.3}),
    Family.BETA: (lambda: pm.Beta.dist(2, 3), {"alpha": 2, "beta": 3}),
    Family.BETA_BINOMIAL: (lambda: pm.BetaBinomial.dist(2, 3, 9), {"n": 9, "alpha": 2, "beta": 3}),
    Family.BINOMIAL: (lambda: pm.Binomial.dist(9, 0.3), {"n": 9, "p": 0.3}),
    Family.CATEGORICAL: (lambda: pm.Categorical.dist(SHARES), {"p": SHARES}),
    Family.CUSTOM: (lambda: pm.CustomDist.dist(logp=lambda value: -value), {}),
    Family.DIRAC_DELTA: (lambda: pm.DiracDelta.dist(2.5), {"c": 2.5}),
    Family.DIRICHLET: (lambda: pm.Dirichlet.dist([2, 3]), {"a": [2, 3]}),
    Family.DIRICHLET_MULTINOMIAL: (
        lambda: pm.DirichletMultinomial.dist(9, [2, 3]),
        {"n": 9, "a": [2, 3]},
    ),
    Family.DISCRETE_UNIFORM: (lambda: pm.DiscreteUniform.dist(2, 5), {"lower": 2, "upper": 5}),
    Family.FLAT: (pm.Flat.dist, {}),
    Family.GAMMA: (lambda: pm.Gamma.dist(3, 4), {"alpha": 3, "scale": 0.25}),
    Family.HALF_FLAT: (pm.HalfFlat.dist, {}),
    Family.HALF_NORMAL: (lambda: pm.HalfNormal.dist(3), {"mu": 0, "scale": 3}),
    Family.HURDLE: (lambda: pm.HurdleGamma.dist(0.5, 2, 3), {}),
    Family.HYPERGEOMETRIC: (
        lambda: pm.HyperGeometric.dist(N=10, k=3, n=4),
        {"good": 3, "bad": 7, "n": 4},
    ),
    Family.INTERPOLATED: (lambda: pm.Interpolated.dist(POINTS, POINTS), {}),
    Family.INVERSE_GAMMA: (lambda: pm.InverseGamma.dist(3, 4), {"alpha": 3, "scale": 4}),
    Family.LAPLACE: (lambda: pm.Laplace.dist(2, 3), {"mu": 2, "scale": 3}),
    Family.LKJ_CHOLESKY_COV: (
        lambda: pm.LKJCholeskyCov.dist(3, 2, pm.DiracDelta.dist(4.0), compute_corr=False),
        {"n": 2, "eta": 3, "sd": [4, 4]},
    ),
    Family.LKJ_CORR: (lambda: pm.LKJCorr.dist(n=2, eta=3), {"n": 2, "eta": 3}),
    Family.LOG_NORMAL: (lambda: pm.LogNormal.dist(2, 3), {"mu": 2, "sigma": 3}),
    Family.MIXTURE: (lambda: pm.NormalMixture.dist(SHARES, [0, 1], 1), {}),
    Family.MULTINOMIAL: (lambda: pm.Multinomial.dist(9, SHARES), {"n": 9, "p": SHARES}),
    Family.MV_NORMAL: (lambda: pm.MvNormal.dist([1, 2], COV), {"mu": [1, 2], "cov": COV}),
    Family.MV_STUDENT_T: (
        lambda: pm.MvStudentT.dist(5, mu=[1, 2], scale=COV),
        {"nu": 5, "mu": [1, 2], "cov": COV},
    ),
    Family.NEGATIVE_BINOMIAL: (lambda: pm.NegativeBinomial.dist(n=9, p=0.3), {"n": 9, "p": 0.3}),
    Family.NORMAL: (lambda: pm.Normal.dist(2, 3), {"mu": 2, "sigma": 3}),
    Family.OTHER: (lambda: pm.Gumbel.dist(0, 1), {}),
    Family.POISSON: (lambda: pm.Poisson.dist(3), {"mu": 3}),
    Family.RANDOM_WALK: (lambda: pm.GaussianRandomWalk.dist(init_dist=pm.Flat.dist(), steps=2), {}),
    Family.SIMULATOR: (lambda: pm.Simulator.dist(lambda rng, mu, size: mu, 0.0), {}),
    Family.STICK_BREAKING: (lambda: pm.StickBreakingWeights.dist(2, 3), {}),
    Family.STUDENT_T: (lambda: pm.StudentT.dist(4, mu=2, sigma=3), {"nu": 4, "mu": 2, "scale": 3}),
    Family.TRUNCATED: (lambda: pm.Truncated.dist(pm.Laplace.dist(2, 3), 4, 5), {}),
    Family.TRUNCATED_NORMAL: (lambda: pm.TruncatedNormal.dist(0, 1, lower=0), {}),
    Family.UNIFORM: (lambda: pm.Uniform.dist(2, 3), {}),
    Family.UNIT_WEIBULL: (
        lambda: fold([pm.Weibull.dist(3, 2)], inline=True)[0].owner.inputs[1],
        {"alpha": 3},
    ),
    Family.WISHART: (lambda: pm.Wishart.dist(5, COV), {}),
    Family.ZERO_SUM_NORMAL: (lambda: pm.ZeroSumNormal.dist(shape=3), {}),
}


def value_of(variable):
    return fold([variable], inline=True)[0].data


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # from building a Simulator
@pytest.mark.parametrize("family", Family, ids=lambda family: family.name)
def test_family_and_parameters(family):
    build, expected = DRAWS[family]
    draw = build()
    assert internals.family(draw) is family
    assert internals.drawn_by(draw.owner) is draw
    assert set(internals.PARAMETER_NAMES.get(family, ())) == set(expected)
    for name, value in expected.items():
        np.testing.assert_allclose(value_of(internals.parameter(draw, name)), value, rtol=1e-6)


def test_primitive_draw():
    (draw,) = fold([pm.MvNormal.dist([1, 2], COV, size=5)])
    op, parameters = draw.owner.op, internals.parameters_of(draw)
    assert internals.is_primitive(draw)
    assert not internals.is_composite(draw)
    assert internals.distribution_name(draw) == "MultivariateNormal"
    assert internals.size_input(draw).data.tolist() == [5]
    assert internals.support_ndim(draw) == 1
    assert list(map(value_of, internals.support_shape(draw))) == [2]
    assert list(internals.parameter_ndims(op)) == [1, 2]
    values = internals.run_sampler(op, np.random.default_rng(0), [np.ones(2), np.eye(2)], (7,))
    assert values.shape == (7, 2)
    for again in (
        internals.draw_with_parameters(op, parameters),
        internals.primitive_draw(op, parameters, pt.tensor(shape=(1, 2))),
    ):
        assert internals.parameters_of(again) == parameters
        assert internals.size_input(again).data is None


def test_composite_draws():
    parts = [pm.Normal.dist(1, 1), pm.Laplace.dist(2, 1)]
    mixture = pm.Mixture.dist(SHARES, parts)
    weights, components = internals.mixture_of(mixture)
    assert internals.is_composite(mixture)
    assert value_of(weights).tolist() == SHARES
    assert [part.owner.op for part in components] == [part.owner.op for part in parts]
    assert internals.is_mixture(internals.composite_like(mixture, weights, *components))

    truncated = pm.Truncated.dist(pm.Laplace.dist(2, 3), 4, 5, max_n_steps=77)
    found = internals.truncation_of(truncated)
    assert (found.base, found.most_rejections) == (parts[1].owner.op, 77)
    assert [value_of(v) for v in (*found.parameters, found.lower, found.upper)] == [2, 3, 4, 5]
    again = internals.composite_like(truncated, parts[1], 6.0, 7.0, 88)
    assert value_of(internals.truncation_of(again).upper) == 7

    weibull = pm.Weibull.dist(3, 2)
    assert list(map(value_of, internals.composite_parameters(weibull))) == [3, 2]
    assert not internals.has_density_of_inner_graph(weibull.owner.op)
    custom = pm.CustomDist.dist(dist=lambda size: pm.Normal.dist(size=size) + 1)
    assert internals.has_density_of_inner_graph(custom.owner.op)
    assert internals.is_user_defined(custom)
    assert not internals.is_user_defined(truncated)


def test_private_functions():
    assert internals.default_transform(pm.HalfNormal.dist()).name == "log"
    assert internals.default_transform(pm.Normal.dist()) is None
    custom = pm.CustomDist.dist(logp=lambda value: -value)
    assert "logp" in [name for name, _, _ in internals.density_registrations(custom)]


def test_layout_of_a_scan():
    def step(row, before_last, last, single, fixed):
        return row * fixed, before_last + last, single + row

    rows, pair, start, fixed = pt.vector(), pt.vector(), pt.scalar(), pt.scalar()
    starts = [None, {"initial": pair, "taps": [-2, -1]}, start]
    node = pytensor.scan(step, [rows], starts, [fixed], return_updates=False)[0].owner
    given = {rows: [1.0, 2.0, 3.0], pair: [4.0, 5.0], start: 6.0, fixed: 7.0}
    found = internals.scan_inputs(node, [each.data for each in fold(node.inputs, given)])
    assert (found.steps, found.carried, found.fixed) == (3, [], [7])
    assert found.sequences[0].tolist() == [1, 2, 3]
    assert [history.tolist() for history in found.histories] == [[4, 5, 0, 0, 0], [6, 0, 0, 0]]
    assert internals.scan_lags(node) == [(-2, -1), (-1,)]
    assert internals.scan_collected_count(node) == 1
    assert internals.scan_is_regular(node)
    body = internals.inner_graph(node.op)
    results = fold(body.outputs, dict(zip(body.inputs, [2.0, 3.0, 5.0, 7.0, 11.0], strict=True)))
    assert [result.data for result in results] == [3 + 5, 7 + 2, 2 * 11]

    stopping = pytensor.scan(lambda x: (x, until(x > 1)), [rows], return_updates=False)
    assert not internals.scan_is_regular(stopping.owner)


def test_deterministic_operations():
    a, b, c = (pt.tensor(shape=(3,)) for _ in range(3))
    assert internals.operands(pt.switch(a, b, c)) == internals.operands(a.clip(b, c)) == [a, b, c]
    assert internals.operands(a**b) == [a, b]
    assert isinstance(internals.scalar_op(pt.exp(a)), ps.Exp)
    assert internals.library_function(ps.exp) == (np.exp, 1)
    assert internals.perform(a.cumsum(0).owner, [np.ones(3)])[0].tolist() == [1, 2, 3]
    stack = pt.stack([a, b])
    assert list(map(internals.without_new_axes, internals.stacked_rows(stack))) == [a, b]
    assert internals.fixed_row_of(stack[1].owner, stack[1].owner.inputs) == (stack, 1)
    assert internals.indexed_axes(stack[:, [0, 2]].owner.op) == [1]
    assert internals.numpy_index(stack[1:, 2].owner.op, [1, 2]) == (slice(1, None), 2)
    assert all(map(internals.copies_elements, [stack, a[:2], a[[0, 2]], a[None]]))
    assert all(map(internals.is_indexing, [a[0], a[[0, 2]], a[0].set(1.0), a[[0, 2]].inc(1.0)]))
    assert all(map(internals.mixes_elements, [a.cumsum(0), pt.sort(a), stack @ stack.T]))
    for result in (a + b, a.sum(), a.cumsum(0), a * b, a / b, stack @ stack.T, a[1:]):
        first_only = [True] + [False] * (len(result.owner.inputs) - 1)
        assert internals.keeps_affine(result.owner, first_only)
    for result in (a * b, a / b, a.cumprod(0), pt.switch(a, b, c), stack @ stack.T):
        assert not internals.keeps_affine(result.owner, [True] * len(result.owner.inputs))
    assert internals.copied_arrays(a[1:]) == internals.copied_arrays(a[None]) == [a]
    assert internals.is_sum(a.sum())
    assert internals.is_running_sum(a.cumsum(0))
    assert not internals.is_running_sum(a.cumprod(0))
    wrapped = pytensor.wrap_py([pt.dvector], [pt.dvector])(np.sqrt)(pt.dvector())
    assert internals.calls_python(wrapped.owner)
    assert not internals.calls_python(pm.Weibull.dist(1, 1).owner)


def test_no_other_file_reaches_inside():
    """Class names as text, inputs by position, and the libraries' private names."""
    reaching = re.compile(
        r'"\w+RV"|op\)\.__name__|\.inputs\[-?\d|\bop\._\w|\.fgraph\b|\bop\.info\b'
        r"|^from (pymc|pytensor)\S* import .*\b_\w"
    )
    package = Path(bayessim.__file__).parent
    found = [
        f"{path.name}: {line.strip()}"
        for folder in ("models", "fitting")
        for path in (package / folder).rglob("*.py")
        if path.name != "internals.py"
        for line in path.read_text().splitlines()
        if reaching.search(line)
    ]
    assert found == []
