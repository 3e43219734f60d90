"""Find where a rule changes its action along one column, from its scores alone.

It is a bracketing search on ever finer grids. Each round zooms in on the gaps where the action
changes, and around each dip where another action comes near enough to winning that it might do so
between two points. All the brackets of a round are rows of one array.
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
_STEPS_AWAY = 4.0 ** np.arange(20)  # from a threshold, in widths of its last gap
_FAR_TIE = 1e4  # in units of noise


@dataclass(frozen=True, eq=False)
class _Decisions:
    """What the rules make of b rows of n points. Arrays are (b, n) unless noted."""

    points: Floats
    rules: Ints  # (b,)
    action: Ints
    margin: Floats  # (b, n, A) each action's log expected loss above the least
    noise: Floats  # margins below this are ties, or rounding
    possible: Bools  # false where no class can produce the point, or it cannot matter
    top_score: Floats
    log_regret: Floats  # the least expected loss above the unavoidable, relative to `top_score`

    def carried_actions(self, first: Ints) -> Ints:
        """The actions from `first` (b,) on, with the last carried across impossible points."""
        action = self.action.copy()
        action[:, 0] = first
        positions = np.where(self.possible, np.arange(action.shape[1]), 0)
        return np.take_along_axis(action, np.maximum.accumulate(positions, axis=1), axis=1)

    def separation(self, action: Ints, row: Ints, gap: Ints) -> Floats:
        """How far apart two actions are at the ends of gaps where they swap, in units of noise."""
        left = self.margin[row, gap, action[row, gap + 1]]
        right = self.margin[row, gap + 1, action[row, gap]]
        noise = np.maximum(self.noise[row, gap], self.noise[row, gap + 1])
        return np.maximum(left, right) / noise


@dataclass(frozen=True, eq=False)
class ThresholdSearch:
    scores: Callable[[Floats, Ints], Floats]  # points (b, n) and their rules (b,) to (b, n, K)
    loss: Floats
    integer: bool
    # Where scores are log densities: tails this far below the expected loss, in logs, are skipped.
    depth: float | None

    def regions(self, grid: Floats, rules: Ints, bulk: tuple[float, float]) -> Regions:
        """From a first grid, for classes that lie mostly within `bulk`."""
        count = len(rules)
        decisions = self._decide(np.broadcast_to(grid, (count, len(grid))), rules)
        if self.depth is not None:
            _ignore_empty_tails(decisions, grid, bulk, self.depth)
        _ignore_far_ties(decisions, grid, bulk)
        first_action = decisions.action[np.arange(count), decisions.possible.argmax(axis=1)]
        found = [Regions(rules, np.full(count, -np.inf), first_action, np.zeros(count))]
        most_brackets = count * (len(grid) // 8)
        for _ in range(_MOST_ROUNDS):
            action = decisions.carried_actions(first_action)
            changes = action[:, 1:] != action[:, :-1]
            dips = self._dips(decisions)

            noisy = self._flickering_rows(decisions, action, changes)
            if noisy:
                found.append(_one_cut_a_row(decisions, action, changes, noisy))
                changes[noisy] = False
                dips[noisy] = False

            row, gap = self._settled_gaps(decisions, action, changes)
            found.append(self._cuts(decisions, action, row, gap))
            changes[row, gap] = False

            row, start, end = _brackets(changes, dips)
            if not len(row):
                return Regions.joined(found).tidied()
            if len(row) > most_brackets:
                break
            first_action = action[row, start]
            decisions = self._zoom(decisions, row, start, end)
        raise Declined("the rule changes its action too often to trace along the feature")

    def _decide(self, points: Floats, rules: Ints) -> _Decisions:
        scores = self.scores(points, rules).reshape(points.size, -1)
        top = scores.max(axis=1, keepdims=True)
        possible = np.abs(top[:, 0]) < POLE
        scores[~possible] = 0
        top[~possible] = 0
        regret = self.loss - self.loss.min(axis=1, keepdims=True)
        log_regrets = np.log(np.exp(scores - top) @ regret)
        least = log_regrets.min(axis=1, keepdims=True)
        margin = np.fmax(log_regrets - least, 0)
        margin[~possible] = np.inf
        return _Decisions(
            points=points,
            rules=rules,
            action=least_loss(scores, self.loss).reshape(points.shape),
            margin=margin.reshape(*points.shape, -1),
            noise=(2 * TIE + 16 * EPS * np.abs(top)).reshape(points.shape),
            possible=possible.reshape(points.shape),
            top_score=top.reshape(points.shape),
            log_regret=least.reshape(points.shape),
        )

    def _zoom(self, decisions: _Decisions, row: Ints, start: Ints, end: Ints) -> _Decisions:
        # A round has a fixed cost, so a few brackets may as well be cut finely.
        count = 129 if len(row) < 32 else 17
        points = np.linspace(
            decisions.points[row, start], decisions.points[row, end], count, axis=1
        )
        return self._decide(np.floor(points) if self.integer else points, decisions.rules[row])

    def _flickering_rows(self, decisions: _Decisions, action: Ints, changes: Bools) -> list[int]:
        """Rows so close around a threshold that the densities' own rounding decides."""
        if self.integer:
            return []
        return [
            row
            for row in np.flatnonzero(changes.sum(axis=1) > 2).tolist()
            if decisions.margin[row][:, np.unique(action[row])].max() < _FLICKER
        ]

    def _settled_gaps(
        self, decisions: _Decisions, action: Ints, changes: Bools
    ) -> tuple[Ints, Ints]:
        """The rows and gaps of the changes that no finer grid could place better."""
        row, gap = np.nonzero(changes)
        low, high = decisions.points[row, gap], decisions.points[row, gap + 1]
        if self.integer:
            settled = high - low <= 1
        else:
            are_neighbours = np.nextafter(low, high) >= high
            settled = are_neighbours | (decisions.separation(action, row, gap) < 1)
        return row[settled], gap[settled]

    def _cuts(self, decisions: _Decisions, action: Ints, row: Ints, gap: Ints) -> Regions:
        low, high = decisions.points[row, gap], decisions.points[row, gap + 1]
        before, after = action[row, gap], action[row, gap + 1]
        rules = decisions.rules[row]
        if self.integer or not len(row):
            return Regions(rules, high - 0.5, after, np.zeros(len(row)))
        # The threshold is no further off than twice the distance to a clear decision.
        steps = (high - low)[:, None] * _STEPS_AWAY
        around = self._decide(np.hstack([high[:, None] - steps, low[:, None] + steps]), rules)
        each = np.arange(len(row))
        margin = np.maximum(around.margin[each, :, before], around.margin[each, :, after])
        is_clear = (margin > around.noise).reshape(len(row), 2, -1).any(axis=1)
        slack = 2 * np.where(is_clear, steps, steps[:, -1:]).min(axis=1)
        at_ends = margin[:, [0, len(_STEPS_AWAY)]]
        for cut in np.flatnonzero(at_ends.max(axis=1) > _JUMP):
            # A jump between two floats is the edge of a support, which is the rounder of them.
            high[cut] = min(low[cut], high[cut], key=lambda x: len(str(x)))
            slack[cut] = 0
        return Regions(rules, high, after, slack)

    def _dips(self, decisions: _Decisions) -> Bools:
        """The inner points (b, n - 2) at which some margin has a minimum that might reach zero."""
        points, margin = decisions.points, decisions.margin
        before, here, after = margin[:, :-2], margin[:, 1:-1], margin[:, 2:]
        widths = np.diff(points)[..., None]
        ratio = widths[:, 1:] / widths[:, :-1]
        # A convex margin can sink no lower than the lines through the neighbouring points.
        furthest_fall = 2 * np.maximum((before - here) * ratio, (after - here) / ratio)
        dips = (here <= before) & (here < after) & (here < furthest_fall)
        dips &= (here > 100 * decisions.noise[:, 1:-1, None]) & decisions.possible[:, 1:-1, None]
        narrowest = 2 if self.integer else 8 * np.spacing(np.abs(points[:, 1:-1]))
        return dips.any(axis=2) & (points[:, 2:] - points[:, :-2] > narrowest)


