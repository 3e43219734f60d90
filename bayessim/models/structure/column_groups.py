"""Splitting the columns into Gaussian, finite and other groups that all classes agree on."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from bayessim.core import Gaussians, Line, MassTable, Structure
from bayessim.models.graph.elements import element
from bayessim.models.graph.variables import size_of
from bayessim.models.inference.densities import dominant
from bayessim.models.inference.discrete import listed_values
from bayessim.models.inference.distribution import Distribution
from bayessim.models.inference.group import Group
from bayessim.models.structure.lines import line_of
from bayessim.numerics.arrays import Bools, Floats, Ints
from bayessim.numerics.covariances import stack_covariances
from bayessim.numerics.mixtures import GaussianMixture, product

_MOST_CELLS = 2 * 10**7
_MOST_TABLE_WORK = 4e9  # in nanoseconds, where latents are summed over for each cell
_WORK_PER_VALUE = 20
_CELLS_PER_CHUNK = 2**14
_MOST_COMBINED_COMPONENTS = 256
_NOT_GAUSSIAN = -1


def read_structure(classes: Sequence[Distribution]) -> Structure:
    """From one distribution for each class."""
    blocks = _blocks(classes)
    is_gaussian = _gaussian_columns(classes, blocks)
    tables = []
    others = [np.zeros(0, dtype=int)]
    for block in blocks:
        if is_gaussian[block[0]]:
            continue
        table = _class_table([each.marginal(block) for each in classes], block)
        if table is None:
            others.append(block)
        else:
            tables.append(table)
    independent = {int(block[0]) for block in blocks if len(block) == 1}

    @cache
    def line(column: int) -> Line | None:
        return line_of(classes, column) if column in independent else None

    gaussians = _gaussians(classes, np.flatnonzero(is_gaussian)) if is_gaussian.any() else None
    other_columns = np.sort(np.concatenate(others))
    return Structure(gaussians, tuple(tables), other_columns, line, _error(classes))


def read_joint_structure(
    joint: Distribution, log_joint: Callable[[Floats], Floats], class_count: int
) -> Structure:
    """From a distribution whose last column is the label. A table's masses include the priors."""
    columns = np.arange(joint.width - 1)
    axes = _axes([joint], len(columns), class_count)
    if axes is None:
        return Structure(None, (), columns, lambda column: None, _error([joint]))
    values = _cells(axes)
    table = MassTable(columns, values, log_joint(values))
    return Structure(None, (table,), columns[:0], lambda column: None, _error([joint]))


def _error(classes: Sequence[Distribution]) -> float:
    return max(sum(group.error for group in each.groups if group.has_density) for each in classes)


def _blocks(classes: Sequence[Distribution]) -> list[Ints]:
    """The finest sets of columns that are independent of the rest in every class."""
    tied = {
        tuple(columns.tolist())
        for distribution in classes
        for group, columns in distribution.placed
        if len(columns) > 1 and not _is_separable(distribution, group)
    }
    sets = DisjointSet(range(classes[0].width))
    for first, *others in tied:
        for column in others:
            sets.merge(first, column)
    return [np.array(members) for members in sorted(map(sorted, sets.subsets()))]


def _is_separable(distribution: Distribution, group: Group) -> bool:
    if group.mixture is not None:
        return group.mixture.is_separable
    return distribution.is_separable(group.outputs[0])


def _gaussian_columns(classes: Sequence[Distribution], blocks: Sequence[Ints]) -> Bools:
    """Where every class is a Gaussian mixture, or every class is one in the column's log."""
    width = classes[0].width
    is_logged = np.full((len(classes), width), _NOT_GAUSSIAN)
    is_mixed = np.zeros(width, dtype=bool)
    components = np.ones((len(classes), width))  # each group's count stands at its first column
    for k, distribution in enumerate(classes):
        for group, columns in distribution.placed:
            if group.mixture is not None:
                is_logged[k, columns] = group.mixture.logged
                components[k, columns[0]] = len(group.mixture.means)
                is_mixed[columns] |= len(group.mixture.means) > 1
    is_gaussian = (is_logged == is_logged[0]).all(axis=0) & (is_logged[0] != _NOT_GAUSSIAN)
    # Independent mixtures multiply their components, and may be better taken one at a time.
    counts = components[:, is_gaussian]
    has_several_mixtures = (counts > 1).sum(axis=1).max() > 1
    most_combined = np.log(counts).sum(axis=1).max()
    if has_several_mixtures and most_combined > math.log(_MOST_COMBINED_COMPONENTS + 0.5):
        is_gaussian &= ~is_mixed
    for block in blocks:
        if len(block) > 1:
            is_gaussian[block] = is_gaussian[block].all()
    return is_gaussian


