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

_GRIDS = {
    "prevalence": checks.probability,
    "cost_ratio": checks.positive_ratio,
    "reject": checks.probability,
}


@dataclass(frozen=True)
class Analysis:
    """The analyses that a study makes in every cell: a config's `analysis` section.

    Parameters
    ----------
    positive : str or list of str, optional
        The classes that should raise an alarm.
    roc, minimax : bool
        True asks for that analysis.
    false_alarm : float, optional
        Asks for the Neyman-Pearson rule at this level.
    prevalence, cost_ratio, reject : bool or list of float
        True asks for that analysis, and a list also gives its values.
    features : bool or list of str
        True asks for the worth of every feature, and a list for that of some.

    Examples
    --------
    >>> Analysis(roc=True, prevalence=[0.2, 0.1]).prevalence
    (0.1, 0.2)
    """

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
            value = getattr(self, name)
            if not isinstance(value, bool):
                raise InputError(f"{name} is {value!r}; write true or false.", ("analysis", name))
        if not isinstance(self.features, bool | str | list | tuple):
            message = f"features is {self.features!r}; write true, or list some features."
            raise InputError(message, ("analysis", "features"))
        if self.false_alarm is not None:
            checks.probability(self.false_alarm, "false_alarm")
        for name, check in _GRIDS.items():
            values = getattr(self, name)
            if not isinstance(values, bool):
                object.__setattr__(self, name, tuple(checks.grid(values, name, check).tolist()))

    def with_positives_of(self, first: Problem, problem: Problem) -> Self:
        """With the positive classes of `first`, so that a sweep of the priors cannot swap them."""
        if self.positive is not None or self == Analysis() or first.classes != problem.classes:
            return self
        return replace(self, positive=PositiveClasses.of(first).names)

    def check(self, problem: Problem) -> None:
        """Refuse now what `groups` would refuse later."""
        positives = PositiveClasses.of(problem, self.positive)
        if self != Analysis(self.positive):
            problem.oracle.refuse_if_contradicted()
        if self.cost_ratio:
            sensitivity.stated_ratio(positives)
        if self.features is not False:
            feature_values.columns_by_name(problem.population, _listed(self.features))


def _listed(asked: Any) -> Any:
    """The values that were asked for, or None for the usual ones."""
    return None if asked is True else asked


def groups(problem: Problem, analysis: Analysis, rng: Seed = None) -> dict[str, xr.Dataset]:
    """Every analysis that a study asks for, as groups of its results.

    Parameters
    ----------
    problem : Problem
        The problem of one cell.
    analysis : Analysis
        What to find.
    rng : int or numpy.random.Generator, optional
        Seeds any simulation.

    Returns
    -------
    dict of str to xarray.Dataset
        The `data` of each finding.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> list(bs.analysis.groups(bs.Problem(population), bs.analysis.Analysis(minimax=True)))
    ['minimax']
    """
    # The same points serve every analysis, so asking for one more changes none of the others.
    seed = int(generator(rng).integers(2**63))
    positive = analysis.positive
    found: dict[str, Finding] = {}
    if analysis.roc:
        found["roc"] = roc_curve.roc(problem, positive, rng=seed)
    if analysis.false_alarm:
        level = analysis.false_alarm
        found["neyman_pearson"] = roc_curve.neyman_pearson(problem, level, positive, rng=seed)
    if analysis.minimax:
        found["minimax"] = worst_case.minimax(problem, rng=seed)
    if analysis.prevalence:
        values = _listed(analysis.prevalence)
        found["prevalence"] = sensitivity.prevalence(problem, values, positive, rng=seed)
    if analysis.cost_ratio:
        values = _listed(analysis.cost_ratio)
        found["cost_ratio"] = sensitivity.cost_ratio(problem, values, positive, rng=seed)
    if analysis.reject:
        found["reject"] = rejection.reject(problem, _listed(analysis.reject), rng=seed)
    if analysis.features:
        found["features"] = feature_values.features(problem, _listed(analysis.features), rng=seed)
    return {name: finding.data for name, finding in found.items()}
