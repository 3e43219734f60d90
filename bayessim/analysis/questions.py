"""The analyses that a study asks for, and their answers as groups of its results."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import xarray as xr

from bayessim.analysis import checks, feature_values, rejection, roc_curve, sensitivity, worst_case
from bayessim.analysis.finding import Finding
from bayessim.analysis.positive_classes import Positive, PositiveClasses
from bayessim.core import InputError, Problem, Seed
from bayessim.core.checks import generator

GROUPS = ("roc", "neyman_pearson", "minimax", "prevalence", "cost_ratio", "reject", "features")
_GRIDS = {
    "prevalence": checks.probability,
    "cost_ratio": checks.positive_number,
    "reject": checks.probability,
}


@dataclass(frozen=True)
class Analysis:
    """A config's `analysis` section. `True` asks for an analysis; a list also gives its values."""

    positive: Positive = None
    roc: bool = False
    false_alarm: float | None = None
    minimax: bool = False
    prevalence: bool | Sequence[float] = False
    cost_ratio: bool | Sequence[float] = False
    reject: bool | Sequence[float] = False
    features: bool | Sequence[str] = False

    def __post_init__(self) -> None:
        for name in ("roc", "minimax"):
            if not isinstance(value := getattr(self, name), bool):
                raise InputError(f"{name} is {value!r}; write true or false.", ("analysis", name))
        if not isinstance(self.features, bool | str | list | tuple):
            message = f"features is {self.features!r}; write true, or list some features."
            raise InputError(message, ("analysis", "features"))
        if self.false_alarm is not None:
            checks.probability(self.false_alarm, "false_alarm")
        for name, check in _GRIDS.items():
            if not isinstance(values := getattr(self, name), bool):
                object.__setattr__(self, name, tuple(checks.grid(values, name, check).tolist()))

    def sided_as(self, first: Problem, problem: Problem) -> Self:
        """With the positive classes of `first`, so that a sweep of the priors cannot swap them."""
        if self.positive is not None or self == Analysis() or first.classes != problem.classes:
            return self
        return replace(self, positive=PositiveClasses.of(first).names)

    def check(self, problem: Problem) -> None:
        """Refuse now what `groups` would refuse later."""
        sides = PositiveClasses.of(problem, self.positive)
        if self != Analysis(self.positive):
            problem.oracle.refuse_if_contradicted()
        if self.cost_ratio:
            sensitivity.stated_ratio(sides)
        if self.features is not False:
            feature_values.columns_by_name(problem.population, _listed(self.features))


def _listed(asked: Any) -> Any:
    return None if asked is True else asked


def groups(problem: Problem, analysis: Analysis, rng: Seed = None) -> dict[str, xr.Dataset]:
    """The data of each finding that `analysis` asks for."""
    # The same points serve every analysis, so asking for one more changes none of the others.
    shared: dict[str, Any] = {"rng": int(generator(rng).integers(2**63))}
    sided = {**shared, "positive": analysis.positive}
    found: dict[str, Finding] = {}
    if analysis.roc:
        found["roc"] = roc_curve.roc(problem, **sided)
    if analysis.false_alarm:
        found["neyman_pearson"] = roc_curve.neyman_pearson(problem, analysis.false_alarm, **sided)
    if analysis.minimax:
        found["minimax"] = worst_case.minimax(problem, **shared)
    if analysis.prevalence:
        found["prevalence"] = sensitivity.prevalence(problem, _listed(analysis.prevalence), **sided)
    if analysis.cost_ratio:
        found["cost_ratio"] = sensitivity.cost_ratio(problem, _listed(analysis.cost_ratio), **sided)
    if analysis.reject:
        found["reject"] = rejection.reject(problem, _listed(analysis.reject), **shared)
    if analysis.features:
        found["features"] = feature_values.features(problem, _listed(analysis.features), **shared)
    return {name: finding.data for name, finding in found.items()}
