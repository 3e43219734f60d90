"""Find where a rule changes its action along one column, from its scores alone.

Each round looks closely at the gaps where the action changes, and around each dip where another
action comes near enough to winning that it might do so between two points.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from bayessim.analytic.line.regions import Regions
from bayessim.core import Declined
from bayessim.numerics.arrays import EPS, POLE, Bools, Floats, Ints
from bayessim.numerics.decision import TIE, least_loss

_MOST_ROUNDS = 60
_FLICKER = 1e-6  # in the log odds
_JUMP = 1e-3  # in the log odds, from one float to the next
_LADDER = 4.0 ** np.arange(20)

type _Cuts = tuple[Ints, Floats, Ints, Floats]  # the fields of `Regions`


@dataclass(frozen=True, eq=False)
class _Look:
    """What a rule makes of points (b, n)."""

    action: Ints
    margin: Floats  # (b, n, A) each action's log expected loss above the least
    noise: Floats  # margins below this are ties, or rounding
    possible: Bools
    top: Floats  # the highest score
    least: Floats  # the log of the least expected loss above the unavoidable, relative to `top`


@dataclass(frozen=True, eq=False)
class Search:
    scores: Callable[[Floats, Ints], Floats]  # points (b, n) and their rules (b,) to (b, n, K)
    loss: Floats
    integer: bool
    # Where scores are log densities: tails this far below the expected loss, in logs, are skipped.
    depth: float | None

    def regions(self, grid: Floats, rules: Ints, span: tuple[float, float]) -> Regions:
        """From a first grid, for classes that lie mostly within `span`."""
        points = np.broadcast_to(grid, (len(rules), len(grid)))
        look = self._look(points, rules)
        if self.depth is not None:
            _ignore_empty_tails(look, grid, span, self.depth)
        _ignore_far_ties(look, grid, span)
        first = look.action[np.arange(len(rules)), look.possible.argmax(axis=1)]
        most = len(rules) * (len(grid) // 8)
        found = [(rules, np.full(len(rules), -np.inf), first, np.zeros(len(rules)))]
        for _ in range(_MOST_ROUNDS):
            action = _carry(look, first)
            changes, dips = action[:, 1:] != action[:, :-1], self._dips(points, look)
            if noisy := self._flickering(look, action, changes).tolist():
                found.append(_collapsed(points[noisy], action[noisy], changes[noisy], rules[noisy]))
                changes[noisy], dips[noisy] = False, False
            row, i = np.nonzero(changes)
            done = self._settled(points, look, action, row, i)
            found.append(self._cuts(points, action, rules, row[done], i[done]))
            changes[row[done], i[done]] = False
            row, i, last = _brackets(changes, dips)
            if not len(row):
                return Regions.tidy(*map(np.concatenate, zip(*found, strict=True)))
            count = 129 if len(row) < 32 else 17
            if len(row) > most:
                break
            rules, first = rules[row], action[row, i]
            points = np.linspace(points[row, i], points[row, last], count, axis=1)
            points = np.floor(points) if self.integer else points
            look = self._look(points, rules)
        raise Declined("the rule changes its action too often to trace along the feature")

    def _look(self, points: Floats, rules: Ints) -> _Look:
        scores = self.scores(points, rules).reshape(points.size, -1)
        peak = scores.max(axis=1, keepdims=True)
        possible = np.abs(peak[:, 0]) < POLE
        scores[~possible] = peak[~possible] = 0
        excess = self.loss - self.loss.min(axis=1, keepdims=True)
        expected = np.log(np.exp(scores - peak) @ excess)
        margin = np.fmax(expected - expected.min(axis=1, keepdims=True), 0)
        margin[~possible] = np.inf
        return _Look(
            least_loss(scores, self.loss).reshape(points.shape),
            margin.reshape(*points.shape, -1),
            (2 * TIE + 16 * EPS * np.abs(peak)).reshape(points.shape),
            possible.reshape(points.shape),
            peak.reshape(points.shape),
            expected.min(axis=1).reshape(points.shape),
        )

    def _flickering(self, look: _Look, action: Ints, changes: Bools) -> Ints:
        """Rows so close around a threshold that the densities' own rounding decides."""
        rows = np.flatnonzero((changes.sum(axis=1) > 2) & (not self.integer))
        taken = (look.margin[row][:, np.unique(action[row])] for row in rows)
        return rows[[margins.max() < _FLICKER for margins in taken]] if len(rows) else rows

    def _settled(self, points: Floats, look: _Look, action: Ints, row: Ints, i: Ints) -> Bools:
        low, high = points[row, i], points[row, i + 1]
        if self.integer:
            return high - low <= 1
        return (np.nextafter(low, high) >= high) | (_contest(look, action, row, i) < 1)

    def _cuts(self, points: Floats, action: Ints, rules: Ints, row: Ints, i: Ints) -> _Cuts:
        low, high, rule = points[row, i], points[row, i + 1], rules[row]
        before, after = action[row, i], action[row, i + 1]
        if self.integer or not len(row):
            return rule, high - 0.5, after, np.zeros(len(row))
        # The threshold is no further off than twice the distance to a clear decision.
        steps = (high - low)[:, None] * _LADDER
        look = self._look(np.hstack([high[:, None] - steps, low[:, None] + steps]), rule)
        each = np.arange(len(row))
        gap = np.maximum(look.margin[each, :, before], look.margin[each, :, after])
        clear = (gap > look.noise).reshape(len(row), 2, -1)
        slack = 2 * np.where(clear.any(axis=1), steps, steps[:, -1:]).min(axis=1)
        for j in np.flatnonzero(gap[:, [0, len(_LADDER)]].max(axis=1) > _JUMP):
            # A jump between two floats is the edge of a support, which is the rounder of them.
            high[j], slack[j] = min(low[j], high[j], key=lambda x: len(str(x))), 0
        return rule, high, after, slack

    def _dips(self, points: Floats, look: _Look) -> Bools:
        margin, gaps = look.margin, np.diff(points)[..., None]
        inner, fall, rise = margin[:, 1:-1], margin[:, :-2], margin[:, 2:]
        ratio = gaps[:, 1:] / gaps[:, :-1]
        # A convex margin can sink no lower than the lines through the neighbouring points.
        reach = 2 * np.maximum((fall - inner) * ratio, (rise - inner) / ratio)
        dips = (inner <= fall) & (inner < rise) & (inner < reach)
        dips &= (inner > 100 * look.noise[:, 1:-1, None]) & look.possible[:, 1:-1, None]
        smallest = 2 if self.integer else 8 * np.spacing(np.abs(points[:, 1:-1]))
        return dips.any(axis=2) & (points[:, 2:] - points[:, :-2] > smallest)


