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
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import kernel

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
        riskiest_first = -log_odds
        order = np.argsort(riskiest_first)
        return _sweep(riskiest_first, order, events, others, point_masses)[curve]

    return forecasts.by_row(event, areas)


@kernel
def _sweep(keys: Floats, order: Ints, events: Floats, others: Floats, point_masses: bool) -> Floats:
    """Both areas for each row of `keys`, taking its cases in `order`; shape (2, rows)."""
    areas, count = np.empty((2, len(keys))), keys.shape[1]
    for row in range(len(keys)):
        key, ranking = keys[row], order[row]
        own_events, own_others = events[row % len(events)], others[row % len(others)]
        events_above = others_above = roc_area = precision_area = 0.0
        start = 0
        while start < count:
            stop, tied_events, tied_others = start, 0.0, 0.0
            while stop < count and not key[ranking[stop]] > key[ranking[start]] + _TIED_WITHIN:
                tied_events += own_events[ranking[stop]]
                tied_others += own_others[ranking[stop]]
                stop += 1
            roc_area += tied_others * (events_above + tied_events / 2)
            # A lone sampled case stands for a range of risks, half of which lie above it.
            included = 1.0 if point_masses or stop > start + 1 else 0.5
            if tied_events > 0:
                hits = events_above + included * tied_events
                precision = hits / (hits + others_above + included * tied_others)
                precision_area += tied_events * precision if hits > 0 else 0.0
            events_above += tied_events
            others_above += tied_others
            start = stop
        areas[_ROC, row] = roc_area / (events_above * others_above)
        areas[_PRECISION_RECALL, row] = precision_area / events_above
    return areas
