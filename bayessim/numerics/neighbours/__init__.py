"""Votes of the k nearest training rows.

Queries are taken a tile at a time, and a tile's bounding box rules out the training rows that are
too far from all of it. For a small k, `screen` then settles most queries in single precision.
`exact` counts the others, so every vote is the one that double precision gives.
"""

from bayessim.numerics.neighbours.votes import locality_order, neighbour_votes, votes_for_each_k

__all__ = ["locality_order", "neighbour_votes", "votes_for_each_k"]
