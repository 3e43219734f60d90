"""How well predicted risks rank the cases: the areas under the ROC and precision-recall curves.

Both come from one pass over the weighted cases, from the highest risk down. Tied cases count half
towards the ROC area (the Mann-Whitney statistic), and enter the precision-recall curve together.
"""

from functools import partial

import numpy as np

from bayessim.evaluation.assessment import Assessment
from bayessim.evaluation.forecasts import Forecasts
from bayessim.evaluation.measured import Measured
from bayessim.evaluation.measures.measure import averaged_over, events_of
from bayessim.numerics.arrays import HUGE, Floats, Ints
from bayessim.numerics.jit import inner_kernel, kernel

_TIED_WITHIN = 1e-12  # log odds; equal risks may differ by rounding
_ROC, _PRECISION_RECALL = 0, 1


def auc(assessment: Assessment, event: str | None = None) -> Measured:
    events = events_of(assessment.problem, event)
    return assessment.of_forecasts(averaged_over(events, partial(_area, curve=_ROC)))


def average_precision(assessment: Assessment, event: str | None = None) -> Measured:
    events = events_of(assessment.problem, event)
    return assessment.of_forecasts(averaged_over(events, partial(_area, curve=_PRECISION_RECALL)))


def _area(forecasts: Forecasts, event: int, curve: int) -> Floats:
    point_masses = forecasts.cases.kind == "point masses"

    def areas(log_odds: Floats, events: Floats, others: Floats) -> Floats:
        keys = -log_odds
        return _sweep(keys, _rough_order(keys), events, others, curve, point_masses)

    return forecasts.by_row(event, areas)


def _rough_order(keys: Floats) -> Ints:
    """As `argsort`, but blind to the keys' last digits, and several times as fast.

    Those digits are overwritten with each key's position, which a plain sort then carries along.
    """
    count = keys.shape[1]
    last_digits = 2 ** (count - 1).bit_length() - 1
    marked = _with_positions(keys, last_digits)
    marked.sort()
    bits = marked.view(np.int64)
    bits &= last_digits
    return bits


@kernel
def _with_positions(keys: Floats, last_digits: int) -> Floats:
    marked = np.empty(keys.shape, dtype=np.int64)
    for row in range(len(keys)):
        for i in range(keys.shape[1]):
            key = keys[row, i] if keys[row, i] > -HUGE else -HUGE  # only a finite one has digits
            bits = np.float64(key if key < HUGE else HUGE).view(np.int64)
            marked[row, i] = (bits & ~last_digits) | i
    return marked.view(np.float64)


@kernel
def _sweep(
    keys: Floats, order: Ints, events: Floats, others: Floats, curve: int, point_masses: bool
) -> Floats:
    """The area for each row of `keys`, taking its cases from the lowest key up."""
    areas = np.empty(len(keys))
    for row in range(len(keys)):
        key, own_events, own_others = (
            keys[row],
            events[row % len(events)],
            others[row % len(others)],
        )
        area, was_in_order = _swept(key, order[row], own_events, own_others, curve, point_masses)
        if not was_in_order:
            exact_order = np.argsort(key, kind="mergesort")
            area, _ = _swept(key, exact_order, own_events, own_others, curve, point_masses)
        areas[row] = area
    return areas


@inner_kernel
def _swept(
    keys: Floats, order: Ints, events: Floats, others: Floats, curve: int, point_masses: bool
) -> tuple[float, bool]:
    """The area, and whether `order` did sort the keys."""
    events_above = others_above = tied_events = tied_others = area = 0.0
    tied_key, tied_count, in_order = keys[order[0]], 0, True
    for rank in range(len(keys)):
        tied_events += events[order[rank]]
        tied_others += others[order[rank]]
        tied_count += 1
        if rank + 1 < len(keys):
            next_key = keys[order[rank + 1]]
            if not next_key > tied_key + _TIED_WITHIN:
                in_order &= not next_key < tied_key - _TIED_WITHIN
                continue
            tied_key = next_key
        if curve == _ROC:
            area += tied_others * (events_above + tied_events / 2)
        else:
            # A lone sampled case stands for a range of risks, half of which lie above it.
            included = 1.0 if point_masses or tied_count > 1 else 0.5
            hits = events_above + included * tied_events
            if hits > 0:
                area += tied_events * (hits / (hits + others_above + included * tied_others))
        events_above += tied_events
        others_above += tied_others
        tied_events, tied_others, tied_count = 0.0, 0.0, 0
    return area / (events_above * others_above if curve == _ROC else events_above), in_order
