"""Clean outlines for regions that are known only on a grid.

Each region's indicator is blurred and then contoured. That leaves ripples along a slanting line,
so the Ramer-Douglas-Peucker algorithm finds the long stretches that are straight to within the
grid's own resolution, and those are drawn as one segment.
"""

from typing import Any

import numpy as np
from contourpy import FillType, LineType, contour_generator
from matplotlib.path import Path
from scipy.ndimage import gaussian_filter

from bayessim.numerics.arrays import Floats, Ints

# In cells of the grid.
_BLUR, _STRAIGHT_WITHIN = 1.2, 0.8
_SHORTEST_STRAIGHT = 0.2  # of the grid's side; a shorter stretch may be part of a curve


def region_paths(actions: Ints) -> dict[int, list[Path]]:
    """The polygons of each action, in (column, row) coordinates. Neighbours overlap slightly."""
    paths = {}
    for action, inside in _indicators(actions).items():
        contours = contour_generator(z=inside, fill_type=FillType.OuterOffset)
        paths[action] = [
            _polygon(np.split(points, offsets[1:-1]), len(actions))
            for points, offsets in zip(*contours.filled(0.45, 2), strict=True)
        ]
    return paths


def boundary_lines(actions: Ints) -> list[Floats]:
    """Each edge between two actions once, so that dashes do not overlap into a solid line."""
    indicators = list(_indicators(actions).values())
    lines: list[Any] = []
    for index, inside in enumerate(indicators[:-1]):
        later = np.sum(indicators[index + 1 :], axis=0)
        lead = np.ma.masked_where(inside + later < 0.6, inside - later)
        lines += contour_generator(z=lead, line_type=LineType.Separate).lines(0)
    return [straightened(np.asarray(line), len(actions)) for line in lines]


def straightened(points: Floats, side: int) -> Floats:
    """The line through `points` (n, 2), without the inner points of its long straight parts."""
    kept = np.ones(len(points), dtype=bool)
    stretches = [(0, len(points) - 1)]
    while stretches:
        first, last = stretches.pop()
        if last - first < 2:
            continue
        chord, offsets = points[last] - points[first], points[first + 1 : last] - points[first]
        length = np.hypot(*chord)
        if length:
            distances = np.abs(offsets @ [chord[1], -chord[0]]) / length
        else:  # a closed ring
            distances = np.hypot(*offsets.T)
        if distances.max() > _STRAIGHT_WITHIN:
            farthest = first + 1 + int(distances.argmax())
            stretches += [(first, farthest), (farthest, last)]
        elif length >= _SHORTEST_STRAIGHT * side:
            kept[first + 1 : last] = False
    return points[kept]


def _polygon(rings: list[Floats], side: int) -> Path:
    """The first ring is the outside, and the others are holes."""
    return Path.make_compound_path(*(Path(straightened(ring, side), closed=True) for ring in rings))


def _indicators(actions: Ints) -> dict[int, Floats]:
    taken = np.unique(actions[actions >= 0]).tolist()
    return {
        action: gaussian_filter((actions == action).astype(float), _BLUR, mode="nearest")
        for action in taken
    }
