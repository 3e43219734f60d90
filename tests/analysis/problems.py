"""Small populations whose answers can be worked out directly."""

import numpy as np
import pymc as pm
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import bayessim as bs


def normals(shift, priors=None, scale=1):
    return bs.from_distributions(
        {"a": pm.Normal.dist(0), "b": pm.Normal.dist(shift, scale)}, priors
    )


def masses(classes, cells=4):
    """P(cell | class) from small whole numbers, so that ties are common."""
    counts = arrays(np.int64, (classes, cells), elements=st.integers(1, 9), fill=st.nothing())
    return counts.map(lambda table: table / table.sum(axis=1, keepdims=True))


def tabled(table):
    return bs.from_distributions({f"c{k}": pm.Categorical.dist(p) for k, p in enumerate(table)})
