"""What a study asks for, and the cells that its sweep spans."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from functools import cached_property
from itertools import product
from typing import TYPE_CHECKING, Any

from bayessim.analysis import Analysis
from bayessim.core import InputError, Population, Problem
from bayessim.core.checks import distinct_names, whole_number
from bayessim.core.errors import suggest
from bayessim.core.limits import check_limit
from bayessim.core.sections import construct, shown, under
from bayessim.replication.sample_size_goal import SampleSizeGoal
from bayessim.replication.training import Training
from bayessim.study import sweep as sweeps
from bayessim.study.settings import Simulation
from bayessim.study.stated_rules import checked_rules

if TYPE_CHECKING:
    from bayessim.replication.replications import Replay

type Varying[T] = T | Callable[..., T]

# The fields of a study that may vary along its sweep.
_PARTS = (
    "problem",
    "classifiers",
    "rules",
    "training",
    "simulation",
    "sample_size",
    "analysis",
    "seed",
)


@dataclass(frozen=True)
class Cell:
    """A study at one value of each axis."""

    values: Mapping[str, Any]
    problem: Problem
    classifiers: Mapping[str, Any]
    training: Training
    simulation: Simulation
    sample_size: SampleSizeGoal | None
    analysis: Analysis
    seed: int
    rules: Mapping[str, Any]  # as they were given

    @property
    def fits(self) -> int:
        return self.training.replications * len(self.training.sizes) * len(self.classifiers)


@dataclass(frozen=True, eq=False)
class Study:
    """A problem, the classifiers to train on it, and a sweep over any of the settings.

    To vary any part up to `seed` along the sweep, give a function whose keywords are the axes
    that it depends on. A record of settings may also be a mapping of its fields, as in a config.

    Parameters
    ----------
    problem : Problem or Population
        A population stands for its problem with zero-one costs.
    classifiers : mapping or sequence, optional
        scikit-learn estimators by name, or names of built-in classifiers such as "lda".
    training : Training, optional
        The training sets, and what to measure on each fit.
    rules : mapping, optional
        Rules that need no training, by name: functions or fitted models, as `as_rule` takes.
    simulation : Simulation, optional
        The effort spent on the Bayes rule.
    sample_size : mapping, optional
        The goal of a search for each classifier's sample size; see `sample_size`.
    analysis : analysis.Analysis, optional
        The what-if questions to answer in each cell.
    sweep : mapping of str to sequence, optional
        The values of each axis. The study runs at every combination.
    seed : int, default 0
        The root of every random stream.
    name, description : str, optional
        The title and the aim in the report.
    config, sources : mapping, optional
        Set by `load_study`: the config as it was read, and the hashes of the files that it names.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> def population(shift):
    ...     return bs.from_distributions({"a": pm.Normal.dist(0), "b": pm.Normal.dist(shift)})
    >>> tree = bs.run(bs.Study(population, sweep={"shift": [1, 2]}))
    >>> tree["oracle/value"].sel(quantity="bayes_error", by="analytic").values.round(6)
    array([0.308538, 0.158655])
    """

    problem: Varying[Problem | Population]
    classifiers: Varying[Mapping[str, Any] | Sequence[Any]] = ()
    training: Varying[Training | Mapping[str, Any] | None] = None
    _: KW_ONLY
    rules: Varying[Mapping[str, Any] | None] = None
    simulation: Varying[Simulation | Mapping[str, Any] | None] = None
    sample_size: Varying[SampleSizeGoal | Mapping[str, Any] | None] = None
    analysis: Varying[Analysis | Mapping[str, Any] | None] = None
    sweep: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    seed: Varying[int] = 0
    name: str = "study"
    description: str = ""
    config: Mapping[str, Any] | None = field(default=None, repr=False)  # kept with the results
    # Hashes of the files that define the model. A graph does not show all that a function in one
    # does, so stored tasks serve only while these stay the same.
    sources: Mapping[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "sweep", sweeps.checked(self.sweep))
        used = {axis for axes in self._axes_by_part.values() for axis in axes}
        unused = [axis for axis in self.sweep if axis not in used]
        if unused:
            axis = unused[0]
            remedy = "make the problem, or another part, a function with that keyword"
            raise InputError(f"Nothing depends on the axis {axis!r}; {remedy}.", ("sweep", axis))

    @property
    def axes(self) -> dict[str, list[Any]]:
        """The labels along each axis."""
        return {axis: sweeps.labels(list(values)) for axis, values in self.sweep.items()}

    @property
    def _axes_by_part(self) -> dict[str, list[str]]:
        return {part: sweeps.axes_taken(getattr(self, part), self.sweep) for part in _PARTS}

    @cached_property
    def cells(self) -> list[Cell]:
        """Every cell, built and checked; the last axis varies fastest."""
        built: dict[tuple[Any, ...], Any] = {}
        taken = self._axes_by_part

        def part_at(part: str, at: dict[str, int]) -> Any:
            """Built once for all the cells that agree on the part's own axes."""
            key = (part, *(at[axis] for axis in taken[part]))
            if key not in built:
                built[key] = self._part(part, {a: self.sweep[a][at[a]] for a in taken[part]})
            return built[key]

        self._check_fits(part_at, [*taken["training"], *taken["classifiers"]])
        cells: list[Cell] = []
        axes = self.axes
        for position in product(*(range(len(values)) for values in axes.values())):
            at = dict(zip(axes, position, strict=True))
            values = {axis: axes[axis][index] for axis, index in at.items()}
            parts = {part: part_at(part, at) for part in _PARTS}
            cells.append(_cell(values, parts, cells[0] if cells else None))
        return cells

    def _check_fits(self, part_at: Callable[..., Any], axes: Sequence[str]) -> None:
        """Refuses too many fits before any problem is built. Only `axes` change a cell's count."""
        varying = {axis: range(len(self.sweep[axis])) for axis in axes}
        cells_alike = math.prod(len(v) for axis, v in self.sweep.items() if axis not in varying)
        fits = 0
        for position in product(*varying.values()):
            at = dict(zip(varying, position, strict=True))
            training = _as_record(Training, part_at("training", at), "training")
            classifiers = _listed(part_at("classifiers", at))
            fits += cells_alike * training.replications * len(training.sizes) * len(classifiers)
            check_limit("fits", fits, ("training",))

    def problem_at(self, values: Mapping[str, Any]) -> Problem:
        """The problem at any values of the axes, on the grid or off it.

        Parameters
        ----------
        values : mapping
            A value for each axis that the problem varies along.

        Returns
        -------
        Problem
        """
        unknown = [name for name in values if name not in self.sweep]
        if unknown:
            remedy = suggest(unknown[0], self.sweep) if self.sweep else "There is no sweep."
            raise InputError(f"{unknown[0]!r} is not an axis. {remedy}")
        chosen = {}
        for axis in sweeps.axes_taken(self.problem, self.sweep):
            if axis not in values and len(self.sweep[axis]) > 1:
                example = f"{axis}={self.sweep[axis][0]}"
                raise InputError(f"The problem varies with {axis!r}; give a value, as {example}.")
            chosen[axis] = values.get(axis, self.sweep[axis][0])
        return _as_problem(self._part("problem", chosen))

    def replay(self, classifier: str, n_train: int, replication: int, /, **at: Any) -> "Replay":
        """One replication alone, as a run computes it: its training set, rule and scores.

        Parameters
        ----------
        classifier : str
            Its name in the study.
        n_train : int
            The training size.
        replication : int
            Counted from 0.
        **at
            The value of each axis of a sweep.

        Returns
        -------
        Replay
            With `X`, `y`, `rule`, `failure` and `scores`.

        Examples
        --------
        >>> import bayessim as bs
        >>> study = bs.Study(bs.load_problem("configs/two_normals.yaml"), ["lda"])
        >>> study.replay("lda", 20, 0).X.shape
        (20, 1)
        """
        from bayessim.replication.replications import replay  # loads scikit-learn

        cell = self.cell_at(at)
        if classifier not in cell.classifiers:
            remedy = suggest(classifier, cell.classifiers) if cell.classifiers else "Add it."
            raise InputError(f"The study has no classifier {classifier!r}. {remedy}")
        size = whole_number(n_train, "n_train")
        number = whole_number(replication, "replication", least=0)
        estimator = cell.classifiers[classifier]
        return replay(cell.problem, estimator, cell.training, size, number, cell.seed)

    def cell_at(self, values: Mapping[str, Any]) -> Cell:
        """The cell at these values, which must settle every axis that has more than one."""
        axes = self.axes
        position = sweeps.position_of(axes, values)
        if any(axis not in values for axis in sweeps.varying_axes(axes)):
            raise InputError(f"Choose one value for each axis of the sweep, {shown(axes)}.")
        labels = {axis: axes[axis][index] for axis, index in position.items()}
        return next(cell for cell in self.cells if cell.values == labels)

    def _part(self, name: str, values: dict[str, Any]) -> Any:
        part = getattr(self, name)
        try:
            return part(**values) if callable(part) else part
        except InputError as error:
            if not values:
                raise
            raise InputError(f"{error} (Where {sweeps.cell_name(values)}.)", error.key) from error


