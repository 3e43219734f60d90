"""The action most often taken on the cases that land at each place of a plane.

A kernel vote follows any shape, but its noise bends a straight boundary. So multinomial logistic
regressions of degree 1 and 2 are tried first, and the simplest is kept that matches the cases'
actions about as often as the vote does.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.optimize import minimize
from scipy.special import log_softmax

from bayessim.numerics.arrays import Floats, Ints

NO_ACTION = -1
_AGREEMENT_GIVEN_UP = 0.005  # for a simpler boundary
_MOST_FITTED_ACTIONS, _MOST_FITTED_CASES = 12, 4000
_LEAST_CASES_NEARBY = 0.06  # within a kernel's width; emptier places take no action
_RIDGE = 1e-7


def majority_actions(
    actions: Ints, weights: Floats, positions: Sequence[Floats], grids: Sequence[Floats]
) -> Ints:
    """Actions on (y, x). `positions` and `grids` each hold the x values and then the y values."""
    side = len(grids[0])
    # Each case's place, from 0 to 1 across the grid.
    x, y = ((at - grid[0]) / np.ptp(grid) for at, grid in zip(positions, grids, strict=True))
    inside = (np.minimum(x, y) >= 0) & (np.maximum(x, y) <= 1)
    x, y, weights = x[inside], y[inside], weights[inside]
    taken, choices = np.unique(actions[inside], return_inverse=True)
    nearest = tuple(np.rint(at * (side - 1)).astype(int) for at in (y, x))
    bandwidth = side / 40 * max(1e4 * len(taken) / len(x), 1) ** 0.25  # wider for fewer cases

    def smoothed(votes: Floats) -> Floats:
        counts = np.zeros((side, side))
        np.add.at(counts, nearest, votes)
        # The wide kernel decides only where cases are too few for the narrow one.
        return gaussian_filter(counts, bandwidth) + gaussian_filter(counts, 3 * bandwidth) / 2

    votes_for_each = [smoothed(weights * (choices == choice)) for choice in range(len(taken))]
    winners: Ints = np.argmax(votes_for_each, axis=0)
    if 1 < len(taken) <= _MOST_FITTED_ACTIONS:
        enough = np.mean(winners[nearest] == choices) - _AGREEMENT_GIVEN_UP
        for degree in (1, 2):
            fitted = _polynomial_regions(choices, weights, x, y, side, degree)
            if np.mean(fitted[nearest] == choices) >= enough:
                winners = fitted
                break
    occupied = smoothed(np.ones(len(x))) > _LEAST_CASES_NEARBY / bandwidth**2
    return np.where(occupied, taken[winners], NO_ACTION)


def _polynomial_regions(
    choices: Ints, weights: Floats, x: Floats, y: Floats, side: int, degree: int
) -> Ints:
    some = slice(None, None, 1 + len(x) // _MOST_FITTED_CASES)
    design = _terms(x[some], y[some], degree)
    shares = weights[some, None] / weights[some].sum()
    targets = shares * np.eye(choices.max() + 1)[choices[some]]
    shape = design.shape[1], targets.shape[1]

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        log_chances = log_softmax(design @ flat.reshape(shape), axis=1)
        gradient = design.T @ (shares * np.exp(log_chances) - targets)
        loss = _RIDGE * (flat @ flat) / 2 - (targets * log_chances).sum()
        return loss, gradient.ravel() + _RIDGE * flat

    start, options = np.zeros(shape).ravel(), {"maxiter": 60}
    fit = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    grid_x, grid_y = np.meshgrid(np.linspace(0, 1, side), np.linspace(0, 1, side))
    return (_terms(grid_x, grid_y, degree) @ fit.x.reshape(shape)).argmax(axis=-1)


def _terms(x: Floats, y: Floats, degree: int) -> Floats:
    x, y = 6 * (x - 0.5), 6 * (y - 0.5)  # about standardised, which speeds the fit
    terms = [np.ones_like(x), x, y]
    if degree == 2:
        terms += [x * x, x * y, y * y]
    return np.stack(terms, axis=-1)
