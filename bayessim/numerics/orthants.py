"""The chance that each of some jointly normal scores is the highest, by a recursion over ties.

Let p_J(t) be the chance that the scores in J are highest given that they tie, when every mean is
multiplied by t, and z[J, j] the standardised lead of J over score j given that tie. Then
p_J' = Σ_j z φ(t z) p_{J+j}, and p_J(∞) is 1 if every lead is positive and 0 otherwise. The system
is triangular, and is integrated from t = ∞ down to 1 by Gauss collocation in log t.
"""

import math

import numpy as np

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import kernel


@kernel
def highest_chances(
    leads: Floats, room: Floats, child: Ints, edges: Floats, first: Ints, rule: Floats, out: Floats
) -> None:
    """Fill out (B, K) from leads (B, F, K), for ties ordered by size with the K singles first.

    child[J, j] is the tie J + j, or -1. A term is dropped once (t z)² passes room (B, F).
    The panels lie between `edges`, except that those up to first (B,) are taken as one.
    rule (n + 2, n) holds nodes on [0, 1], their weights, and weights from each node up to 1.
    """
    faces, n = child.shape[0], rule.shape[1]
    chance, nearest, at_nodes = np.empty(faces), np.empty(faces), np.empty((faces, n))
    times, rate = np.empty(n), np.empty(n)
    for b in range(len(leads)):
        for face in range(faces):
            chance[face], nearest[face] = 1.0, math.inf
            for j in range(child.shape[1]):
                if leads[b, face, j] < 0:
                    chance[face] = 0.0
                if child[face, j] >= 0 and room[b, face] > 0:
                    nearest[face] = min(nearest[face], leads[b, face, j] ** 2 / room[b, face])
            for i in range(n):
                at_nodes[face, i] = chance[face]
        for panel in range(len(edges) - 2, first[b] - 1, -1):
            low = edges[panel] if panel > first[b] else 0.0
            width, live = edges[panel + 1] - low, math.exp(-2 * low)
            timed = False
            for face in range(faces - 1, -1, -1):
                if nearest[face] >= live:
                    continue
                for i in range(n):
                    rate[i] = 0.0
                    if not timed:
                        times[i] = math.exp(low + width * rule[0, i])
                timed = True
                for j in range(child.shape[1]):
                    z, tie = leads[b, face, j], child[face, j]
                    if tie >= 0 and z * z < live * room[b, face] and chance[tie] != 0:
                        for i in range(n):
                            lead = z * times[i]
                            rate[i] += lead * math.exp(-lead * lead / 2) * at_nodes[tie, i]
                start, scale = chance[face], width / math.sqrt(2 * math.pi)
                for i in range(n):
                    above = 0.0
                    for m in range(n):
                        above += rule[2 + i, m] * rate[m]
                    at_nodes[face, i] = start - scale * above
                    chance[face] -= scale * rule[1, i] * rate[i]
        for k in range(out.shape[1]):
            out[b, k] = chance[k]
