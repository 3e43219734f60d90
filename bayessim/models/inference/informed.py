"""A distribution's draws with its sampled latents, for the bounds of `sampling.importance`."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from bayessim.models.density.scalars import transport_for
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.inference.densities import LogDensities
from bayessim.models.inference.distribution import Distribution, product_of
from bayessim.models.inference.group import InformedGroup
from bayessim.numerics.arrays import Bools, Floats

type _Latents = list[Floats | None]  # for each branch of a group


class Drawn(NamedTuple):
    points: Floats
    latents: list[_Latents]  # for each sampled group

    def latents_where(self, is_told: Bools) -> list[_Latents]:
        return [
            [None if each is None else np.where(is_told, each, np.nan) for each in group]
            for group in self.latents
        ]


class Informer:
    """What all replicates of one distribution share: its sampled groups and its exact ones."""

    def __init__(self, distribution: Distribution) -> None:
        self.width = distribution.width
        self.sampled = [placed for placed in distribution.placed if placed.group.is_sampled]
        self.exact = [placed for placed in distribution.placed if not placed.group.is_sampled]
        outputs = [output for group, _ in self.exact for output in group.outputs]
        self.exact_program = Program(outputs, quantile_for=transport_for)

    @cached_property
    def dimension(self) -> int:
        """How many standard normals a case takes."""
        rng = np.random.default_rng(0)
        noise = Noise(2, rng, np.empty((0, 2)))
        Replicate(self, rng).draw(noise)
        return noise.used


_INFORMERS: WeakKeyDictionary[Distribution, Informer] = WeakKeyDictionary()


def informer_of(distribution: Distribution) -> Informer:
    if distribution not in _INFORMERS:
        _INFORMERS[distribution] = Informer(distribution)
    return _INFORMERS[distribution]


class Replicate:
    """A distribution with fresh draws of any latents that its rows share."""

    def __init__(self, informer: Informer, rng: np.random.Generator) -> None:
        self._informer = informer
        self._rng = rng
        self._sampled = [
            (InformedGroup(group, rng), columns) for group, columns in informer.sampled
        ]

    def draw(self, noise: Noise) -> Drawn:
        points = np.empty((self._informer.width, noise.count))
        latents = []
        for group, columns in self._sampled:
            points[columns], own_latents = group.draw(noise)
            latents.append(own_latents)
        if self._informer.exact:
            columns = np.concatenate([columns for _, columns in self._informer.exact])
            points[columns] = self._informer.exact_program.columns(noise=noise)
        return Drawn(points, latents)

    def log_density(
        self, points: Floats, latents: Sequence[_Latents] | None, column: int | None = None
    ) -> LogDensities:
        """`latents` is None for another class's points. With `column`, only its group counts."""
        parts = []
        for position, (group, columns) in enumerate(self._sampled):
            if column is None or column in columns:
                told = None if latents is None else latents[position]
                parts.append(group.log_density(points[columns], told, self._rng))
        for exact_group, columns in self._informer.exact:
            if column is None or column in columns:
                parts.append(exact_group.log_density(points[columns]))
        return product_of(parts)
