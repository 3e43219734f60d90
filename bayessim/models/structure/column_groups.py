"""Splitting the columns into Gaussian, finite and other groups that all classes agree on."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from bayessim.core import Gaussians, Line, MassTable, Structure
from bayessim.models.graph.elements import element
from bayessim.models.graph.variables import finite_values, size_of
from bayessim.models.inference.distribution import Group, Law
from bayessim.models.inference.integration import dominant
from bayessim.models.structure.lines import line_of
from bayessim.numerics.arrays import Bools, Floats, Ints
from bayessim.numerics.covariances import stack_covariances
from bayessim.numerics.mixtures import product

_MOST_CELLS = 2 * 10**7
_MOST_COMBINED_COMPONENTS = 256


def read_structure(laws: Sequence[Law]) -> Structure:
    """From one law for each class."""
    blocks = _blocks(laws)
    normal = _gaussian_columns(laws, blocks)
    tables, others = [], [np.zeros(0, dtype=int)]
    for block in blocks:
        if normal[block[0]]:
            continue
        table = _class_table([law.marginal(block) for law in laws], block)
        others.append(block) if table is None else tables.append(table)
    alone = {int(block[0]) for block in blocks if len(block) == 1}

    @cache
    def line(column: int) -> Line | None:
        return line_of(laws, column) if column in alone else None

    found = _gaussians(laws, np.flatnonzero(normal)) if normal.any() else None
    return Structure(found, tuple(tables), np.sort(np.concatenate(others)), line, _error(laws))


def read_joint_structure(law: Law, log_joint: Callable[[Floats], Floats]) -> Structure:
    """From a law whose last column is the label. A table's `log_mass` includes the priors."""
    columns = np.arange(law.width - 1)
    axes = _axes([law], law.width - 1)
    if axes is None:
        return Structure(None, (), columns, lambda column: None, _error([law]))
    values = _cells(axes)
    table = MassTable(columns, values, log_joint(values))
    return Structure(None, (table,), columns[:0], lambda column: None, _error([law]))


def _error(laws: Sequence[Law]) -> float:
    exact = ([group for group in law.groups if group.is_exact] for law in laws)
    return max(sum(group.error for group in groups) for groups in exact)


def _blocks(laws: Sequence[Law]) -> list[Ints]:
    """The finest sets of columns that are independent of the rest in every class."""
    tied = [group.columns for law in laws for group in law.groups if not _separable(law, group)]
    sets = DisjointSet(range(laws[0].width))
    for columns in {columns.tobytes(): columns.tolist() for columns in tied}.values():
        for column in columns[1:]:
            sets.merge(columns[0], column)
    return [np.array(members) for members in sorted(map(sorted, sets.subsets()))]


def _separable(law: Law, group: Group) -> bool:
    if len(group.columns) == 1:
        return True
    if group.mixture is not None and not group.is_sampled:
        return group.mixture.is_separable
    return law.is_separable(group.outputs[0])


def _gaussian_columns(laws: Sequence[Law], blocks: Sequence[Ints]) -> Bools:
    width = laws[0].width
    kinds = np.full((len(laws), width), -1)  # 0 for Gaussian, 1 for log-Gaussian
    mixed, components = np.zeros(width, dtype=bool), np.zeros((len(laws), width))
    for k, law in enumerate(laws):
        for group in law.groups:
            if group.mixture is not None and group.is_exact:
                kinds[k, group.columns] = group.mixture.logged
                components[k, group.columns[0]] = math.log(len(group.mixture.means))
                mixed[group.columns] |= len(group.mixture.means) > 1
    normal = (kinds == kinds[0]).all(axis=0) & (kinds[0] >= 0)
    counts = components[:, normal]
    several = (counts > 0).sum(axis=1).max() > 1
    if several and counts.sum(axis=1).max() > math.log(_MOST_COMBINED_COMPONENTS + 0.5):
        normal &= ~mixed
    for block in blocks:
        if len(block) > 1:
            normal[block] = normal[block].all()
    return normal


def _gaussians(laws: Sequence[Law], columns: Ints) -> Gaussians:
    wanted = np.isin(np.arange(laws[0].width), columns)
    classes = []
    for law in laws:
        parts, order = [], []
        for group in law.groups:
            inside = wanted[group.columns]
            if group.mixture is not None and inside.any():
                whole = inside.all()
                parts.append(
                    group.mixture if whole else group.mixture.marginal(inside.nonzero()[0])
                )
                order.append(group.columns[inside])
        classes.append(product(parts).marginal(np.argsort(np.concatenate(order))))
    return Gaussians(
        columns=columns,
        logged=classes[0].logged,
        owner=np.repeat(np.arange(len(laws)), [len(mixture.means) for mixture in classes]),
        log_weights=np.concatenate([mixture.log_weights for mixture in classes]),
        means=np.concatenate([mixture.means for mixture in classes]),
        covariances=stack_covariances([mixture.covariances for mixture in classes]),
    )


def _class_table(marginals: Sequence[Law], columns: Ints) -> MassTable | None:
    if (axes := _axes(marginals, len(columns))) is None:
        return None
    values = _cells(axes)
    chunks = np.array_split(values, len(values) // 2**14 + 1)
    logs = [dominant([law.log_density(chunk.T) for law in marginals])[0].T for chunk in chunks]
    log_mass = np.concatenate(logs)
    possible = (log_mass > -np.inf).any(axis=1)
    return MassTable(columns, values[possible], log_mass[possible])


def _axes(laws: Sequence[Law], width: int) -> list[Floats] | None:
    """The values of each of the first `width` columns, if the cells can be listed."""
    seen: list[list[Floats]] = [[] for _ in range(width)]
    for group in (group for law in laws for group in law.groups):
        if not group.is_exact:
            return None
        for density in group.densities:
            parts = [(out, at) for out in density.branch.outputs for at in range(size_of(out))]
            for column, (output, position) in zip(group.columns, parts, strict=True):
                if column >= width:
                    continue
                scalar = element(output, position)
                if (values := finite_values(output if scalar is None else scalar)) is None:
                    return None
                seen[column].append(values)
    axes = [np.unique(np.concatenate(values)) for values in seen]
    return axes if math.prod(map(len, axes)) <= _MOST_CELLS else None


def _cells(axes: Sequence[Floats]) -> Floats:
    cells = np.empty((len(axes), math.prod(map(len, axes))))
    inner = cells.shape[1]
    for row, axis in zip(cells, axes, strict=True):
        inner //= len(axis)
        row.reshape(-1, len(axis), inner)[:] = axis[:, None]
    return cells.T
