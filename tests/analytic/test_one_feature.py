import numpy as np
import pymc as pm
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

from tests.analytic import kit

ZERO_ONE = 1 - np.eye(2)
WIDE = np.sinh(np.sinh(np.linspace(-4.5, 4.5, 20_001)))
POSITIVE = np.geomspace(1e-30, 1e6, 40_001)
FAMILIES = {
    "student": lambda a, b: (pm.StudentT.dist(nu=a, mu=b, sigma=a), stats.t(a, b, a)),
    "gamma": lambda a, b: (pm.Gamma.dist(a, b), stats.gamma(a, scale=1 / b)),
    "weibull": lambda a, b: (pm.Weibull.dist(a, b), stats.weibull_min(a, scale=b)),
    "laplace": lambda a, b: (pm.Laplace.dist(a, b), stats.laplace(a, b)),
    "logistic": lambda a, b: (pm.Logistic.dist(a, b), stats.logistic(a, b)),
    "uniform": lambda a, b: (pm.Uniform.dist(-a, b), stats.uniform(-a, a + b)),
    "beta": lambda a, b: (pm.Beta.dist(a, b), stats.beta(a, b)),
    "pareto": lambda a, b: (pm.Pareto.dist(a, b), stats.pareto(a, scale=b)),
    "normal": lambda a, b: (pm.Normal.dist(a, b), stats.norm(a, b)),
    "lognormal": lambda a, b: (pm.LogNormal.dist(np.log(a), b / 2), stats.lognorm(b / 2, scale=a)),
}


def check_random_problem(seed):
    rng = np.random.default_rng(seed)
    classes = rng.integers(2, 5)
    names = [*rng.choice(list(FAMILIES), classes - 1), "student"]
    ours, theirs = zip(*(FAMILIES[name](*rng.uniform(0.6, 3, 2)) for name in names), strict=True)
    priors = rng.dirichlet(np.full(classes, 5))
    loss = np.column_stack(
        [rng.uniform(1, 3, (classes,) * 2) * (1 - np.eye(classes)), [0.5] * classes]
    )
    ends = np.array([law.support() for law in theirs]).ravel()
    near_ends = (ends[np.isfinite(ends), None] + np.outer([-1, 1], POSITIVE[::40]).ravel()).ravel()
    points = np.sort(np.concatenate([WIDE[::2] + 1e-7, near_ends]))
    with np.errstate(all="ignore"):
        truth = kit.line_truth(theirs, priors, loss, points)
    risk = kit.solve(kit.problem(*ours, priors=priors, costs=loss))
    assert (np.abs(risk.table.values - truth) <= risk.table.errors + 1e-11).all()
    assert risk.ecm.error <= 1e-9 * risk.ecm.value


@settings(max_examples=12)
@given(st.integers(0, 10**6))
@example(1020)  # rivals dip on both sides of a jump
def test_random_families_priors_and_costs(seed):
    check_random_problem(seed)


@pytest.mark.parametrize(
    ("ours", "theirs", "points"),
    [
        (
            [pm.Gamma.dist(2, 1), pm.Gamma.dist(200, 1)],
            [stats.gamma(2), stats.gamma(200)],
            POSITIVE,
        ),
        (
            [pm.Gamma.dist(0.01, 1), pm.Gamma.dist(2, 1)],
            [stats.gamma(0.01), stats.gamma(2)],
            POSITIVE,
        ),
        (
            [pm.Beta.dist(0.3, 0.2), pm.Beta.dist(2, 3)],
            [stats.beta(0.3, 0.2), stats.beta(2, 3)],
            np.linspace(1e-3, 0.999, 999),
        ),
        (
            [pm.Logistic.dist(1e6, 1e-3), pm.Logistic.dist(1e6 + 0.002, 1e-3)],
            [stats.logistic(1e6, 1e-3), stats.logistic(1e6 + 0.002, 1e-3)],
            1e6 + np.linspace(-0.01, 0.01, 100),
        ),
        (
            [pm.Pareto.dist(0.1, 1), pm.Pareto.dist(0.3, 1)],
            [stats.pareto(0.1), stats.pareto(0.3)],
            1 + POSITIVE,
        ),
        (
            [pm.SkewNormal.dist(mu=0, sigma=1, alpha=4), pm.Gumbel.dist(2, 1)],
            [stats.skewnorm(4), stats.gumbel_r(2)],
            np.linspace(-8, 30, 2000),
        ),
    ],
    ids=["far tail", "pole at zero", "poles at both ends", "far from zero", "no mean", "no cdf"],
)
def test_hard_families(ours, theirs, points):
    truth = kit.line_truth(theirs, [0.5, 0.5], ZERO_ONE, points)
    kit.assert_table(kit.solve(kit.problem(*ours)), truth, 1e-6 if points[0] > 1e5 else 1e-9, 1e-12)


