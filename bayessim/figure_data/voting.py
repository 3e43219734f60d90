"""The action most often taken on the cases that land at each place of a plane.

A kernel vote follows any shape, but its noise bends a straight boundary. So multinomial logistic
regressions of degree 1 and 2 are tried first, and the simplest is kept that matches the cases'
actions about as often as the vote does.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage
from scipy.optimize import minimize

from bayessim.numerics.arrays import HUGE, Bools, Floats, Ints
from bayessim.numerics.exponentials import exponentiate, quick_log

NO_ACTION = -1
_AGREEMENT_GIVEN_UP = 0.005  # for a simpler boundary
_MOST_FITTED_ACTIONS, _MOST_FITTED_CASES = 12, 4000
_LEAST_CASES_NEARBY = 0.06  # within a kernel's width; emptier places take no action
_FURTHEST_IN_BANDWIDTHS = 12  # smaller weights would be slow subnormal numbers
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
    taken = np.flatnonzero(np.bincount(actions[inside]))
    choices = np.searchsorted(taken, actions[inside])
    row, column = (np.rint(at * (side - 1)).astype(int) for at in (y, x))
    nearest = row * side + column
    bandwidth = side / 40 * max(1e4 * len(taken) / len(x), 1) ** 0.25  # wider for fewer cases
    narrow, wide = _smoother(side, bandwidth), _smoother(side, 3 * bandwidth)

    def by_place(votes: Floats | None) -> Floats:
        return np.bincount(nearest, votes, minlength=side**2).reshape(side, side).astype(float)

    def smoothed(counts: Floats) -> Floats:
        # The wide kernel decides only where cases are too few for the narrow one.
        return narrow @ counts @ narrow.T + wide @ counts @ wide.T / 2

    def agreement(regions: Ints) -> float:
        return float(np.mean(regions.take(nearest) == choices))

    cast = np.array([by_place(weights * (choices == choice)) for choice in range(len(taken))])
    votes = smoothed(cast)
    winners: Ints = votes.argmax(axis=0)
    if 1 < len(taken) <= _MOST_FITTED_ACTIONS:
        # The vote is judged without each place's own cases, or it would win by recalling them.
        near, far = narrow.diagonal(), wide.diagonal()
        own_votes = cast * (np.outer(near, near) + np.outer(far, far) / 2)
        enough = agreement((votes - own_votes).argmax(axis=0)) - _AGREEMENT_GIVEN_UP
        for degree in (1, 2):
            fitted = _polynomial_regions(choices, weights, x, y, side, degree)
            if agreement(fitted) >= enough:
                winners = np.where(_is_borne_out(fitted, cast), fitted, winners)
                break
    occupied = smoothed(by_place(None)) > _LEAST_CASES_NEARBY / bandwidth**2
    return np.where(occupied, taken[winners], NO_ACTION)


def _is_borne_out(regions: Ints, cast: Floats) -> Bools:
    """False in a patch where no case takes its action, such as a hyperbola's far branch."""
    borne_out = np.zeros(regions.shape, dtype=bool)
    for choice, votes in enumerate(cast):
        patches, _ = ndimage.label(regions == choice)  # numbered from 1
        borne_out |= (patches > 0) & np.isin(patches, patches[votes > 0])
    return borne_out


def _smoother(side: int, bandwidth: float) -> Floats:
    """The matrix that takes Gaussian-weighted means along one axis of the grid."""
    places = np.arange(side) / bandwidth
    distances = np.minimum(np.abs(places[:, None] - places), _FURTHEST_IN_BANDWIDTHS)
    weights = np.exp(-(distances**2) / 2)
    return weights / weights.sum(axis=1, keepdims=True)


def _polynomial_regions(
    choices: Ints, weights: Floats, x: Floats, y: Floats, side: int, degree: int
) -> Ints:
    some = slice(None, None, 1 + len(x) // _MOST_FITTED_CASES)
    design = _terms(x[some], y[some], degree)
    shares = weights[some] / weights[some].sum()
    targets = shares * (choices[some] == np.arange(choices.max() + 1)[:, None])
    shape = len(targets), len(design)

    observed = (targets @ design.T).ravel()

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        terms = flat.reshape(shape) @ design
        peaks = exponentiate(terms, -HUGE)
        totals = terms.sum(axis=0)
        expected = (terms * (shares / totals) @ design.T).ravel()
        loss = shares @ (peaks + quick_log(totals)) - flat @ observed
        return loss + _RIDGE * (flat @ flat) / 2, expected - observed + _RIDGE * flat

    start, options = np.zeros(shape).ravel(), {"maxiter": 60}
    fit = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    grid_x, grid_y = np.meshgrid(np.linspace(0, 1, side), np.linspace(0, 1, side))
    scores = fit.x.reshape(shape) @ _terms(grid_x.ravel(), grid_y.ravel(), degree)
    return scores.argmax(axis=0).reshape(side, side)


def _terms(x: Floats, y: Floats, degree: int) -> Floats:
    x, y = 6 * (x - 0.5), 6 * (y - 0.5)  # about standardised, which speeds the fit
    terms = [np.ones_like(x), x, y]
    if degree == 2:
        terms += [x * x, x * y, y * y]
    return np.array(terms)
