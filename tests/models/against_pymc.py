"""A population's batched draws and densities, against PyMC's own, one row at a time."""

import numpy as np
import pymc as pm
import pytensor
from pymc.logprob import conditional_logp
from pytensor.compile.mode import Mode
from scipy import stats

# PyTensor's plain Python route: no rewrites, nothing to compile.
ROW_BY_ROW = Mode(linker="py", optimizer=None)


def flat(values):
    return np.column_stack([np.reshape(value, (len(value), -1)) for value in values])


def assert_same_distribution(ours, theirs):
    def with_products(rows):
        return np.column_stack([rows, rows[:, 1:] * rows[:, :-1]]).round(9)

    pairs = zip(with_products(ours).T, with_products(theirs).T, strict=True)
    # About 1,000 comparisons in all, so right code fails for one seed in 1,000.
    assert min(stats.ks_2samp(a, b, method="asymp").pvalue for a, b in pairs) > 1e-6


def assert_draws_match_pm_draw(model, population, count=600):
    variables = [model[name] for name in [*population.features, "y"]]
    theirs = flat(pm.draw(variables, count, random_seed=1, mode=ROW_BY_ROW))
    ours = np.column_stack(population.draw(20_000, np.random.default_rng(2)))
    assert_same_distribution(ours, theirs)


def assert_density_matches_logp(model, population):
    values = {model[name]: model[name].type() for name in [*population.features, "y"]}
    total = sum(term.sum() for term in conditional_logp(values).values())
    logp = pytensor.function(list(values.values()), total, mode=ROW_BY_ROW)
    rows, _ = population.sample(12, rng=4)
    shapes = [draw.shape.eval(mode=ROW_BY_ROW) for draw in values]

    def arguments(row):
        parts = zip(population.features.values(), values, shapes, strict=False)
        return [row[at].reshape(shape).astype(draw.dtype) for at, draw, shape in parts]

    classes = range(len(population.classes))
    with np.errstate(all="ignore"):
        expected = [[logp(*arguments(row), k) for k in classes] for row in rows]
    np.testing.assert_allclose(population.log_joint(rows), expected, rtol=1e-10, atol=1e-10)
