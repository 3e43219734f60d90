"""A map of which classifier is best where."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from rich.cells import cell_len

from bayessim.core import InputError
from bayessim.plots import style
from bayessim.plots.classifiers import FAILURE_ENTRY
from bayessim.plots.lettering import shortened_apart
from bayessim.plots.sources import check_size, whole_run
from bayessim.plots.sweeps import drawing_order
from bayessim.study.results.layout import axes_of, cell_at, cell_count
from bayessim.study.results.standings import Standing, standings
from bayessim.study.sweep import value_name, varying_axes

_TIE, _NOTHING = "#ececec", "#ffffff"
_SMALL_CROSS: style.Look = style.FAILURE_MARK | {"markersize": 5, "mew": 1.3}
_NAME_WIDTH, _LEAST_VALUE_WIDTH, _SEPARATOR = 24, 10, "; "
_TINT = 0.55  # of the winner's colour, on white
_MOST_MARKED_ROWS, _MOST_MARKS_ACROSS = 16, 36  # beyond these, colours alone tell the result


@dataclass(frozen=True)
class _Map:
    tiles: list[list[Standing | None]]  # by row, then column
    x_label: str
    columns: list[str]
    y_label: str
    rows: list[str]


def winners(results: xr.DataTree, n_train: int | None = None, *, ax: Axes | None = None) -> Axes:
    """A tile for each cell, with the marks of the classifiers that are among the best there.

    A tile has the colour of a sole winner, and is grey for a tie. A cross in its corner says that
    some fits failed. With one axis or none, the training sizes run across. With more, the map is
    of one size: the longest axis runs across, and the others are nested down the side.

    Parameters
    ----------
    results : xarray.DataTree
        What `run` or `load_results` gives.
    n_train : int, optional
        The training size to map. By default it is every size, or with several axes the largest.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayessim as bs
    >>> problem = bs.load_problem("configs/two_normals.yaml")
    >>> training = {"sizes": [20, 80], "replications": 5}
    >>> study = bs.Study(problem, ["lda", "qda"], training, simulation={"draws": 4000})
    >>> ax = bs.plots.winners(bs.run(study, report=False))
    >>> [label.get_text() for label in ax.get_xticklabels()]
    ['20', '80']
    """
    if "performance" not in whole_run(results).children:
        raise InputError("These results hold no classifiers; add some to the study and run again.")
    sizes = sorted(np.asarray(results["performance/n_train"]).tolist())
    check_size(n_train, sizes)
    varying = varying_axes(axes_of(results))
    if len(varying) > 1:
        tile_map = _over_axes(results, varying, n_train)
    else:
        tile_map = _over_sizes(results, varying, [n_train] if n_train else sizes)

    ax = style.axes(ax)
    names = np.asarray(results["performance/classifier"]).tolist()
    looks = {name: style.rule_look(index) for index, name in enumerate(names)}
    colours = [[_colour(tile, looks) for tile in row] for row in tile_map.tiles]
    ax.imshow(np.array(colours), aspect="auto", interpolation="none", origin="lower")
    legend = _draw_marks(ax, tile_map, looks)
    style.name_ticks(ax, "x", tile_map.columns, most=10, width=20)
    style.name_ticks(ax, "y", tile_map.rows, most=12, width=_NAME_WIDTH)
    return style.finish(ax, tile_map.x_label, tile_map.y_label, legend, grid=None)


def _over_sizes(results: xr.DataTree, varying: list[str], sizes: list[int]) -> _Map:
    positions, rows = _combinations(results, varying)
    by_size = [_standings_at(results, position) for position in positions]
    tiles = [[found.get(size) for size in sizes] for found in by_size]
    return _Map(tiles, "training cases", [f"{size:,}" for size in sizes], "".join(varying), rows)


def _over_axes(results: xr.DataTree, varying: list[str], n_train: int | None) -> _Map:
    def tile(position: dict[str, int]) -> Standing | None:
        found = _standings_at(results, position)
        return found.get(n_train or max(found, default=0))

    across, *down = varying
    column_positions, columns = _combinations(results, [across])
    row_positions, rows = _combinations(results, down)
    tiles = [[tile(row | column) for column in column_positions] for row in row_positions]
    return _Map(tiles, across, columns, _SEPARATOR.join(down), rows)


def _combinations(
    results: xr.DataTree, chosen: list[str]
) -> tuple[list[dict[str, int]], list[str]]:
    """The position and the name of each combination of values of the chosen axes."""
    axes = axes_of(results)
    combinations = product(*(drawing_order(axes[axis]) for axis in chosen))
    positions = [dict(zip(chosen, indices, strict=True)) for indices in combinations]
    short = _sharing_a_line({axis: list(map(value_name, axes[axis])) for axis in chosen})
    names = [
        _SEPARATOR.join(short[axis][index] for axis, index in position.items())
        for position in positions
    ]
    return positions, names


def _sharing_a_line(names_by_axis: dict[str, list[str]]) -> dict[str, list[str]]:
    """Shortens each axis's names alone, so that no axis is cut out of a row's name.

    The briefest axis goes first, and leaves the room that it does not need to the others.
    """
    room = _NAME_WIDTH - len(_SEPARATOR) * (len(names_by_axis) - 1)
    short: dict[str, list[str]] = {}
    for axis in sorted(names_by_axis, key=lambda axis: _widest(names_by_axis[axis])):
        share = room // (len(names_by_axis) - len(short))
        short[axis] = shortened_apart(names_by_axis[axis], max(share, _LEAST_VALUE_WIDTH))
        room -= _widest(short[axis])
    return short


def _widest(names: list[str]) -> int:
    return max(map(cell_len, names))


def _standings_at(results: xr.DataTree, position: dict[str, int]) -> dict[int, Standing]:
    groups = cell_at(results, position, only=("performance", "differences"))
    return {each.n_train: each for each in standings(groups, cell_count(results))}


def _colour(tile: Standing | None, looks: dict[str, style.Look]) -> tuple[float, ...]:
    if tile is None or not tile.best:
        return to_rgb(_NOTHING)
    if len(tile.best) > 1:
        return to_rgb(_TIE)
    return style.tint(looks[tile.best[0]]["color"], _TINT)


def _draw_marks(ax: Axes, tile_map: _Map, looks: dict[str, style.Look]) -> style.Legend:
    rows, columns = len(tile_map.rows), len(tile_map.columns)
    tiles = {
        (column, row): tile
        for row, tiles_in_row in enumerate(tile_map.tiles)
        for column, tile in enumerate(tiles_in_row)
        if tile is not None
    }
    widest = max((len(tile.best) for tile in tiles.values()), default=0)
    has_room = rows <= _MOST_MARKED_ROWS and columns * (widest + 1) <= _MOST_MARKS_ACROSS
    mark_size = 7 if 2 * columns * widest <= _MOST_MARKS_ACROSS else 5
    legend: style.Legend = []
    for name, look in looks.items():
        places = []
        for (column, row), tile in tiles.items():
            if name in tile.best:
                rank = [each for each in looks if each in tile.best].index(name)
                from_centre = rank - (len(tile.best) - 1) / 2
                places.append((column + from_centre / (widest + 1), row))
        mark: style.Look = look | {"linestyle": "none", "markersize": mark_size}
        if places and has_room:
            ax.plot(*np.transpose(places), **mark)
            legend.append((name, Line2D([], [], **mark)))
        elif places:
            legend.append((name, Patch(color=style.tint(look["color"], _TINT))))
    if any(len(tile.best) > 1 for tile in tiles.values()):
        legend.append(("tie", Patch(color=_TIE)))
    failing = [(x + 0.36, y + 0.3) for (x, y), tile in tiles.items() if any(tile.failed.values())]
    if failing:
        ax.plot(*np.transpose(failing), **_SMALL_CROSS)
        legend.append(FAILURE_ENTRY)
    if has_room:
        ax.vlines(np.arange(columns - 1) + 0.5, -0.5, rows - 0.5, color="white", linewidth=1.5)
        ax.hlines(np.arange(rows - 1) + 0.5, -0.5, columns - 0.5, color="white", linewidth=1.5)
    ax.set(xlim=(-0.5, columns - 0.5), ylim=(-0.5, rows - 0.5))
    return legend
