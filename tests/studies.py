"""Small studies and configs for the tests of configs, studies and commands."""

import pymc as pm

import bayessim as bs

NORMALS = """\
classes:
  healthy:
    prior: 0.3
    features:
      marker: {dist: Normal, mu: 1, sigma: 1}
  sick:
    prior: 0.7
    features:
      marker: {dist: Normal, mu: 3, sigma: 1}
simulation: {draws: 4e3}
"""
# The draws are N(2y, 1), and the density is that of N(shift × y, 1).
CUSTOM_MODEL = """\
import pymc as pm


def build(shift=2):
    with pm.Model() as model:
        y = pm.Bernoulli("y", 0.5)
        pm.CustomDist(
            "x",
            y,
            random=lambda y, rng=None, size=None: rng.normal(2 * y, 1, size),
            logp=(lambda x, y: pm.logp(pm.Normal.dist(shift * y, 1), x)) if shift else None,
        )
    return model
"""
QUICK = {"draws": 2000}


def normals(shift=2):
    return bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(shift, 1)})


def written(folder, text, name="study.yaml"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


def row(rows, **fields):
    (found,) = (r for r in rows if all(r.get(name) == value for name, value in fields.items()))
    return found
