"""The figures of a report, as SVG with captions."""

import io
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any

import matplotlib.style
import numpy as np
import xarray as xr
from matplotlib.figure import Figure as Canvas

from bayessim import plots
from bayessim.core.text import listing
from bayessim.plots.loops import INCHES_A_STAIRCASE
from bayessim.plots.oracle import VALUES_FOR_A_SMOOTH_DENSITY
from bayessim.plots.style import SIZE
from bayessim.report.cells import CellResults
from bayessim.report.measure_tables import Quantities
from bayessim.report.ranking import has_contest, stretch_of_sizes
from bayessim.report.tables import findings_of, summary_of
from bayessim.study.results.curves import net_benefit_thresholds
from bayessim.study.results.layout import axes_of
from bayessim.study.sweep import varying_axes

# The browser draws the text, so it can be selected and needs no font of ours.
_SETTINGS = {"svg.fonttype": "none"}
_CLUTTER = re.compile(r'^.*?(?=<svg)|<metadata>.*?</metadata>|(?<=<g) id="[^"]*"', re.DOTALL)
_MOST_MAPS, _MOST_MEASURES = 8, 12
_BANDS = "Bands hold the middle 80% of training sets."
_FINDING_PLOTS: dict[str, Callable[..., Any]] = {
    "roc": plots.roc,
    "minimax": plots.minimax,
    "prevalence": plots.prevalence,
    "cost_ratio": plots.cost_ratio,
    "reject": plots.reject,
    "features": plots.features,
}


@dataclass(frozen=True)
class Figure:
    title: str
    caption: str
    draw: Callable[..., Any]  # takes `ax`
    height: float = SIZE[1]  # inches

    def svg(self, unique_name: str) -> str:
        """The name makes its ids unique, since a browser cannot use those of a folded figure."""
        text, settings = io.StringIO(), _SETTINGS | {"svg.hashsalt": unique_name}
        with matplotlib.style.context(["default", settings]), warnings.catch_warnings():
            # This machine's fonts only measure the text.
            warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
            canvas = Canvas((SIZE[0], self.height), layout="constrained")
            self.draw(ax=canvas.subplots())
            canvas.savefig(text, format="svg")
        return _CLUTTER.sub("", text.getvalue())


def of_winners(tree: xr.DataTree, cells: Sequence[CellResults]) -> Iterator[Figure]:
    if len(cells) == 1 or not has_contest(cells):
        return
    caption = "Each tile marks those among the best. Colour is a sole winner, and grey a tie."
    sizes = sorted({standing.n_train for cell in cells for standing in cell.standings})
    size_is_swept = len(sizes) > 1 and all(len(cell.standings) == 1 for cell in cells)
    if len(varying_axes(axes_of(tree))) == 1 or size_is_swept:
        yield Figure("Map of winners", caption, partial(plots.winners, tree))
        return

    def outcomes(size: int) -> list[tuple[tuple[str, ...], bool]]:
        at_size = (each for cell in cells for each in cell.standings if each.n_train == size)
        return [(each.best, any(each.failed.values())) for each in at_size]

    stretches = [list(alike) for _, alike in groupby(sizes, key=outcomes)]
    evenly_spaced = np.linspace(0, len(stretches) - 1, _MOST_MAPS).round().astype(int)
    for index in np.unique(evenly_spaced):
        title = f"Winners with {stretch_of_sizes(stretches[index])} training cases"
        draw = partial(plots.winners, tree, stretches[index][0])
        yield Figure(title, caption if index == 0 else "", draw)


