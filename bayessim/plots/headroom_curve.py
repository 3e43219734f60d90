"""The learning curve of a table."""

from typing import TYPE_CHECKING

from matplotlib.axes import Axes

from bayessim.plots import style

if TYPE_CHECKING:
    from bayessim.headroom import Headroom


def headroom(found: "Headroom", *, ax: Axes | None = None) -> Axes:
    """The stack's error against its training rows, falling towards the estimated Bayes error.

    Bars and the band are 95% intervals. The points share their held-out rows, so the differences
    between them are surer than their bars suggest.

    Parameters
    ----------
    found : Headroom
        What `estimate_bayes_error` gives.
    ax : matplotlib.axes.Axes, optional
        Where to draw; by default on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import bayessim as bs
    >>> table = "experiments/data/buys_computer.csv"
    >>> found = bs.estimate_bayes_error(table, "buys_computer", rng=0)
    >>> bs.plots.headroom(found).get_xlabel()
    'training rows'
    """
    ax = style.axes(ax)
    rows, errors = list(found.learning_curve), found.learning_curve.values()
    below = [error.value - error.interval[0] for error in errors]
    above = [error.interval[1] - error.value for error in errors]
    values = [error.value for error in errors]
    curve = ax.errorbar(rows, values, [below, above], linewidth=1.4, **style.rule_look(0))
    band = ax.axhspan(*found.interval, color=style.INK, alpha=0.1, linewidth=0)
    line = ax.axhline(found.value, color=style.INK, linestyle="--", linewidth=1)
    legend: style.Legend = [("the stack", curve.lines[0]), ("Bayes error", (band, line))]
    if "classifier_error" in found.others:
        colour = style.rule_look(1)["color"]
        legend.append(("yours", ax.axhline(found.others["classifier_error"].value, color=colour)))
    ax.set_xlim(rows[0] / 1.3, rows[-1] * 1.3)
    style.log_scale(ax, "x")
    ax.set_xticks(rows, [f"{count:,}" for count in rows])
    return style.finish(ax, "training rows", "error rate", legend)