def _cell(values: dict[str, Any], parts: dict[str, Any], first: Cell | None) -> Cell:
    problem, classifiers = _as_problem(parts["problem"]), _named(parts["classifiers"])
    simulation = _as_record(Simulation, parts["simulation"], "simulation")
    simulation.check(problem)
    training = _as_record(Training, parts["training"], "training")
    rules = checked_rules(parts["rules"], problem, taken=classifiers)
    if classifiers or (rules and training.measures):
        training.check(problem)
    goal = None
    if parts["sample_size"] is not None:
        goal = _as_record(SampleSizeGoal, parts["sample_size"], "sample_size")
        with under(("sample_size",)):
            if not classifiers:
                raise InputError("A sample size needs classifiers; add some.")
            goal.check(problem)
    analysis = _as_record(Analysis, parts["analysis"], "analysis")
    if first:
        analysis = analysis.with_positives_of(first.problem, problem)
    with under(("analysis",)):
        analysis.check(problem)
    seed = whole_number(parts["seed"], "seed", least=0, key=("seed",))
    return Cell(values, problem, classifiers, training, simulation, goal, analysis, seed, rules)


def _listed(classifiers: Any) -> Collection[Any]:
    if classifiers is None:
        return ()
    return classifiers if isinstance(classifiers, Mapping | list | tuple) else [classifiers]


def _named(given: Any) -> dict[str, Any]:
    """Estimators by name. In a sequence, each is a built-in's name or is named after its class."""
    if not _listed(given):
        return {}
    from bayessim.classifiers import check_classifier, make_classifier

    if not isinstance(given, Mapping):
        listed = _listed(given)
        names = [each if isinstance(each, str) else type(each).__name__ for each in listed]
        given = dict(zip(distinct_names(names, "classifiers"), listed, strict=True))
    named = dict(zip(distinct_names(given, "classifiers"), given.values(), strict=True))
    for name, each in named.items():
        with under(("classifiers", name)):
            if name in ("bayes", ""):
                raise InputError("The name 'bayes' is the oracle's; give this classifier another.")
            named[name] = make_classifier(each, {}) if isinstance(each, str) else each
            check_classifier(named[name])
    return named


def _as_problem(given: Any) -> Problem:
    return given if isinstance(given, Problem) else Problem(given)


def _as_record[T](kind: type[T], given: Any, name: str) -> T:
    return given if isinstance(given, kind) else construct(kind, given, (name,))
