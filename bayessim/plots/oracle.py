"""The Bayes rule's numbers: its confusion table, and simulation beside the analytic value."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.ticker import EngFormatter

from bayessim.core import InputError, Population, Problem, Risk
from bayessim.core.confidence import LEVEL, critical_value
from bayessim.core.errors import suggest
from bayessim.evaluation.risks import risk
from bayessim.plots import style
from bayessim.plots.heat import heat_map
from bayessim.plots.sources import At, Results, cell, group
from bayessim.study.execution.tasks import Groups
from bayessim.study.results.layout import best_confusion, best_method
from bayessim.study.results.names import title_of

VALUES_FOR_A_SMOOTH_DENSITY = 30  # distinct ones
_DRAWS_COLOUR = style.rule_look(0)["color"]


def confusion(
    source: Risk | Problem | Population | Results, *, at: At = None, ax: Axes | None = None
) -> Axes:
    """P(action | true class), as a table of coloured cells.

    Parameters
    ----------
    source : Risk, Problem, Population or xarray.DataTree
        The risk of any rule; or a problem or a run, for its Bayes rule.
    at : mapping, optional
        The cell of a sweep, as {axis: value}. An axis left out is at its first value.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayessim as bs
    >>> problem = bs.load_problem("configs/two_normals_costs.yaml")
    >>> bs.plots.confusion(problem).get_xlabel()
    'action'
    """
    if isinstance(source, Problem | Population):
        source = risk(source, rng=0)
    if isinstance(source, Risk):
        table = source.confusion
    else:
        table = best_confusion(group(cell(source, at), "confusion"))["value"]
    ax = style.axes(ax)
    classes, actions = table["true"].values.tolist(), table["action"].values.tolist()
    heat_map(ax, table.values, classes, actions, "P(action | true class)", Normalize(0, 1))
    return style.finish(ax, "action", "true class", grid=None)


def convergence(
    results: Results, quantity: str = "ecm", *, at: At = None, ax: Axes | None = None
) -> Axes:
    """The running mean of a run's counted draws with its 95% band, nearing the analytic value.

    Parameters
    ----------
    results : xarray.DataTree
        What `run` or `load_results` gives.
    quantity : {"ecm", "tpm", "bayes_error"}, default "ecm"
        What is counted.
    at : mapping, optional
        The cell of a sweep, as {axis: value}. An axis left out is at its first value.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayessim as bs
    >>> problem = bs.load_problem("configs/two_normals.yaml")
    >>> study = bs.Study(problem, simulation={"draws": 4000})
    >>> bs.plots.convergence(bs.run(study), "tpm").get_ylabel()
    'TPM'
    """
    groups = cell(results, at)
    batches = _draws(groups, quantity).values.T.ravel()
    if "fit" in groups:
        raise InputError(
            "These draws are a posterior, which does not converge; use distribution()."
        )
    oracle = groups["oracle"].sel(quantity=quantity)
    if "count" not in oracle["by"].values:
        raise InputError("These results hold no counted draws.")
    batches_so_far = np.arange(1, len(batches) + 1)
    x = batches_so_far * oracle["draws"].sel(by="count").item() / len(batches)
    mean = batches.cumsum() / batches_so_far
    margin = critical_value() * batches.std(ddof=1) / np.sqrt(batches_so_far)
    low = np.maximum(mean - margin, min(batches.min(), 0))

    ax, method = style.axes(ax), best_method(oracle["value"])
    band = ax.fill_between(x, low, mean + margin, color=_DRAWS_COLOUR, alpha=0.15, linewidth=0)
    (line,) = ax.plot(x, mean, color=_DRAWS_COLOUR, linewidth=1.5)
    reference = ax.axhline(oracle["value"].sel(by=method).item(), color=style.INK, lw=1, ls="--")
    ax.set_xlim(x[0], x[-1])
    style.log_scale(ax, "x")
    ax.xaxis.set_major_formatter(lambda draws, _: EngFormatter(sep="").format_eng(draws))
    legend: style.Legend = [
        ("counted, 95% band", (band, line)),
        ("analytic" if method == "analytic" else "simulated", reference),
    ]
    return style.finish(ax, "draws", title_of(quantity), legend)


def distribution(
    results: Results, quantity: str = "ecm", *, at: At = None, ax: Axes | None = None
) -> Axes:
    """ArviZ's `plot_dist` of the `posterior` group, with the mean and the 95% interval.

    Parameters
    ----------
    results : xarray.DataTree
        What `run` or `load_results` gives.
    quantity : {"ecm", "tpm", "bayes_error"}, default "ecm"
        The variable to draw.
    at : mapping, optional
        The cell of a sweep, as {axis: value}. An axis left out is at its first value.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayessim as bs
    >>> problem = bs.load_problem("configs/two_normals.yaml")
    >>> study = bs.Study(problem, simulation={"draws": 4000})
    >>> bs.plots.distribution(bs.run(study), "bayes_error").get_xlabel()
    'Bayes error'
    """
    from arviz_plots import PlotCollection, plot_dist

    data = _draws(cell(results, at), quantity).to_dataset()
    ax = style.axes(ax)
    is_smooth = len(np.unique(data[quantity])) > VALUES_FOR_A_SMOOTH_DENSITY
    target = {"figure": np.array(ax.figure, dtype=object), "plot": np.array(ax, dtype=object)}
    plot_dist(
        xr.DataTree.from_dict({"posterior": data}),
        plot_collection=PlotCollection(data, xr.DataTree(xr.Dataset(target)), backend="matplotlib"),
        kind="kde" if is_smooth else "hist",
        # The default bandwidth is so narrow that it follows the steps between counts.
        stats={"dist": {"bw": "scott"}} if is_smooth else {},
        ci_prob=LEVEL,
        visuals={
            "dist": {"color": _DRAWS_COLOUR},
            "title": False,
            "point_estimate_text": False,
            "remove_axis": False,
        },
    )
    ax.locator_params(axis="x", nbins=4)
    return style.finish(ax, title_of(quantity), "density", grid=None)


def _draws(groups: Groups, quantity: str) -> xr.DataArray:
    posterior = group(groups, "posterior")
    if quantity not in posterior.data_vars:
        raise InputError(f"quantity is {quantity!r}. {suggest(quantity, map(str, posterior))}")
    return posterior[quantity].dropna("draw", how="all")
