"""`analysis.solve`, which gives a `$name` the values that reach some Bayes errors."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

from bayessim import analysis
from bayessim.analysis.checks import grid, probability
from bayessim.config.placeholders import with_keywords
from bayessim.core import InputError, Problem
from bayessim.core.checks import whole_number
from bayessim.core.errors import suggest
from bayessim.core.sections import check_keys, mapping, text
from bayessim.study import sweep as sweeps

_KEY = ("analysis", "solve")
_FIELDS = ("parameter", "bayes_error", "between")
_AXIS = "target"


@dataclass(frozen=True, eq=False)
class Goal:
    """A `solve` section, for a problem whose keywords are the `$name`s that it uses."""

    parameter: str
    bayes_errors: list[float]
    between: Any
    seed: int
    problem: Callable[..., Problem]

    @classmethod
    def of(cls, config: dict[str, Any], problem: Callable[..., Problem]) -> Self | None:
        asked = config.get("analysis")
        if not isinstance(asked, dict) or "solve" not in asked:
            return None
        example = "{parameter: shift, bayes_error: 0.1, between: [0, 9]}"
        goal = mapping(asked["solve"], _KEY, example)
        check_keys(goal, _FIELDS, _KEY, required=_FIELDS)
        name = text(goal["parameter"], _KEY).removeprefix("$")
        used = list(inspect.signature(problem).parameters)
        if name not in used:
            remedy = suggest(name, used) if used else f"Write ${name} in place of a value."
            raise InputError(f"The problem does not use ${name}. {remedy}", (*_KEY, "parameter"))
        if name in config.get("sweep", {}):
            raise InputError(f"{name!r} is solved for; take it out of the sweep.", ("sweep", name))
        seed = config.get("seed", 0)
        # A seed that is itself swept has no one value here.
        rng = 0 if isinstance(seed, str) else whole_number(seed, "seed", least=0, key=("seed",))
        targets = list(grid(goal["bayes_error"], "bayes_error", probability))
        return cls(name, targets, goal["between"], rng, problem)

    def as_an_axis(self, config: dict[str, Any]) -> tuple[dict[str, Any], Callable[..., Problem]]:
        """The config with an axis in place of its `solve` section, and the problem along it.

        The axis is the parameter, unless its value differs along another axis.
        """
        axes = sweeps.checked(config.get("sweep", {}))
        others = [name for name in inspect.signature(self.problem).parameters if name in axes]
        if all(len(axes[name]) == 1 for name in others):
            held = {name: axes[name][0] for name in others}
            axis = {self.parameter: [self._value(target, held) for target in self.bayes_errors]}
            problem = self.problem
        elif _AXIS in axes:
            raise InputError(f"solve makes the axis {_AXIS!r}; rename yours.", ("sweep", _AXIS))
        else:
            axis = {_AXIS: self.bayes_errors}
            problem = with_keywords(self._solved_problem, [_AXIS, *others])
        other_questions = {key: each for key, each in config["analysis"].items() if key != "solve"}
        return config | {"analysis": other_questions, "sweep": axis | axes}, problem

    def _solved_problem(self, values: dict[str, Any]) -> Problem:
        held = {name: value for name, value in values.items() if name != _AXIS}
        return self.problem(**held, **{self.parameter: self._value(values[_AXIS], held)})

    def _value(self, bayes_error: float, held: dict[str, Any]) -> float:
        def problem_at(value: float) -> Problem:
            return self.problem(**held, **{self.parameter: value})

        return analysis.solve(problem_at, bayes_error, self.between, rng=self.seed).parameter.value
