"""Breiman's waveform problem (Classification and Regression Trees, 1984, section 2.6)."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def build(noise: float = 1.0) -> pm.Model:
    """Each class is a random blend of two of three triangular waves, seen at 21 points."""
    early, middle, late = (np.maximum(6 - abs(np.arange(21) - peak), 0) for peak in (6, 10, 14))
    first = pt.as_tensor(np.array([early, early, late]))
    second = pt.as_tensor(np.array([late, middle, middle]))
    with pm.Model(coords={"class": ["early-late", "early-middle", "late-middle"]}) as model:
        y = pm.Categorical("y", np.full(3, 1 / 3))
        blend = pm.Uniform("blend")
        pm.Normal("x", blend * first[y] + (1 - blend) * second[y], noise)
    return model
