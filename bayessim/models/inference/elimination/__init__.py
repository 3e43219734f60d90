"""Sums over latents that take finitely many values, by variable elimination on a factor graph."""

from bayessim.models.inference.elimination.buckets import Elimination
from bayessim.models.inference.elimination.factor_graph import FactorGraph
from bayessim.models.inference.elimination.order import Intractable

__all__ = ["Elimination", "FactorGraph", "Intractable"]
