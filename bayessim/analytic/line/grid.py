"""Points that resolve one column's distributions at every scale, and the densities at them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayessim.core import Line, LinePart
from bayessim.numerics.arrays import POLE, Floats

# Geometric steps, in widths of the landmarks.
_NEAR = 2.0 ** np.arange(-4, 12)
_FAR = 16.0 ** np.arange(3, 160)
_TOWARDS_ZERO = 16.0 ** -np.arange(1, 249)
_LARGEST = 1e150  # squares overflow not far past this
_LARGEST_COUNT = 2.0**52
_MOST_PARTS_A_CLASS = 12
_MOST_CONSECUTIVE_COUNTS = 4096


def span(parts: Sequence[LinePart]) -> tuple[float, float]:
    """From the lowest landmark to the highest."""
    return min(part.landmarks[0] for part in parts), max(part.landmarks[-1] for part in parts)


def grid(parts: Sequence[LinePart], subdivisions: int = 1) -> Floats:
    """The landmarks with each gap subdivided, and geometric steps to zero and to infinity."""
    low, high = span(parts)
    width = (high - low) or 1.0
    pieces = [low - width * _FAR, high + width * _FAR]
    for part in parts:
        marks = np.unique(part.landmarks)
        steps = ((marks[-1] - marks[0]) or 1.0) * _NEAR
        marks = np.concatenate([marks[0] - steps[::-1], marks, marks[-1] + steps])
        pieces.append(np.linspace(marks[:-1], marks[1:], subdivisions + 1).ravel())
    if parts[0].integer:
        pieces.append(low + np.arange(-1, min(high - low + 2, _MOST_CONSECUTIVE_COUNTS)))
        counts = np.floor(np.concatenate(pieces))
        return np.unique(counts[np.abs(counts) < _LARGEST_COUNT])
    pieces += [width * _TOWARDS_ZERO, -width * _TOWARDS_ZERO, np.zeros(1)]
    points = np.concatenate(pieces)
    return np.unique(points[np.abs(points) < _LARGEST])


def condensed(line: Line) -> Line:
    """With one part a class, if it has very many, as when a latent is integrated out."""
    has_few_parts = len(line.parts) <= _MOST_PARTS_A_CLASS * line.class_count
    if has_few_parts or len(by_kind(line)) > 1 or len(point_masses(line)):
        return line

    def whole_class(k: int) -> LinePart:
        landmarks = [_snapped(part.landmarks) for part in line.parts if part.owner == k]
        return LinePart(
            owner=k,
            log_weight=0,
            log_density=lambda x: line.log_density(x)[:, k],
            log_cdf=None,
            landmarks=np.unique(np.concatenate(landmarks)),
            point_masses=np.empty(0),
            integer=line.is_integer,
        )

    return replace(line, parts=tuple(map(whole_class, range(line.class_count))))


def _snapped(landmarks: Floats) -> Floats:
    """Moved by less than their spacing to multiples of a power of two, which parts then share."""
    marks = np.unique(landmarks)
    if len(marks) < 2:
        return marks
    step = 2.0 ** np.floor(np.log2(np.gradient(marks)))
    return np.round(marks / step) * step


def by_kind(line: Line) -> list[list[LinePart]]:
    """The continuous parts and the integer parts, where there are any."""
    continuous = [part for part in line.parts if not part.integer]
    integer = [part for part in line.parts if part.integer]
    return [parts for parts in (continuous, integer) if parts]


def point_masses(line: Line) -> Floats:
    """Where any continuous part has one."""
    return np.unique(np.concatenate([part.point_masses for part in line.parts]))


def beside_masses(line: Line, points: Floats) -> Floats:
    """The points, moved to the next float where a class may have a mass and not a density."""
    on_mass = np.zeros(points.shape, dtype=bool)
    if any(len(part.point_masses) for part in line.parts):
        on_mass |= np.isin(points, point_masses(line))
    if any(part.integer for part in line.parts):
        on_mass |= points == np.floor(points)
    return np.where(on_mass, np.nextafter(points, np.inf), points)


def distinguishes_classes(line: Line) -> bool:
    """False for noise: a column with the same density in every class."""

    def differs(points: Floats) -> bool:
        logs = np.nan_to_num(line.log_density(points))
        return bool((logs != logs[:, :1]).any())

    if differs(line.parts[0].landmarks):  # the usual case, and far fewer points
        return True
    return any(differs(np.append(grid(parts), point_masses(line))) for parts in by_kind(line))


def continuous_log_densities(line: Line, points: Floats) -> Floats:
    """Shape (*points.shape, K), apart from masses, poles and overflows."""
    logs = line.log_density(beside_masses(line, points).ravel()).reshape(*points.shape, -1)
    return np.where(logs < POLE, logs, -np.inf)
