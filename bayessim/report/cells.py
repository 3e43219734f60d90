"""The results of one cell of a sweep, as every part of a report reads them."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import xarray as xr

from bayessim.core.costs import reject_rate_title
from bayessim.report.rows import Row, cell_rows
from bayessim.study.execution.tasks import Groups
from bayessim.study.results import layout
from bayessim.study.results.names import title_of
from bayessim.study.results.standings import Standing, standings
from bayessim.study.sweep import cell_name, value_name

_MOST_COSTS_LISTED = 40
_MOST_VALUES_NAMED = 6


@dataclass(frozen=True, eq=False)
class CellResults:
    """A study without a sweep has one cell, with no `values`."""

    values: dict[str, Any]
    groups: Groups
    cells_in_study: int = 1

    @property
    def name(self) -> str:
        return cell_name(self.values)

    @cached_property
    def standings(self) -> list[Standing]:
        return standings(self.groups, self.cells_in_study)

    @property
    def has_fits(self) -> bool:
        """Whether any classifier was fitted with success."""
        return any(standing.best for standing in self.standings)

    @cached_property
    def rows(self) -> list[Row]:
        return list(cell_rows(self.groups, self.standings))

    @cached_property
    def scores(self) -> dict[tuple[str, int], dict[str, Row]]:
        """The classifiers' rows, by (classifier, training size) and then by quantity."""
        scores: dict[tuple[str, int], dict[str, Row]] = defaultdict(dict)
        for row in self.rows:
            if "n_replications" in row:
                scores[row["rule"], row["n_train"]][row["quantity"]] = row
        return dict(scores)

    @cached_property
    def stated_scores(self) -> dict[str, dict[str, Row]]:
        """The stated rules' rows, by rule and then by quantity."""
        scores: dict[str, dict[str, Row]] = defaultdict(dict)
        for row in self.rows:
            if row["rule"] != "bayes" and "failed" not in row:  # only fitted rules can fail
                scores[row["rule"]][row["quantity"]] = row
        return dict(scores)

    @cached_property
    def oracle_rows(self) -> dict[tuple[str, str], Row]:
        """By (quantity, method)."""
        return {(r["quantity"], r["method"]): r for r in self.rows if r["rule"] == "bayes"}

    def oracle_row(self, quantity: str) -> Row | None:
        """The oracle's row for this quantity, by the most accurate method that has one."""
        for method in layout.METHODS:
            if (quantity, method) in self.oracle_rows:
                return self.oracle_rows[quantity, method]
        return None

    def posterior_row(self, quantity: str) -> Row | None:
        """Only a population fitted to data has one."""
        return self.oracle_rows.get((f"posterior_{quantity}", "posterior"))

    @property
    def oracle_kind(self) -> str:
        return layout.oracle_kind(self.groups)

    @property
    def is_fitted(self) -> bool:
        """Whether the population was fitted to data."""
        return "fit" in self.groups

    @property
    def fails_its_check(self) -> bool:
        return self.is_fitted and not self.groups["fit"]["passed"].item()

    @property
    def check_message(self) -> str:
        """What the held-out check of a fitted population found; in a sweep, with the cell."""
        message = self.groups["fit"]["message"].item()
        return f"At {self.name}: {message}" if self.values else message

    @cached_property
    def problem(self) -> xr.Dataset:
        """Without the classes and actions that only other cells have."""
        problem = self.groups["problem"]
        stated = ~np.isnan(problem["cost"].values)
        if stated.all():
            return problem
        return problem.isel(true=stated.any(axis=1), action=stated.any(axis=0))

    @property
    def note(self) -> str:
        """Why the oracle is not exact, or why it has no analytic value."""
        note = self.problem["note"].item()
        was_simulated = ("ecm", "simulate") in self.oracle_rows
        if note and was_simulated and ("ecm", "analytic") not in self.oracle_rows:
            return f"No value is analytic, because {note.rstrip('.')}."
        return note

    @cached_property
    def extra_actions(self) -> list[str]:
        """Those that name no class, such as `refer`."""
        classes = set(self.problem["true"].values.tolist())
        return [name for name in self.problem["action"].values.tolist() if name not in classes]

    @cached_property
    def is_zero_one(self) -> bool:
        return np.array_equal(self.problem["cost"].values, 1 - np.eye(self.problem.sizes["true"]))

    def title_of(self, quantity: str) -> str:
        if quantity == "reject_rate":
            return reject_rate_title(self.extra_actions)
        return title_of(quantity)

    @cached_property
    def description(self) -> dict[str, str]:
        """The problem in words, by heading."""
        problem, training = self.problem, self.groups.get("training")
        priors = zip(problem["true"].values, problem["prior"].values, strict=True)
        features, columns = problem["features"].item(), int(problem["n_features"])
        if columns != features.count(", ") + 1:
            features += f" ({columns:,} columns)"
        return {
            "Priors": ", ".join(f"{name} {prior:.4g}" for name, prior in priors),
            "Features": features,
            "Log odds": problem["log_odds"].item() if "log_odds" in problem else "",
            "Missing": problem["missing"].item() if "missing" in problem else "",
            "Costs": "zero-one" if self.is_zero_one else self._costs_in_words(),
            "Bayes rule": problem["boundary"].item(),
            "Trained on": "" if training is None else training["design"].item(),
        }

    def _costs_in_words(self) -> str:
        """Those that are not 0, as "if sick: healthy 5, refer 0.3"."""
        classes, actions, costs = (self.problem[name].values for name in ("true", "action", "cost"))
        by_class: dict[str, list[str]] = defaultdict(list)
        for k, a in np.argwhere(costs != 0)[:_MOST_COSTS_LISTED]:
            by_class[classes[k]].append(f"{actions[a]} {costs[k, a]:g}")
        return "; ".join(f"if {name}: {', '.join(each)}" for name, each in by_class.items())


def cells_of(tree: xr.DataTree) -> list[CellResults]:
    count = layout.cell_count(tree)
    return [CellResults(values, groups, count) for values, groups in layout.cells(tree)]


def condition_for(some: Sequence[CellResults], cells: Sequence[CellResults]) -> str:
    """A short condition that picks `some` out of all the `cells`, such as "shift = 1 or 2".

    It is empty if they are all the cells, or if no condition on each axis alone picks them out.
    """
    conditions, cells_picked = [], 1
    for axis in cells[0].values:
        on_axis = list(dict.fromkeys(cell.values[axis] for cell in cells))
        values = list(dict.fromkeys(cell.values[axis] for cell in some))
        cells_picked *= len(values)
        if len(values) == len(on_axis):
            continue
        if len(values) > 2 and _is_a_range(values, on_axis):
            conditions.append(f"{axis} = {value_name(min(values))} to {value_name(max(values))}")
        elif len(values) <= _MOST_VALUES_NAMED:
            conditions.append(f"{axis} = {' or '.join(map(value_name, values))}")
        else:
            return ""
    return ", ".join(conditions) if cells_picked == len(some) else ""


def _is_a_range(values: list[Any], on_axis: list[Any]) -> bool:
    if isinstance(values[0], str):
        return False
    low, high = min(values), max(values)
    return len(values) == sum(low <= value <= high for value in on_axis)