def test_log_stays_right_past_underflow():
    error = kit.solve(kit.problem(pm.Laplace.dist(0, 1), pm.Laplace.dist(4000, 1))).tpm
    assert error.log10 == pytest.approx((-2000 - np.log(2)) / np.log(10), abs=1e-9)


def test_a_region_far_narrower_than_any_class_is_found():
    # The wider class wins everywhere but within 5e-4 of the mode.
    odds = 2 / (1 + 2e-7)
    wide, narrow = stats.cauchy(0.37, 2), stats.cauchy(0.37, 1)
    priors = np.array([odds, 1]) / (1 + odds)
    truth = kit.line_truth([wide, narrow], priors, ZERO_ONE, np.array([0, 0.37, 1]))
    risk = kit.solve(kit.problem(pm.Cauchy.dist(0.37, 2), pm.Cauchy.dist(0.37, 1), priors=priors))
    assert truth[0, 1] > 0
    kit.assert_table(risk, truth, 1e-7)


class EvenMixture:
    def __init__(self, *parts):
        self.parts = parts

    def logpdf(self, x):
        return np.logaddexp.reduce([part.logpdf(x) for part in self.parts]) - np.log(
            len(self.parts)
        )

    def cdf(self, x):
        return np.mean([part.cdf(x) for part in self.parts])

    def sf(self, x):
        return np.mean([part.sf(x) for part in self.parts])


def check_normal_mixtures(seed):
    rng = np.random.default_rng(seed)
    means, sds = rng.normal(0, 2, (3, 2)), 10 ** rng.uniform([-5, -0.3], [0, 0.3], (3, 2))
    loss = np.column_stack([rng.uniform(1, 3, (3, 3)) * (1 - np.eye(3)), [0.6] * 3])
    points = np.sort((means[..., None] + sds[..., None] * np.linspace(-15, 15, 3001)).ravel())
    theirs = [EvenMixture(*map(stats.norm, *law)) for law in zip(means, sds, strict=True)]
    truth = kit.line_truth(theirs, np.ones(3), loss, points)
    ours = [pm.NormalMixture.dist([0.5, 0.5], *law) for law in zip(means, sds, strict=True)]
    risk = kit.solve(kit.problem(*ours, costs=loss))
    assert (np.abs(risk.table.values - truth) <= risk.table.errors + 1e-14).all()
    assert risk.ecm.error <= 1e-9 * risk.ecm.value


@settings(max_examples=5)
@given(st.integers(0, 10**6))
def test_normal_mixtures_with_narrow_spikes(seed):
    check_normal_mixtures(seed)


def test_a_spike_with_heavy_tails():
    spiked = EvenMixture(stats.laplace(0, 1), stats.cauchy(3.3, 1e-6))
    ours = pm.Mixture.dist([0.5, 0.5], [pm.Laplace.dist(0, 1), pm.Cauchy.dist(3.3, 1e-6)])
    points = 3.3 + 1e-4 * np.sinh(np.linspace(-14, 14, 20_001))
    truth = kit.line_truth([spiked, stats.logistic(3)], [0.5, 0.5], ZERO_ONE, points)
    kit.assert_table(kit.solve(kit.problem(ours, pm.Logistic.dist(3, 1))), truth, 1e-9, 1e-11)


@pytest.mark.parametrize("start", [0.3, 0.7, 5])
def test_disjoint_supports_have_no_error(start):
    risk = kit.solve(kit.problem(pm.Uniform.dist(0.1, 0.3), pm.Uniform.dist(start, 6)))
    assert risk.tpm.value == 0