def _brackets(changes: Bools, dips: Bools) -> tuple[Ints, Ints, Ints]:
    """Row, first and last point of each stretch to look at. Overlapping ones would multiply."""
    near = np.pad(dips, [(0, 0), (2, 2)])
    dipping = near[:, 1:] | near[:, :-1]  # by gap, with one more at each end
    row, first = np.nonzero(dipping[:, 1:] & ~dipping[:, :-1])
    last = np.nonzero(~dipping[:, 1:] & dipping[:, :-1])[1]
    plain_row, plain = np.nonzero(changes & ~dipping[:, 1:-1])
    return np.append(row, plain_row), np.append(first, plain), np.append(last, plain + 1)


def _collapsed(points: Floats, action: Ints, changes: Bools, rules: Ints) -> _Cuts:
    """One cut for each row, somewhere among its changes."""
    width = changes.sum(axis=1) * (points[:, 1] - points[:, 0])
    return rules, points[np.arange(len(rules)), changes.argmax(axis=1)], action[:, -1], 4 * width


def _ignore_empty_tails(look: _Look, grid: Floats, span: tuple[float, float], depth: float) -> None:
    """Where next to nothing lies, library densities may be noise, and cannot matter."""
    log_mass = np.where(look.possible, look.top + np.log(np.gradient(grid)), -np.inf)
    floor = (log_mass + look.least).max(axis=1, keepdims=True) - depth - 8
    matters = (log_mass >= floor) | ((span[0] <= grid) & (grid <= span[1]))
    inside = np.maximum.accumulate(matters, 1) & np.maximum.accumulate(matters[:, ::-1], 1)[:, ::-1]
    look.possible[~maximum_filter1d(inside, 3, axis=1)] = False


def _ignore_far_ties(look: _Look, grid: Floats, span: tuple[float, float]) -> None:
    """Far outside the span, a tie is only a lack of digits: keep the action from further in."""
    low, high = span
    action = _carry(look, look.action[:, 0])
    far = (np.diff(grid) > high - low) & ((grid[1:] < low) | (grid[:-1] > high))
    row, i = np.nonzero((action[:, 1:] != action[:, :-1]) & far)
    tied = _contest(look, action, row, i) < 1e4
    for rule, gap in zip(row[tied], i[tied], strict=True):
        look.possible[rule, slice(gap + 1) if grid[gap] < low else slice(gap + 1, None)] = False


def _carry(look: _Look, first: Ints) -> Ints:
    """The actions, with the last one carried across points that no class can produce."""
    action = look.action.copy()
    action[:, 0] = first
    latest = np.maximum.accumulate(look.possible * np.arange(action.shape[1]), axis=1)
    return np.take_along_axis(action, latest, axis=1)


def _contest(look: _Look, action: Ints, row: Ints, i: Ints) -> Floats:
    """How far apart two actions are at the ends of a gap where they change, in units of noise."""
    left = look.margin[row, i, action[row, i + 1]]
    right = look.margin[row, i + 1, action[row, i]]
    return np.maximum(left, right) / np.maximum(look.noise[row, i], look.noise[row, i + 1])
