"""The names of a population's classes and columns."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Self

import numpy as np

from bayessim.core import InputError, Population
from bayessim.core.checks import distinct_names
from bayessim.core.errors import suggest
from bayessim.core.limits import check_limit
from bayessim.numerics.arrays import Ints


@dataclass(frozen=True)
class Layout:
    classes: tuple[str, ...]
    columns: tuple[str, ...]
    features: Mapping[str, Ints]  # the positions of each feature's columns
    levels: Mapping[str, tuple[str, ...]]  # names for the codes 0, 1, ... of some columns

    @classmethod
    def of(
        cls,
        classes: Sequence[Any],
        axes: Mapping[str, Sequence[Sequence[Any]]],
        levels: Mapping[str, Sequence[Any]] | None = None,
    ) -> Self:
        """`axes` holds, for each feature, the labels along each of its axes."""
        if len(classes) < 2:
            raise InputError(f"The classes are {list(classes)}; give at least two.", ("classes",))
        check_limit("classes", len(classes), ("classes",))
        check_limit("features", sum(math.prod(map(len, labels)) for labels in axes.values()))
        columns: list[str] = []
        features = {}
        for name, labels in axes.items():
            cells = [f"{name}[{','.join(map(str, cell))}]" for cell in product(*labels)]
            if not cells:
                raise InputError(f"The feature {name!r} is empty; give it a value or drop it.")
            features[name] = len(columns) + np.arange(len(cells))
            columns += [name] if len(cells) == 1 else cells
        if not columns:
            raise InputError("There are no features; give at least one.")
        level_names: dict[str, tuple[str, ...]] = {}
        for name, values in (levels or {}).items():
            if name not in features:
                raise InputError(f"levels names no feature: {name!r}. {suggest(name, features)}")
            for position in features[name]:
                level_names[columns[position]] = distinct_names(values, "levels")
        class_names = distinct_names(classes, "classes")
        return cls(class_names, distinct_names(columns, "features"), features, level_names)

    def positions(self, names: Sequence[str]) -> Ints:
        """The columns of some features, or of single columns, in increasing order."""
        known: dict[str, Any] = {column: [at] for at, column in enumerate(self.columns)}
        known |= self.features
        names = [names] if isinstance(names, str) else names
        for name in names:
            if name not in known:
                raise InputError(f"There is no feature {name!r}. {suggest(name, known)}")
        if not len(names):
            raise InputError("Select at least one feature.")
        return np.unique(np.concatenate([known[name] for name in names]))

    def assigned(self, names: Iterable[str]) -> list[tuple[str, Ints]]:
        """Each name with its columns. Features come first, so that a column can override one."""
        in_order = sorted(names, key=lambda name: name not in self.features)
        return [(name, self.positions([name])) for name in in_order]

    def narrowed(self, kept: Ints) -> Self:
        """The layout of the columns at these positions."""
        places = {name: np.flatnonzero(np.isin(kept, at)) for name, at in self.features.items()}
        features = {name: at for name, at in places.items() if len(at)}
        return replace(self, columns=tuple(self.columns[at] for at in kept), features=features)


class LaidOutPopulation(Population):
    """A population that takes its names from a layout."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.classes = layout.classes
        self.columns = layout.columns
        self.features = layout.features
        self.levels = layout.levels
