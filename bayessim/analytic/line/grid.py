"""Points that resolve one column's distributions at every scale."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayessim.core import Line, LinePart
from bayessim.numerics.arrays import POLE, Floats

_NEAR = 2.0 ** np.arange(-4, 12)
_FAR = 16.0 ** np.arange(3, 160)
_TOWARDS_ZERO = 16.0 ** -np.arange(1, 249)
_LARGEST = 1e150  # squares overflow not far past this
_LARGEST_COUNT = 2.0**52
_CROWD = 12
_EVERY_COUNT = 4096


def span(parts: Sequence[LinePart]) -> tuple[float, float]:
    return min(p.landmarks[0] for p in parts), max(p.landmarks[-1] for p in parts)


def grid(parts: Sequence[LinePart], density: int = 1) -> Floats:
    """Landmarks with each gap cut in `density`, and ladders of steps to zero and to infinity."""
    low, high = span(parts)
    width = (high - low) or 1.0
    points = [low - width * _FAR, high + width * _FAR]
    for part in parts:
        marks = np.unique(part.landmarks)
        steps = ((marks[-1] - marks[0]) or 1.0) * _NEAR
        marks = np.concatenate([marks[0] - steps[::-1], marks, marks[-1] + steps])
        points += [np.linspace(marks[:-1], marks[1:], density + 1).ravel()]
    if parts[0].integer:
        points += [low + np.arange(-1, min(high - low + 2, _EVERY_COUNT))]
        counts = np.floor(np.concatenate(points))
        return np.unique(counts[np.abs(counts) < _LARGEST_COUNT])
    points += [width * _TOWARDS_ZERO, -width * _TOWARDS_ZERO, np.zeros(1)]
    every = np.concatenate(points)
    return np.unique(every[np.abs(every) < _LARGEST])


def condensed(line: Line) -> Line:
    """With one part a class, if it has a crowd of them, as when a latent is integrated out."""
    parts, classes = line.parts, 1 + max(part.owner for part in line.parts)
    if len(parts) <= _CROWD * classes or len(by_kind(line)) > 1 or len(atoms(line)):
        return line

    def whole(k: int) -> LinePart:
        marks = np.unique(np.concatenate([_snapped(p.landmarks) for p in parts if p.owner == k]))
        return LinePart(
            k, 0, lambda x: line.log_density(x)[:, k], None, marks, np.empty(0), parts[0].integer
        )

    return replace(line, parts=tuple(map(whole, range(classes))))


def _snapped(landmarks: Floats) -> Floats:
    """Moved by less than their spacing to multiples of a power of two, which parts then share."""
    marks = np.unique(landmarks)
    if len(marks) < 2:
        return marks
    step = 2.0 ** np.floor(np.log2(np.gradient(marks)))
    return np.round(marks / step) * step


def by_kind(line: Line) -> list[list[LinePart]]:
    """The continuous parts and the integer parts, where there are any."""
    kinds = [[part for part in line.parts if part.integer == kind] for kind in (False, True)]
    return [parts for parts in kinds if parts]


def atoms(line: Line) -> Floats:
    return np.unique(np.concatenate([part.atoms for part in line.parts]))


def off_masses(line: Line, points: Floats) -> Floats:
    """The points, moved to the next float where a class may have a mass and not a density."""
    on_mass = np.zeros(points.shape, dtype=bool)
    if any(len(part.atoms) for part in line.parts):
        on_mass |= np.isin(points, atoms(line))
    if any(part.integer for part in line.parts):
        on_mass |= points == np.floor(points)
    return np.where(on_mass, np.nextafter(points, np.inf), points)


def distinguishes_classes(line: Line) -> bool:
    """False for noise: a column with the same density in every class."""

    def differs(points: Floats) -> bool:
        logs = np.nan_to_num(line.log_density(points))
        return bool((logs != logs[:, :1]).any())

    everywhere = (np.append(grid(parts), atoms(line)) for parts in by_kind(line))
    return differs(line.parts[0].landmarks) or any(map(differs, everywhere))


def spread_densities(line: Line, points: Floats) -> Floats:
    """Log densities (*points.shape, K), apart from masses, poles and overflows."""
    logs = line.log_density(off_masses(line, points).ravel()).reshape(*points.shape, -1)
    return np.where(logs < POLE, logs, -np.inf)
