"""Scoring rules on a problem: the choice of a method, the scorer and the measures."""
