"""The Bayes rule's numbers: its confusion table, and simulation beside the analytic value."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from bayessim.core import InputError, Population, Problem, Risk
from bayessim.core.errors import suggest
from bayessim.evaluation.risks import risk
from bayessim.plots import style
from bayessim.plots.heat import heat_map
from bayessim.plots.sources import At, Results, cell, group
from bayessim.study.results.layout import best_method

QUANTITIES = {"ecm": "ECM", "tpm": "TPM", "bayes_error": "Bayes error"}


def confusion(
    source: Risk | Problem | Population | Results, *, at: At = None, ax: Axes | None = None
) -> Axes:
    """P(action | true class) of a `Risk`, or of the Bayes rule of a problem or a run."""
    source = risk(source, rng=0) if isinstance(source, Problem | Population) else source
    if isinstance(source, Risk):
        table = source.confusion
    else:
        tables = group(cell(source, at), "confusion")["value"]
        table = tables.sel(by=best_method(tables)).dropna("true", how="all").dropna("action")
    ax = style.axes(ax)
    names = table["true"].values.tolist(), table["action"].values.tolist()
    heat_map(ax, table.values, *names, "P(action | true class)", Normalize(0, 1))
    return style.finish(ax, "action", "true class", grid=None)


def _draws(results: Results, quantity: str, at: At) -> tuple[xr.DataArray, xr.Dataset]:
    if quantity not in QUANTITIES:
        raise InputError(f"quantity is {quantity!r}. {suggest(quantity, QUANTITIES)}")
    groups = cell(results, at)
    draws = group(groups, "posterior")[quantity].dropna("draw", how="all")
    return draws, group(groups, "oracle").sel(quantity=quantity)


def convergence(
    results: Results, quantity: str = "ecm", *, at: At = None, ax: Axes | None = None
) -> Axes:
    """The running mean of a run's counted draws with its 95% band, nearing the analytic value."""
    draws, oracle = _draws(results, quantity, at)
    if "fit" in cell(results, at):
        raise InputError(
            "These draws are a posterior, which does not converge; use distribution()."
        )
    ax, batches = style.axes(ax), draws.values.T.ravel()
    counts = np.arange(1, len(batches) + 1)
    x = counts * oracle["draws"].sel(by="count").item() / len(batches)
    mean, half = batches.cumsum() / counts, 1.96 * batches.std(ddof=1) / np.sqrt(counts)
    colour, method = style.rule_look(0)["color"], best_method(oracle["value"])
    band = ax.fill_between(
        x, np.maximum(mean - half, 0), mean + half, color=colour, alpha=0.15, lw=0
    )
    (line,) = ax.plot(x, mean, color=colour, linewidth=1.5)
    truth = ax.axhline(oracle["value"].sel(by=method).item(), color=style.INK, lw=1, ls="--")
    ax.set_xlim(x[0], x[-1])
    style.log_scale(ax, "x")
    ax.xaxis.set_major_formatter(lambda value, _: _count(value))
    reference = "analytic" if method == "analytic" else "variance-reduced"
    legend: list[Any] = [("counted, 95% band", (band, line)), (reference, truth)]
    return style.finish(ax, "draws", QUANTITIES[quantity], legend)


def _count(value: float) -> str:
    size, suffix = next((s for s in ((1e9, "G"), (1e6, "M"), (1e3, "k")) if value >= s[0]), (1, ""))
    return f"{value / size:g}{suffix}"


def distribution(
    results: Results, quantity: str = "ecm", *, at: At = None, ax: Axes | None = None
) -> Axes:
    """ArviZ's `plot_dist` of the `posterior` group, with the mean and the 95% interval."""
    from arviz_plots import PlotCollection, plot_dist

    ax, data = style.axes(ax), _draws(results, quantity, at)[0].to_dataset()
    smooth = len(np.unique(data[quantity])) > 30
    target = {"figure": np.array(ax.figure, dtype=object), "plot": np.array(ax, dtype=object)}
    canvas = PlotCollection(data, xr.DataTree(xr.Dataset(target)), backend="matplotlib")
    plot_dist(
        xr.DataTree.from_dict({"posterior": data}),
        plot_collection=canvas,
        kind="kde" if smooth else "hist",
        stats={"dist": {"bw": "scott"}}
        if smooth
        else {},  # the default follows the steps of counts
        ci_prob=0.95,
        visuals={
            "dist": {"color": style.rule_look(0)["color"]},
            "title": False,
            "point_estimate_text": False,
            "remove_axis": False,
        },
    )
    ax.locator_params(axis="x", nbins=5)
    return style.finish(ax, QUANTITIES[quantity], "density", grid=None)