def _gaussians(classes: Sequence[Distribution], columns: Ints) -> Gaussians:
    is_wanted = np.isin(np.arange(classes[0].width), columns)
    mixtures = [_mixture_on(distribution, is_wanted) for distribution in classes]
    return Gaussians(
        columns=columns,
        logged=mixtures[0].logged,
        owner=np.repeat(np.arange(len(classes)), [len(mixture.means) for mixture in mixtures]),
        log_weights=np.concatenate([mixture.log_weights for mixture in mixtures]),
        means=np.concatenate([mixture.means for mixture in mixtures]),
        covariances=stack_covariances([mixture.covariances for mixture in mixtures]),
    )


def _mixture_on(distribution: Distribution, is_wanted: Bools) -> GaussianMixture:
    parts, order = [], []
    for group, columns in distribution.placed:
        kept = np.flatnonzero(is_wanted[columns])
        if group.mixture is not None and len(kept):
            is_whole = len(kept) == len(columns)
            parts.append(group.mixture if is_whole else group.mixture.marginal(kept))
            order.append(columns[kept])
    return product(parts).marginal(np.argsort(np.concatenate(order)))


def _class_table(marginals: Sequence[Distribution], columns: Ints) -> MassTable | None:
    axes = _axes(marginals, len(columns), len(marginals))
    if axes is None:
        return None
    values = _cells(axes)
    logs = [
        dominant([marginal.log_density(chunk.T) for marginal in marginals]).logs.T
        for chunk in np.array_split(values, len(values) // _CELLS_PER_CHUNK + 1)
    ]
    log_mass = np.concatenate(logs)
    is_possible = (log_mass > -np.inf).any(axis=1)
    if is_possible.all():
        return MassTable(columns, values, log_mass)
    return MassTable(columns, values[is_possible], log_mass[is_possible])


def _axes(
    distributions: Sequence[Distribution], width: int, class_count: int
) -> list[Floats] | None:
    """The values of each of the first `width` columns, if the cells can be listed in good time."""
    seen: list[list[Floats]] = [[] for _ in range(width)]
    work = 0.0
    for distribution in distributions:
        for group, columns in distribution.placed:
            listed = _values_by_column(group, int((columns < width).sum()))
            if listed is None:
                return None
            for column, values in zip(columns, listed, strict=False):
                seen[column] += values
            if any(density.latents for density in group.densities):
                work = max(work, group.work + _WORK_PER_VALUE * len(columns))
    axes = [np.unique(np.concatenate(values)) for values in seen]
    cells = math.prod(map(len, axes))
    return axes if cells <= _MOST_CELLS and cells * class_count * work <= _MOST_TABLE_WORK else None


def _values_by_column(group: Group, count: int) -> list[list[Floats]] | None:
    """What each of a group's first `count` columns can be in each branch, if that is finite."""
    if not group.is_exact:
        return None
    by_column: list[list[Floats]] = [[] for _ in range(count)]
    for density in group.densities:
        elements = ((out, i) for out in density.branch.outputs for i in range(size_of(out)))
        for values, (output, position) in zip(by_column, elements, strict=False):
            scalar = element(output, position)
            listed = listed_values(output if scalar is None else scalar)
            if listed is None:
                return None
            values.append(listed)
    return by_column


def _cells(axes: Sequence[Floats]) -> Floats:
    """Every combination, (cells, columns), with the last column changing fastest."""
    cells = np.empty((len(axes), math.prod(map(len, axes))))
    run = cells.shape[1]
    for column, axis in zip(cells, axes, strict=True):
        run //= len(axis)
        column.reshape(-1, len(axis), run)[:] = axis[:, None]
    return cells.T