def test_a_tie_over_an_interval_goes_to_the_first_action():
    risk = kit.solve(kit.problem(pm.Uniform.dist(1, 3), pm.Uniform.dist(0, 2)))
    kit.assert_table(risk, [[1, 0], [0.5, 0.5]], 1e-9)
    twins = kit.solve(kit.problem(pm.Cauchy.dist(2, 1), pm.Cauchy.dist(0, 1), pm.Cauchy.dist(0, 1)))
    kit.assert_table(twins, [[0.75, 0.25, 0], [0.25, 0.75, 0], [0.25, 0.75, 0]], 1e-9)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ([pm.Poisson.dist(1), pm.Poisson.dist(400)], [stats.poisson(1), stats.poisson(400)]),
        ([pm.Geometric.dist(1e-7), pm.Geometric.dist(1e-5)], [stats.geom(1e-7), stats.geom(1e-5)]),
        (
            [pm.NegativeBinomial.dist(n=2, p=0.1), pm.Poisson.dist(15)],
            [stats.nbinom(2, 0.1), stats.poisson(15)],
        ),
    ],
)
def test_counts(ours, theirs):
    counts = np.arange(0, 2_000_000 if theirs[0].mean() > 1e3 else 3000)
    chosen = np.array([law.logpmf(counts) for law in theirs]).argmax(axis=0)
    error = kit.solve(kit.problem(*ours)).tpm
    truth = (
        theirs[0].pmf(counts[chosen == 1]).sum() + theirs[1].pmf(counts[chosen == 0]).sum()
    ) / 2
    truth += theirs[1].sf(counts[-1]) / 2 * (chosen[-1] == 0)
    assert abs(error.value - truth) <= error.error + 1e-12 * truth <= 1e-9 * truth


def test_censoring_puts_masses_at_the_bounds():
    classes = [pm.Censored.dist(pm.Normal.dist(mu), lower=0, upper=3) for mu in (0, 1)]
    # Above zero the second class wins, as 0.75 φ(x - 1) > 0.25 φ(x); at zero 0.25 × 0.5 is more.
    risk = kit.solve(kit.problem(*classes, priors=[0.25, 0.75]))
    kit.assert_table(risk, [[0.5, 0.5], [stats.norm.cdf(-1), stats.norm.cdf(1)]], 1e-9)


def test_a_part_that_is_only_an_atom():
    classes = [pm.HurdleLogNormal.dist(psi=0.5, mu=mu, sigma=1) for mu in (0, 1)]
    error = kit.solve(kit.problem(*classes)).tpm
    assert abs(error.value - (0.25 + stats.norm.cdf(-0.5) / 2)) <= error.error < 1e-10


@pytest.mark.parametrize(
    ("ours", "theirs", "ends"),
    [
        (
            lambda k: pm.SkewStudentT.dist(a=2 + k, b=2),
            lambda k: stats.jf_skew_t(2 + k, 2),
            (-9, 9),
        ),
        (
            lambda k: pm.SkewNormal.dist(mu=k, sigma=1, alpha=3),
            lambda k: stats.skewnorm(3, k),
            (-3, 9),
        ),
        (
            lambda k: pm.Gamma.dist(1e5 + 500 * k, 1),
            lambda k: stats.gamma(1e5 + 500 * k),
            (9e4, 1.1e5),
        ),
    ],
)
def test_densities_that_are_noisy_far_out_or_at_the_threshold(ours, theirs, ends):
    truth = kit.line_truth([theirs(0), theirs(1)], [0.5, 0.5], ZERO_ONE, np.linspace(*ends, 99))
    kit.assert_table(kit.solve(kit.problem(ours(0), ours(1))), truth, 1e-9, slack=1e-9)


def test_a_count_is_never_mistaken_for_a_measurement():
    risk = kit.solve(kit.problem(pm.Poisson.dist(3), pm.Normal.dist(3, 2)))
    kit.assert_table(risk, np.eye(2), 1e-9)


def test_a_quadratic_rule_on_a_log_normal():
    problem = kit.problem(pm.LogNormal.dist(0, 1), pm.LogNormal.dist(1, 0.5))
    between_1_and_5 = kit.rule(problem, [0, -5], [[0], [6]], [[0], [-1]])
    inside = [np.diff(stats.norm(*law).cdf(np.log([1, 5])))[0] for law in [(0, 1), (1, 0.5)]]
    kit.assert_table(kit.solve(problem, between_1_and_5), [[1 - p, p] for p in inside], 1e-9)