def _brackets(changes: Bools, dips: Bools) -> tuple[Ints, Ints, Ints]:
    """Row, first and last point of each stretch to zoom in on.

    Neighbouring dips share one bracket, since overlapping ones would multiply in each round.
    """
    padded = np.pad(dips, [(0, 0), (2, 2)])
    beside_dip = padded[:, 1:] | padded[:, :-1]  # by gap, with one more at each end
    dip_row, dip_start = np.nonzero(beside_dip[:, 1:] & ~beside_dip[:, :-1])
    _, dip_end = np.nonzero(~beside_dip[:, 1:] & beside_dip[:, :-1])
    row, gap = np.nonzero(changes & ~beside_dip[:, 1:-1])
    return np.append(dip_row, row), np.append(dip_start, gap), np.append(dip_end, gap + 1)


def _one_cut_a_row(decisions: _Decisions, action: Ints, changes: Bools, rows: list[int]) -> Regions:
    """At the first of each row's changes, with slack enough to cover the rest."""
    points = decisions.points
    starts = points[rows, changes[rows].argmax(axis=1)]
    slack = 4 * changes[rows].sum(axis=1) * (points[rows, 1] - points[rows, 0])
    return Regions(decisions.rules[rows], starts, action[rows, -1], slack)


def _ignore_empty_tails(
    decisions: _Decisions, grid: Floats, bulk: tuple[float, float], depth: float
) -> None:
    """Where next to nothing lies, library densities may be noise, and cannot matter."""
    low, high = bulk
    log_mass = decisions.top_score + np.log(np.gradient(grid))
    log_mass[~decisions.possible] = -np.inf
    floor = (log_mass + decisions.log_regret).max(axis=1, keepdims=True) - depth - 8
    matters = (log_mass >= floor) | ((low <= grid) & (grid <= high))
    from_first = np.maximum.accumulate(matters, axis=1)
    up_to_last = np.maximum.accumulate(matters[:, ::-1], axis=1)[:, ::-1]
    with_neighbours = maximum_filter1d(from_first & up_to_last, 3, axis=1)
    decisions.possible[~with_neighbours] = False


def _ignore_far_ties(decisions: _Decisions, grid: Floats, bulk: tuple[float, float]) -> None:
    """Far outside the bulk, a tie is only a lack of digits: keep the action from further in."""
    low, high = bulk
    action = decisions.carried_actions(decisions.action[:, 0])
    is_far = (np.diff(grid) > high - low) & ((grid[1:] < low) | (grid[:-1] > high))
    rows, gaps = np.nonzero((action[:, 1:] != action[:, :-1]) & is_far)
    tied = decisions.separation(action, rows, gaps) < _FAR_TIE
    for row, gap in zip(rows[tied], gaps[tied], strict=True):
        if grid[gap] < low:
            decisions.possible[row, : gap + 1] = False
        else:
            decisions.possible[row, gap + 1 :] = False
