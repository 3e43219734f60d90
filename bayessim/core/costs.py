"""What each action costs under each true class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayessim.core.checks import distinct_names, number
from bayessim.core.errors import InputError, suggest
from bayessim.core.limits import check_limit
from bayessim.numerics.arrays import Floats

type NamedCosts = Mapping[Any, Mapping[Any, float]]


@dataclass(frozen=True, eq=False)
class Costs:
    """`matrix[true, action]`. The actions are the classes, then any extras such as `refer`.

    >>> Costs.named(["a", "b"], {"a": {"b": 1, "refer": 0.3}, "b": {"a": 5, "refer": 0.3}}).actions
    ('a', 'b', 'refer')
    """

    classes: tuple[str, ...]
    actions: tuple[str, ...]
    matrix: Floats

    @classmethod
    def named(cls, classes: Sequence[str], costs: NamedCosts | None = None) -> Self:
        """From `costs[true][action]`, or zero-one when None. A right answer defaults to 0."""
        classes = tuple(classes)
        if costs is None:
            return cls(classes, classes, 1 - np.eye(len(classes)))
        rows = {true: _by_name(row, true) for true, row in _by_name(costs).items()}
        for true in rows.keys() - set(classes):
            message = f"costs names the unknown class {true!r}. {suggest(true, classes)}"
            raise InputError(message, ("costs", true))
        actions = tuple(dict.fromkeys([*classes, *(a for row in rows.values() for a in row)]))
        check_limit("actions", len(actions), ("costs",))
        matrix = [[_cost(rows, true, action, classes) for action in actions] for true in classes]
        return cls(classes, actions, np.array(matrix))

    @property
    def wrong(self) -> Floats:
        """1 where the action names a wrong class. A reject is not an error."""
        return 1 - np.eye(*self.matrix.shape) - self.rejects

    @property
    def rejects(self) -> Floats:
        """1 where the action is not a class."""
        indicator = np.zeros_like(self.matrix)
        indicator[:, len(self.classes) :] = 1
        return indicator

    @property
    def is_zero_one(self) -> bool:
        return np.array_equal(self.matrix, 1 - np.eye(len(self.classes)))

    def to_dict(self) -> dict[str, dict[str, float]]:
        rows = zip(self.classes, self.matrix.tolist(), strict=True)
        return {true: dict(zip(self.actions, row, strict=True)) for true, row in rows}


def _by_name(entries: Any, *under: str) -> dict[str, Any]:
    if not isinstance(entries, Mapping):
        where = "costs" + "".join(f"[{name!r}]" for name in under)
        message = f"{where} is {entries!r}; key costs by name: {{true class: {{action: cost}}}}."
        raise InputError(message, ("costs", *under))
    return dict(zip(distinct_names(entries, "cost entries"), entries.values(), strict=True))


def _cost(rows: dict[str, dict[str, Any]], true: str, action: str, classes: Sequence[str]) -> float:
    key = ("costs", true, action)
    what = f"The cost of {action!r} when the truth is {true!r}"
    if action not in rows.get(true, {}):
        if action == true:
            return 0.0
        everywhere = set(classes).union(set.intersection(*map(set, rows.values())) if rows else ())
        strays = [repr(name) for row in rows.values() for name in row if name not in everywhere]
        hint = f" If {strays[0]} is a misspelt name, correct it instead." if strays else ""
        raise InputError(f"{what} is missing; add it.{hint}", key)
    cost = number(rows[true][action], what, key)
    if cost < 0:
        remedy = f"add the same amount to every cost of {true!r}, which leaves the rule unchanged"
        raise InputError(f"{what} is {cost:g}; costs cannot be negative, so {remedy}.", key)
    return cost
