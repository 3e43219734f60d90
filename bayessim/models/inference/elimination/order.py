"""The order in which to sum out the unknowns of a factor graph.

The best order is hard to find, so two greedy rules are tried: next comes the unknown whose
neighbours have the fewest joint states (min-weight), or the one whose removal adds the least
between its neighbours (weighted min-fill). See Koller and Friedman, section 9.4.3.
"""

import heapq
import math
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations

type _Neighbours = list[set[int]]
type _Score = Callable[[int, _Neighbours, Sequence[int]], float]

MOST_JOINT_STATES = 2**22
_CHEAP_STATES_PER_UNKNOWN = 32  # below this, a better order would gain little
_MOST_NEIGHBOURS = 24  # with more, even binary neighbours have too many joint states


class Intractable(Exception):
    """An exact sum would take too long, or too much memory. The message says why."""


def elimination_order(scopes: Iterable[Sequence[int]], sizes: Sequence[int]) -> list[int]:
    """Every unknown 0, 1, ..., given the unknowns of each factor and each one's count of states."""
    distinct = set(map(tuple, scopes))
    order, joint_states = _greedy_order(distinct, sizes, _weight)
    if sum(joint_states) > _CHEAP_STATES_PER_UNKNOWN * len(sizes):
        other_order, other_states = _greedy_order(distinct, sizes, _fill)
        if sum(other_states) < sum(joint_states):
            order, joint_states = other_order, other_states
    if max(joint_states, default=0) > MOST_JOINT_STATES:
        raise Intractable("the latents depend on each other too densely to be summed out in turn")
    return order


def _greedy_order(
    scopes: Iterable[Sequence[int]], sizes: Sequence[int], score: _Score
) -> tuple[list[int], list[float]]:
    """The order, and the count of states that each step sums over."""
    neighbours: _Neighbours = [set() for _ in sizes]
    for scope in scopes:
        for unknown in scope:
            neighbours[unknown].update(other for other in scope if other != unknown)

    def bounded_score(unknown: int) -> float:
        is_hub = len(neighbours[unknown]) > _MOST_NEIGHBOURS
        return math.inf if is_hub else score(unknown, neighbours, sizes)

    scores = {unknown: bounded_score(unknown) for unknown in range(len(sizes))}
    queue = [(value, unknown) for unknown, value in scores.items()]
    heapq.heapify(queue)
    order: list[int] = []
    joint_states = []
    while scores:
        value, unknown = heapq.heappop(queue)
        if scores.get(unknown) != value:  # an entry from before its neighbours changed
            continue
        if value == math.inf:
            return order, [math.inf]
        del scores[unknown]
        order.append(unknown)
        joint_states.append(sizes[unknown] * _weight(unknown, neighbours, sizes))
        for neighbour in neighbours[unknown]:
            neighbours[neighbour] |= neighbours[unknown]
            neighbours[neighbour] -= {unknown, neighbour}
        for neighbour in neighbours[unknown]:
            scores[neighbour] = bounded_score(neighbour)
            heapq.heappush(queue, (scores[neighbour], neighbour))
    return order, joint_states


def _weight(unknown: int, neighbours: _Neighbours, sizes: Sequence[int]) -> float:
    return float(math.prod(sizes[other] for other in neighbours[unknown]))


def _fill(unknown: int, neighbours: _Neighbours, sizes: Sequence[int]) -> float:
    pairs = combinations(neighbours[unknown], 2)
    return float(sum(sizes[a] * sizes[b] for a, b in pairs if b not in neighbours[a]))