def of_sweep(tree: xr.DataTree, cells: Sequence[CellResults]) -> Iterator[Figure]:
    """Each shows every cell: along one axis, over two, or as nested loops."""
    axes = varying_axes(axes_of(tree))
    any_fitted = any(cell.has_fits for cell in cells)
    has_oracle = "oracle" in cells[0].groups
    if not axes or not (any_fitted or has_oracle):
        return

    def figure(quantity: str, title: str, caption: str, most_plain_axes: int) -> Figure:
        if len(axes) <= most_plain_axes:
            draw = partial(plots.sweep, tree, quantity, axes)
            return Figure(f"{title} against {' and '.join(axes)}", caption, draw)
        caption += " The stairs below give each axis's value in each cell."
        height = SIZE[1] + INCHES_A_STAIRCASE * (len(axes) - 1)
        return Figure(
            f"{title} in every cell", caption, partial(plots.nested_loop, tree, quantity), height
        )

    if any_fitted:
        caption = "Classifiers are means at their largest training size."
        if len(axes) == 1:
            caption = "Classifiers are means at their largest training size, with 95% intervals."
        yield figure("ecm", "Cost", caption, most_plain_axes=1)
        if has_oracle:
            yield figure("regret", "Regret", caption, most_plain_axes=1)
        for quantity in _drawn_measures(cells, with_estimators=True):
            yield figure(quantity, cells[0].title_of(quantity), caption, most_plain_axes=1)
    else:
        yield figure("ecm", "Least cost", "The Bayes rule's expected cost.", most_plain_axes=2)
    if has_oracle and not all(cell.is_zero_one for cell in cells):
        yield figure("bayes_error", "Bayes error", "The least error rate.", most_plain_axes=2)


def of_table(cell: CellResults) -> Iterator[Figure]:
    """For a population fitted to data."""
    if "table_fit" not in cell.groups:
        return
    for name in cell.groups["table_fit"]["column"].values:
        caption = "Bars are the table's own rows, and lines the fitted model."
        yield Figure(
            f"The table against the fit: {name}",
            caption,
            partial(plots.table_fit, cell.groups, name),
        )


def of_problem(cell: CellResults) -> Iterator[Figure]:
    groups = cell.groups
    if "densities" in groups:
        caption = (
            f"Each class{' of the fitted model' if cell.is_fitted else ''}, weighted by its prior. "
            "The strip shows the oracle's decision, and the shaded areas add up to its chance of "
            "naming a wrong class."
        )
        yield Figure("Where the classes overlap", caption, partial(plots.densities, groups))
    if "regions" in groups:
        yield _regions(cell)
    if "confusion" in groups and cell.oracle_row("ecm"):
        caption = "How often the oracle takes each action in each class."
        yield Figure("Confusion table", caption, partial(plots.confusion, groups))
    if _distinct_draws(cell) > 1 and not cell.is_fitted and ("ecm", "count") in cell.oracle_rows:
        caption = "The mean cost of the oracle's decisions as the counted draws accumulate."
        yield Figure("Simulation converging", caption, partial(plots.convergence, groups))


def _regions(cell: CellResults) -> Figure:
    """With one fit of a classifier that is among the best, and the first stated rules."""
    data = cell.groups["regions"]
    best = cell.standings[-1].best if cell.standings else ()
    names, classifiers = data["rule"].values.tolist(), {name for name, _ in cell.scores}
    fitted = [name for name in names if name in best][:1]
    stated = [name for name in names if name not in classifiers][:2]
    drawn = fitted + stated
    subjects = listing([*stated, *(f"one fit of {name}" for name in fitted)])
    if "pattern" in data.dims:
        sentences = [
            "Each square is a pattern of values. Its colour is the oracle's action, and its area "
            "follows its chance. Where there are many, a random few hundred are drawn."
        ]
        if drawn:
            sentences.append(f"Black marks are the patterns decided otherwise by {subjects}.")
    else:
        sentences = [_points_caption(cell), _colours_caption(cell)]
        if drawn:
            sentences.append(f"Broken lines are the boundaries of {subjects}.")
    draw = partial(plots.regions, data.isel(rule=np.isin(data["rule"].values, drawn)))
    return Figure("Decision regions", " ".join(filter(None, sentences)), draw)


def _points_caption(cell: CellResults) -> str:
    if cell.groups["regions"].get("observed", 0):
        return "Points are the table's own rows."
    if cell.is_fitted:
        return "Points are simulated from the fitted model; they are not the table's rows."
    return "Points are simulated cases from each class."


def _colours_caption(cell: CellResults) -> str:
    data = cell.groups["regions"]
    if (data["oracle"] < 0).all():
        return ""
    if data["exact"]:
        return "Colours show the oracle's action."
    return "Colours show the oracle's usual action on the simulated cases that land there."


