"""`analysis.solve`, which gives a `$name` the values that reach some Bayes errors."""

import inspect
from collections.abc import Callable
from typing import Any

from bayessim import analysis
from bayessim.analysis.checks import grid, probability
from bayessim.core import InputError, Problem
from bayessim.core.checks import whole_number
from bayessim.core.errors import suggest
from bayessim.core.sections import check_keys, mapping, text
from bayessim.study import sweep as sweeps

_KEY = ("analysis", "solve")
_FIELDS = ("parameter", "bayes_error", "between")


def with_solved_axis(config: dict[str, Any], problem: Callable[..., Problem]) -> dict[str, Any]:
    """The config with its `solve` section turned into an axis of the sweep."""
    asked = config.get("analysis")
    if not isinstance(asked, dict) or "solve" not in asked:
        return config
    goal = mapping(asked["solve"], _KEY, "{parameter: shift, bayes_error: 0.1, between: [0, 9]}")
    check_keys(goal, _FIELDS, _KEY, required=_FIELDS)
    name = text(goal["parameter"], _KEY).removeprefix("$")
    axes = sweeps.checked(config.get("sweep", {}))
    held = _other_values(name, list(inspect.signature(problem).parameters), axes)
    seed = config.get("seed", 0)
    # A seed that is itself swept has no one value here.
    rng = 0 if isinstance(seed, str) else whole_number(seed, "seed", least=0, key=("seed",))

    def problem_at(value: float) -> Problem:
        return problem(**held, **{name: value})

    values = [
        analysis.solve(problem_at, target, goal["between"], rng=rng).parameter.value
        for target in grid(goal["bayes_error"], "bayes_error", probability)
    ]
    other_questions = {key: value for key, value in asked.items() if key != "solve"}
    return config | {"analysis": other_questions, "sweep": {name: values} | axes}


def _other_values(name: str, used: list[str], axes: dict[str, list[Any]]) -> dict[str, Any]:
    """The single value of every other axis that the problem uses."""
    if name not in used:
        remedy = suggest(name, used) if used else f"Write ${name} in place of a value."
        raise InputError(f"The problem does not use ${name}. {remedy}", (*_KEY, "parameter"))
    if name in axes:
        raise InputError(f"{name!r} is solved for; take it out of the sweep.", ("sweep", name))
    for other in used:
        if other != name and len(axes.get(other, ())) != 1:
            message = f"To solve for {name!r}, give {other!r} exactly one value in the sweep."
            raise InputError(message, _KEY)
    return {other: axes[other][0] for other in used if other != name}
