"""How training sets are drawn, and what is measured of the classifiers fitted to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayessim.core import InputError, Population, Problem
from bayessim.core.checks import whole_number
from bayessim.core.limits import check_limit
from bayessim.core.sections import under
from bayessim.evaluation.measures import (
    MEASURES,
    GivenMeasures,
    Measure,
    Needs,
    listed_measures,
    measure_named,
)
from bayessim.evaluation.measures.catalogue import DEFAULT_FOLDS, INSTABILITY
from bayessim.evaluation.measures.probabilities import EXCESS_LOSSES, quick_excess_losses
from bayessim.evaluation.methods import METHODS_FOR_MANY_RULES
from bayessim.numerics.arrays import Floats
from bayessim.replication.label_noise import LabelNoise, checked_chance, mislabelling

_MEASURES_KEY = ("training", "measures")
_FEWEST_DRAWS = 256
_QUICK_EXCESS_LOSSES = Measure(
    "excess losses", "Excess losses", quick_excess_losses, Needs.TRUE_RISKS
)


@dataclass(frozen=True)
class Training:
    """How training sets are drawn, and what is measured of each fit.

    Parameters
    ----------
    sizes : sequence of int
        The rows of a training set, over all classes. Each classifier is fitted at each size.
    replications : int
        Training sets of each size. All classifiers see the same ones.
    balanced : bool
        Draw equally many rows of each class, and move classifiers as `known_priors` does.
    known_priors : bool
        Move every classifier from the training set's priors to the deployed population's.
        A threshold classifier or `OwnDecisions` is never moved.
    population : Population, optional
        Where training sets come from, if not from the deployed population.
    label_noise : float or mapping
        The chance that a label is recorded as another class, each equally likely; or
        `{true class: {recorded class: chance}}`.
    apparent : bool
        Add the error and the ECM on the training set itself.
    cross_validation : int
        Add the error and the ECM by cross-validation with so many folds.
    calibration : bool
        Add the excess log loss and the excess Brier score.
    scoring : {"auto", "analytic", "simulate"}
        Score fits analytically where a quick method applies, wherever any does, or never.
    draws : int, optional
        The points on which other fits are scored. All classifiers share them.
    measures : list of str or callable
        What to measure beyond the ECM, TPM and regret: the names and functions that `score` takes,
        error estimators such as "loo_error", "cv_error@5" and "bootstrap_632_plus",
        "instability" and "decision_curve".

    Examples
    --------
    >>> training = Training(sizes=[100, 20], measures=["auc", "net_benefit@0.2"])
    >>> training.sizes, training.measures
    ((20, 100), (auc, net_benefit@0.2))
    """

    sizes: Sequence[int] = (20, 100, 500)
    replications: int = 200
    balanced: bool = False
    known_priors: bool = False
    population: Population | None = None
    label_noise: LabelNoise = 0.0
    apparent: bool = False
    cross_validation: int = 0
    calibration: bool = True
    scoring: str = "auto"
    draws: int | None = None
    measures: GivenMeasures = ()

    def __post_init__(self) -> None:
        for name in ("balanced", "known_priors", "apparent", "calibration"):
            if not isinstance(getattr(self, name), bool | np.bool_):
                raise self._fault(name, "give true or false")
        if self.scoring not in METHODS_FOR_MANY_RULES:
            raise self._fault("scoring", f"give one of {', '.join(METHODS_FOR_MANY_RULES)}")
        if not isinstance(self.population, Population | None):
            raise self._fault("population", "build one with from_distributions or from_model")
        sizes = np.array(self.sizes, dtype=object).ravel()
        if not len(sizes):
            raise self._fault("sizes", "give at least one number of rows")
        checked = {whole_number(n, "A training size", 2, ("training", "sizes")) for n in sizes}
        object.__setattr__(self, "sizes", tuple(sorted(checked)))
        self._make_whole("replications", 1)
        if self.cross_validation is True:
            object.__setattr__(self, "cross_validation", DEFAULT_FOLDS)
        if self.cross_validation not in (0, None):
            self._make_whole("cross_validation", 2)
        if self.draws is not None:
            self._make_whole("draws", _FEWEST_DRAWS)
        if not isinstance(self.label_noise, Mapping):
            checked_chance(self.label_noise, "label_noise")
        with under(_MEASURES_KEY):
            object.__setattr__(self, "measures", listed_measures(self.measures))

    def _make_whole(self, name: str, least: int) -> None:
        whole = whole_number(getattr(self, name), name, least, ("training", name))
        object.__setattr__(self, name, whole)

    def _fault(self, name: str, remedy: str) -> InputError:
        return InputError(f"{name} is {getattr(self, name)!r}; {remedy}.", ("training", name))

    def check(self, problem: Problem) -> None:
        """Raise `InputError` where this design does not suit the problem."""
        deployed, source = problem.population, self.source(problem)
        if set(source.classes) != set(deployed.classes) or source.columns != deployed.columns:
            raise InputError(
                f"The training population has classes {list(source.classes)} and features "
                f"{list(source.features)}; give it the deployed population's, "
                f"{list(deployed.classes)} and {list(deployed.features)}, with the same shapes.",
                ("training", "population"),
            )
        classes, width = len(deployed.classes), len(deployed.columns)
        if self.sizes[0] < classes:
            raise self._fault("sizes", f"each must be at least the number of classes, {classes}")
        check_limit("sampled values", self.sizes[-1] * width, ("training", "sizes"))
        check_limit("scoring values", (self.draws or 0) * (width + classes), ("training", "draws"))
        self.mislabelling(deployed.classes)
        with under(_MEASURES_KEY):
            for measure in self.listed:
                measure.check(problem)

    @property
    def listed(self) -> tuple[Measure, ...]:
        """`measures`, which construction has turned from names and functions into `Measure`s."""
        return listed_measures(self.measures)

    @property
    def wants_instability(self) -> bool:
        return any(measure.name == INSTABILITY for measure in self.listed)

    def all_measures(self, problem: Problem) -> list[Measure]:
        """What is measured of each fit: its risks, what the settings add, and `measures`."""
        chosen = {name: MEASURES[name] for name in risk_names(problem)}
        if self.calibration and problem.oracle.is_exact:
            if any(measure.name in EXCESS_LOSSES for measure in self.listed):
                chosen |= {name: MEASURES[name] for name in EXCESS_LOSSES}
            else:
                chosen[_QUICK_EXCESS_LOSSES.name] = _QUICK_EXCESS_LOSSES
        if self.apparent:
            chosen |= {name: measure_named(name) for name in ("apparent_error", "apparent_ecm")}
        chosen |= {measure.name: measure for measure in self.listed}
        if self.cross_validation:
            for name in ("cv_error", "cv_ecm"):
                settings = {"name": name, "folds": self.cross_validation}
                chosen[name] = replace(MEASURES[name], settings=settings)
        return list(chosen.values())

    def source(self, problem: Problem) -> Population:
        """The population that training sets are drawn from."""
        return self.population or problem.population

    def priors(self, problem: Problem) -> Floats | None:
        """The priors that classifiers are moved to, if any."""
        return problem.population.priors if self.balanced or self.known_priors else None

    def mislabelling(self, classes: Sequence[str]) -> Floats:
        """P(recorded class | true class), shape (K, K)."""
        return mislabelling(self.label_noise, classes)


def risk_names(problem: Problem) -> list[str]:
    """The quantities that every fit has."""
    rejects = ["reject_rate"] if problem.costs.rejects.any() else []
    return ["ecm", "tpm", *rejects, "regret"]
