"""A quantity along one or two axes of a sweep."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
import xarray as xr
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize

from bayessim.core import InputError
from bayessim.core.confidence import critical_value
from bayessim.core.errors import suggest
from bayessim.plots import style
from bayessim.plots.classifiers import FAILURE_ENTRY, means_of, why_undrawn
from bayessim.plots.heat import heat_map
from bayessim.plots.sources import At, check_size, oracle_label, whole_run
from bayessim.study.results.layout import METHODS, axes_of
from bayessim.study.results.names import ORACLE_QUANTITIES, title_of
from bayessim.study.sweep import position_of, value_name, varying_axes

_MOST_LINES, _MOST_MARKERS = 5, 25


@dataclass(frozen=True)
class Line:
    name: str
    data: xr.Dataset  # `value`, `error` and the count of fits that `failed`
    look: style.Look


def sweep(
    results: xr.DataTree,
    quantity: str = "ecm",
    over: str | Sequence[str] | None = None,
    *,
    rule: str = "bayes",
    at: At = None,
    ax: Axes | None = None,
) -> Axes:
    """A quantity over one or two axes of a sweep, with 95% bands.

    One axis gives a line for the Bayes rule and for each classifier at its largest training
    size. Two give `rule` alone: as lines if the second axis is short, and else as a heat map.
    A cross marks a mean that leaves out failed fits.

    Parameters
    ----------
    results : xarray.DataTree
        What `run` or `load_results` gives.
    quantity : str, default "ecm"
        "ecm", "tpm", "bayes_error", "regret", or a measure that the study asked for.
    over : str or sequence of str, optional
        One axis or two; by default the two longest.
    rule : str, default "bayes"
        The classifier to draw over two axes, or "bayes" for the oracle.
    at : mapping, optional
        The values at which the other axes are held; by default their first.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayessim as bs
    >>> import pymc as pm
    >>> def normals(shift, spread=1):
    ...     classes = {"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(shift, spread)}
    ...     return bs.from_distributions(classes)
    >>> study = bs.Study(normals, simulation={"draws": 4000}, sweep={"shift": [1, 2]})
    >>> bs.plots.sweep(bs.run(study)).lines[0].get_ydata().round(4)
    array([0.3085, 0.1587])
    """
    axes = axes_of(whole_run(results))
    position = position_of(axes, at or {})
    if over is None:
        over = [axis for axis in varying_axes(axes) if axis not in (at or {})][:2]
    over = [over] if isinstance(over, str) else list(over)
    if len(set(over)) not in (1, 2) or not set(over) <= set(axes):
        raise InputError(f"A sweep is drawn over one or two of its axes, {list(axes)}; got {over}.")
    held = {axis: index for axis, index in position.items() if axis not in over}
    by_rule = {
        name: data.isel(held).transpose(*over)
        for name, data in values_by_rule(results, quantity).items()
    }
    if len(over) == 2 and rule not in by_rule:
        raise InputError(f"There is no {quantity} for the rule {rule!r}. {suggest(rule, by_rule)}")

    ax, title, across = style.axes(ax), title_of(quantity), over[0]
    if len(over) == 1:
        lines = lines_of(by_rule, oracle_label(results))
        return _draw_lines(ax, axes[across], lines, across, title)
    down = over[1]
    if len(axes[down]) > _MOST_LINES:
        _draw_heat_map(ax, by_rule[rule]["value"].values.T, axes[down], axes[across], title)
        return style.finish(ax, across, down, grid=None)
    colours = colormaps["viridis"](np.linspace(0, 0.85, len(axes[down])))
    lines = [
        Line(
            f"{down} = {value_name(value)}",
            by_rule[rule].isel({down: index}),
            style.rule_look(index) | {"color": colours[index]},
        )
        for index, value in enumerate(axes[down])
    ]
    return _draw_lines(ax, axes[across], lines, across, title)


def values_by_rule(
    tree: xr.DataTree, quantity: str, n_train: int | None = None
) -> dict[str, xr.Dataset]:
    """The data of a `Line` on the sweep's axes, for each rule that has this quantity.

    Classifiers are at `n_train`, or else at the largest size that each cell has.
    """
    by_rule = {}
    if _holds(tree, "oracle", quantity):
        oracle = tree["oracle"].to_dataset()[["value", "error"]].sel(quantity=quantity)
        oracle = oracle.reindex(by=list(METHODS))
        best = oracle.isel(by=oracle["value"].notnull().argmax("by"))
        by_rule["bayes"] = best.assign(failed=xr.zeros_like(best["value"]))
    elif _holds(tree, "oracle_measures", quantity):
        best = tree["oracle_measures"].to_dataset()[["value", "error"]].sel(quantity=quantity)
        by_rule["bayes"] = best.assign(failed=xr.zeros_like(best["value"]))
    if "performance" in tree.children and quantity != "bayes_error":
        means = means_of(tree["performance"].to_dataset(), quantity)
        sizes = means["n_train"]
        check_size(n_train, sizes.values.tolist())
        largest = sizes.where(means["replications"].notnull(), 0).idxmax("n_train")
        means = means.sel(n_train=n_train or largest)
        by_rule |= {name: means.sel(classifier=name) for name in means["classifier"].values}
    if not by_rule:
        remedy = suggest(quantity, ORACLE_QUANTITIES)
        raise InputError(f"These results hold no {quantity!r}. {remedy}")
    return by_rule


def _holds(tree: xr.DataTree, group: str, quantity: str) -> bool:
    return group in tree.children and quantity in np.asarray(tree[f"{group}/quantity"])


def lines_of(by_rule: dict[str, xr.Dataset], oracle_name: str) -> list[Line]:
    """Each classifier in its own look, and then the oracle."""
    classifiers = [name for name in by_rule if name != "bayes"]
    lines = [Line(name, by_rule[name], style.rule_look(i)) for i, name in enumerate(classifiers)]
    if "bayes" in by_rule:
        look = {"color": style.INK, "linestyle": "--" if classifiers else "-", "marker": "."}
        lines.append(Line(oracle_name, by_rule["bayes"], look))
    return lines


def drawing_order(labels: Sequence[Any]) -> list[int]:
    """Numbers ascend, and names stay as they were listed."""
    if isinstance(labels[0], str):
        return list(range(len(labels)))
    return np.argsort(labels).tolist()


def spans_decades(values: np.ndarray) -> bool:
    """Whether the values call for a log scale."""
    known = values[np.isfinite(values)]
    return bool(len(known) and known.min() > 0 and known.max() > 200 * known.min())


def cross_failures(ax: Axes, x: np.ndarray, lines: list[Line]) -> style.Legend:
    """Marks the means that leave out failed fits, and gives the legend for any marks."""
    values = np.array([line.data["value"].values.ravel() for line in lines])
    failed = np.array([line.data["failed"].values.ravel() for line in lines])
    crossed = (failed > 0) & np.isfinite(values)
    if not crossed.any():
        return []
    ax.plot(np.broadcast_to(x, values.shape)[crossed], values[crossed], **style.FAILURE_MARK)
    return [FAILURE_ENTRY]


def legend_name(line: Line) -> str:
    is_classifier = "replications" in line.data
    reason = why_undrawn(line.data) if is_classifier else ""
    return f"{line.name}: {reason}" if reason else line.name


def _grows_by_factors(ascending: np.ndarray) -> bool:
    """Whether an axis's values are like 1, 10, 100, and so would crowd a linear scale."""
    least, most = ascending[0], ascending[-1]
    is_wide = least > 0 and most > 20 * least
    return bool(len(ascending) > 2 and is_wide and np.median(ascending) < most / 4)


def _draw_heat_map(
    ax: Axes, values: np.ndarray, down: list[Any], across: list[Any], title: str
) -> None:
    rows, columns = drawing_order(down), drawing_order(across)
    heat_map(
        ax,
        values[np.ix_(rows, columns)],
        [value_name(down[row]) for row in rows],
        [value_name(across[column]) for column in columns],
        title,
        LogNorm() if spans_decades(values) else Normalize(),
    )
    ax.invert_yaxis()


def _draw_lines(ax: Axes, labels: list[Any], lines: list[Line], x_label: str, title: str) -> Axes:
    """Over an axis of names, points with bars; over one of numbers, lines with bands."""
    is_named, order = isinstance(labels[0], str), drawing_order(labels)
    places = np.arange(len(labels)) if is_named else np.array(labels, dtype=float)
    x = places[order]
    legend: style.Legend = []
    for line in lines:
        y = line.data["value"].values[order]
        margin = critical_value() * line.data["error"].values[order]
        if is_named:
            look: style.Look = line.look | {"linestyle": "none", "markersize": 7}
            ax.errorbar(x, y, margin, color=look["color"], linestyle="none")
        else:
            look = line.look | {"markevery": ceil(len(x) / _MOST_MARKERS)}
            ax.fill_between(x, y - margin, y + margin, color=look["color"], alpha=0.2, linewidth=0)
        legend.append((legend_name(line), ax.plot(x, y, linewidth=1.4, **look)[0]))
    legend += cross_failures(ax, places, lines)
    if is_named:
        style.name_ticks(ax, "x", [value_name(label) for label in labels], most=10, width=22)
        ax.set_xlim(-0.5, len(labels) - 0.5)
    elif _grows_by_factors(x):
        style.log_scale(ax, "x")
    else:
        ax.locator_params(axis="x", nbins=5, integer=isinstance(labels[0], int))
    if spans_decades(np.array([line.data["value"].values for line in lines])):
        style.log_scale(ax, "y")
    return style.finish(ax, x_label, title, legend)
