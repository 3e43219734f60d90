"""The chance that each of some jointly normal scores is the highest, by a recursion over faces.

A face J is a set of scores that tie. Let p_J(t) be the chance that they are highest given that
tie, when every mean is multiplied by t, and z[J, j] the standardised lead of J over score j. Then
p_J' = Σ_j z φ(t z) p_{J+j}, a reduction like Plackett's, and p_J(∞) is 1 if every lead is positive
and 0 otherwise. The system is triangular, and is integrated from t = ∞ down to 1 by Gauss
collocation in log t.
"""

import math

import numpy as np

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import kernel


@kernel
def highest_chances(
    leads: Floats, room: Floats, child: Ints, edges: Floats, first: Ints, rule: Floats, out: Floats
) -> None:
    """Fill out (B, K) from leads (B, F, K), for faces ordered by size with the K singles first.

    child[J, j] is the face J + j, or -1. A term is dropped once (t z)² passes room (B, F).
    The panels lie between `edges`, except that those up to first (B,) are taken as one.
    rule (n + 2, n) holds nodes on [0, 1], their weights, and weights from each node up to 1.
    """
    faces, scores = child.shape
    nodes = rule.shape[1]
    chance = np.empty(faces)  # p_J at the upper end of the panel, and then at its lower end
    at_nodes = np.empty((faces, nodes))
    nearest = np.empty(faces)  # the least z² / room of any of the face's terms
    times = np.empty(nodes)
    rate = np.empty(nodes)
    for b in range(len(leads)):
        for face in range(faces):
            chance[face] = 1.0
            nearest[face] = math.inf
            for j in range(scores):
                if leads[b, face, j] < 0:
                    chance[face] = 0.0
                if child[face, j] >= 0 and room[b, face] > 0:
                    nearest[face] = min(nearest[face], leads[b, face, j] ** 2 / room[b, face])
            for i in range(nodes):
                at_nodes[face, i] = chance[face]

        for panel in range(len(edges) - 2, first[b] - 1, -1):
            low = edges[panel] if panel > first[b] else 0.0
            width = edges[panel + 1] - low
            scale = width / math.sqrt(2 * math.pi)
            cutoff = math.exp(-2 * low)  # 1 / t²; a term counts while z² / room is below it
            has_times = False  # most panels have no term that counts, and need none
            for face in range(faces - 1, -1, -1):
                if nearest[face] >= cutoff:
                    continue
                if not has_times:
                    for i in range(nodes):
                        times[i] = math.exp(low + width * rule[0, i])
                    has_times = True
                for i in range(nodes):
                    rate[i] = 0.0
                for j in range(scores):
                    z = leads[b, face, j]
                    larger = child[face, j]
                    if larger >= 0 and z * z < cutoff * room[b, face] and chance[larger] != 0:
                        for i in range(nodes):
                            lead = z * times[i]
                            rate[i] += lead * math.exp(-lead * lead / 2) * at_nodes[larger, i]
                at_upper_end = chance[face]
                for i in range(nodes):
                    integral_above = 0.0
                    for m in range(nodes):
                        integral_above += rule[2 + i, m] * rate[m]
                    at_nodes[face, i] = at_upper_end - scale * integral_above
                    chance[face] -= scale * rule[1, i] * rate[i]

        for k in range(scores):
            out[b, k] = chance[k]
