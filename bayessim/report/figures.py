"""The figures of a report, as SVG with captions."""

import io
import re
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import matplotlib.style
import numpy as np
import xarray as xr
from matplotlib.figure import Figure as Canvas

from bayessim import plots
from bayessim.plots.style import SIZE
from bayessim.report.answer import ranking
from bayessim.report.rows import Cells
from bayessim.report.tables import FINDINGS
from bayessim.report.terminal import is_zero_one
from bayessim.study.execution.tasks import Groups
from bayessim.study.results.layout import axes_of
from bayessim.study.sweep import cell_name

# The browser draws the text, so it can be selected and needs no font of ours.
_SETTINGS = {"svg.fonttype": "none", "svg.hashsalt": "bayessim"}
_CLUTTER = re.compile(r'^.*?(?=<svg)|<metadata>.*?</metadata>|(?<=<g) id="[^"]*"', re.DOTALL)


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    draw: Callable[..., Any]  # takes `ax`

    @property
    def svg(self) -> str:
        text = io.StringIO()
        with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            canvas = Canvas(SIZE, layout="constrained")
            self.draw(ax=canvas.subplots())
            canvas.savefig(text, format="svg")
        return _CLUTTER.sub("", text.getvalue())


def of_problem(found: Cells) -> Iterator[Figure]:
    _, groups, rows = found[0]
    if "densities" in groups:
        caption = (
            "Each class, weighted by its prior. The strip shows the Bayes rule's decision, and "
            "the shaded areas add up to its chance of naming a wrong class."
        )
        yield Figure("Where the classes overlap", caption, partial(plots.densities, groups))
    if "regions" in groups:
        view = groups["regions"]
        best = [row["rule"] for row in ranking(rows) if row["rule"] in view["rule"].values][:1]
        draw = partial(plots.regions, view.isel(rule=np.isin(view["rule"].values, best)))
        yield Figure("Decision regions", _regions_caption(groups, best), draw)
    if "confusion" in groups:
        caption = "How often the Bayes rule takes each action in each class."
        yield Figure("Confusion table", caption, partial(plots.confusion, groups))
    if _draws_vary(groups) and "fit" not in groups:
        caption = "The mean cost of the Bayes rule's decisions as the counted draws accumulate."
        yield Figure("Simulation converging", caption, partial(plots.convergence, groups))


def _regions_caption(groups: Groups, fitted: list[str]) -> str:
    if "oracle" not in groups:
        caption = "Cases from each class."
    elif groups["regions"]["exact"]:
        caption = "Colours show the Bayes rule's action, and points are cases from each class."
    else:
        caption = (
            "Cases from each class, seen in two dimensions. Colours show the action that the Bayes "
            "rule most often takes on the cases that land there."
        )
    return caption + "".join(f" Dashes show one fit of {name}." for name in fitted)


def _draws_vary(groups: Groups) -> bool:
    return "posterior" in groups and bool(groups["posterior"]["ecm"].std() > 1e-15)


def of_sweep(tree: xr.DataTree, found: Cells) -> Iterator[Figure]:
    axes, groups = axes_of(tree), found[0][1]
    long = sorted((a for a in axes if len(axes[a]) > 1), key=lambda axis: -len(axes[axis]))

    def figure(title: str, quantity: str, over: list[str], caption: str) -> Figure:
        held = {axis: values[0] for axis, values in axes.items() if axis not in over}
        caption += f" At {cell_name(held)}." * bool(held)
        return Figure(title, caption, partial(plots.sweep, tree, quantity, over))

    fitted, oracle = any(ranking(rows) for *_, rows in found), "oracle" in groups
    telling = [axis for axis in long if oracle and _changes_along(tree["oracle"]["value"], axis)]
    if len(telling) > 1 or (telling and not fitted):
        caption = "The Bayes rule's expected cost in each cell."
        yield figure("Least cost", "ecm", telling[:2], caption)
    if telling and not all(is_zero_one(each["problem"]) for _, each, _ in found):
        yield figure(
            "Bayes error", "bayes_error", telling[:2], "The least error rate in each cell."
        )
    means = "Classifiers are at their largest training size, with 95% bands for the mean."
    for axis in long[:3] if fitted else ():
        yield figure(f"Cost against {axis}", "ecm", [axis], means)
        if oracle:
            yield figure(f"Regret against {axis}", "regret", [axis], means)


def _changes_along(values: Any, axis: str) -> bool:
    return bool((abs(values.diff(axis)) > 0).any())


def of_classifiers(found: Cells) -> Iterator[Figure]:
    _, groups, rows = found[0]
    if not ranking(rows):
        return
    if "oracle" in groups:
        caption = (
            "Cost above the Bayes rule's. Points are means with 95% intervals, and bands hold the "
            "middle 80% of training sets."
        )
        yield Figure("Regret", caption, partial(plots.regret, groups))
    if len({row["n_train"] for row in rows if "n_train" in row}) > 1:
        caption = "Mean cost by training size. Bands hold the middle 80% of training sets."
        yield Figure("Learning curves", caption, partial(plots.learning_curves, groups))
    if "calibration" in groups:
        caption = (
            "One fit of each classifier at the largest training size. On the diagonal, its "
            "probabilities can be taken at face value."
        )
        yield Figure("Calibration", caption, partial(plots.calibration, groups))


def of_findings(groups: Groups) -> Iterator[Figure]:
    for name in (name for name in FINDINGS if name in groups and _worth_drawing(groups, name)):
        caption = groups[name]["summary"].item()
        if name == "roc" and "operating_points" in groups:
            caption += " Classifiers are means at the largest training size."
        yield Figure(FINDINGS[name], caption, partial(getattr(plots, name), groups))


def undrawn_findings(groups: Groups) -> dict[str, str]:
    names = (name for name in FINDINGS if name in groups and not _worth_drawing(groups, name))
    return {FINDINGS[name]: groups[name]["summary"].item() for name in names}


def _worth_drawing(groups: Groups, name: str) -> bool:
    """Not a single rule, nor a curve that is zero throughout."""
    curves = [groups[name][c] for c in ("kept", "reject_rate") if c in groups[name]]
    return hasattr(plots, name) and all(curve.max() > 0 for curve in curves)


def of_draws(groups: Groups) -> Iterator[Figure]:
    if _draws_vary(groups) and len(np.unique(groups["posterior"]["ecm"])) > 30:
        what = "The posterior of" if "fit" in groups else "Over batches of counted draws,"
        caption = f"{what} the Bayes rule's ECM, with its mean and 95% interval."
        yield Figure("Distribution of the draws", caption, partial(plots.distribution, groups))