def of_classifiers(cell: CellResults) -> Iterator[Figure]:
    """The most useful first."""
    groups = cell.groups
    if cell.has_fits and len(cell.standings) > 1:
        caption = f"Mean cost by training size. {_BANDS}"
        yield Figure("Learning curves", caption, partial(plots.learning_curves, groups))
    if cell.has_fits and cell.oracle_row("ecm"):
        caption = f"Cost above the oracle's. Points are means with 95% intervals. {_BANDS}"
        yield Figure("Regret", caption, partial(plots.regret, groups))
    if "calibration" in groups:
        caption = "On the diagonal, a rule's probabilities can be taken at face value."
        if cell.has_fits:
            caption += " Each classifier is one fit at the largest training size."
        yield Figure("Calibration", caption, partial(plots.calibration, groups))


def of_measures(cell: CellResults) -> Iterator[Figure]:
    if cell.has_fits and len(cell.standings) > 1:
        for quantity in _drawn_measures([cell]):
            draw = partial(plots.learning_curves, cell.groups, quantity)
            yield Figure(cell.title_of(quantity), f"Mean by training size. {_BANDS}", draw)
    if len(net_benefit_thresholds(cell.groups)) > 1:
        caption = "Higher is better."
        if cell.has_fits:
            caption += " Classifiers are means at the largest training size."
        yield Figure("Decision curve", caption, partial(plots.decision_curve, cell.groups))
    if cell.has_fits:
        yield from _of_estimators(cell)
        yield from _of_instability(cell)


def _of_estimators(cell: CellResults) -> Iterator[Figure]:
    """At the smallest training size, where they differ most, and at the largest."""
    if not Quantities.of(cell).estimators:
        return
    sizes = [standing.n_train for standing in cell.standings if standing.best]
    caption = "Against each fit's true value. Points are means with 95% intervals."
    for size in dict.fromkeys([sizes[0], sizes[-1]]):
        for statistic, word in (("bias", "Bias"), ("rmse", "RMSE")):
            draw = partial(plots.error_estimators, cell.groups, statistic, size)
            yield Figure(f"{word} of the estimators with {size:,} training cases", caption, draw)


def _of_instability(cell: CellResults) -> Iterator[Figure]:
    if "instability" not in cell.groups:  # only two classes have one risk a case to draw
        return
    largest = cell.standings[-1]
    caption = f"The risks that one case is given by fits to {largest.n_train:,} training cases."
    for name in largest.classifiers:
        row = cell.scores[name, largest.n_train].get("instability")
        if row and np.isfinite(row["value"]):
            draw = partial(plots.instability, cell.groups, name)
            yield Figure(f"Instability of {name}", caption, draw)


def _drawn_measures(cells: Sequence[CellResults], with_estimators: bool = False) -> list[str]:
    """Those with a finite mean in some cell; and if asked, each error estimator's RMSE."""
    wanted, finite = [], set()
    for cell in cells:
        quantities = Quantities.of(cell)
        wanted += quantities.measures
        if with_estimators:
            wanted += [f"{name}_rmse" for name in quantities.estimators]
        rows = (row for scores in cell.scores.values() for row in scores.values())
        finite |= {row["quantity"] for row in rows if np.isfinite(row["value"])}
    return [quantity for quantity in dict.fromkeys(wanted) if quantity in finite][:_MOST_MEASURES]


def of_findings(cell: CellResults) -> Iterator[Figure]:
    for name, title in findings_of(cell).items():
        data = cell.groups[name]
        is_flat = any(curve in data and not data[curve].any() for curve in ("kept", "reject_rate"))
        if name not in _FINDING_PLOTS or is_flat:
            continue
        caption = summary_of(cell, name)
        if cell.oracle_kind == "learned":
            caption += " The true oracle may do better than is drawn."
        if name == "roc" and "operating_points" in cell.groups:
            caption += " Classifiers are means at the largest training size."
        yield Figure(title, caption, partial(_FINDING_PLOTS[name], cell.groups))


def of_draws(cell: CellResults) -> Iterator[Figure]:
    if _distinct_draws(cell) > VALUES_FOR_A_SMOOTH_DENSITY:
        opening = "The posterior of" if cell.is_fitted else "Over batches of counted draws,"
        caption = f"{opening} the oracle's ECM, with its mean and 95% interval."
        title = "Posterior of the least cost" if cell.is_fitted else "Distribution of the draws"
        yield Figure(title, caption, partial(plots.distribution, cell.groups))


def _distinct_draws(cell: CellResults) -> int:
    if "posterior" not in cell.groups:
        return 0
    draws = cell.groups["posterior"]["ecm"].values
    return len(np.unique(draws[np.isfinite(draws)].round(14)))
