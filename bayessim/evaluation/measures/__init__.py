"""Measures of a rule's performance. A new one is a function here and an entry in `catalogue`."""

from bayessim.evaluation.measures.catalogue import MEASURES, measure_named, title_of
from bayessim.evaluation.measures.listing import GivenMeasures, listed_measures
from bayessim.evaluation.measures.measure import Measure, Needs, measured_by

__all__ = [
    "MEASURES",
    "GivenMeasures",
    "Measure",
    "Needs",
    "listed_measures",
    "measure_named",
    "measured_by",
    "title_of",
]
