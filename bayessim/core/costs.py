"""What each action costs under each true class."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from bayessim.core.checks import distinct_names, number
from bayessim.core.errors import InputError, suggest
from bayessim.core.limits import check_limit
from bayessim.numerics.arrays import Floats
from bayessim.numerics.decision import without_gains

type NamedCosts = Mapping[Any, Mapping[Any, float]]


@dataclass(frozen=True, eq=False)
class Costs:
    """`matrix[true, action]`. The actions are the classes, then any extras such as `refer`.

    A negative cost is a gain.

    Examples
    --------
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
        unknown = [true for true in rows if true not in classes]
        if unknown:
            message = f"costs names the unknown class {unknown[0]!r}."
            raise InputError(f"{message} {suggest(unknown[0], classes)}", ("costs", unknown[0]))
        mentioned = [action for row in rows.values() for action in row]
        actions = tuple(dict.fromkeys([*classes, *mentioned]))
        check_limit("actions", len(actions), ("costs",))
        matrix = [[_cost(rows, true, action, classes) for action in actions] for true in classes]
        return cls(classes, actions, np.array(matrix))

    @property
    def loss(self) -> Floats:
        """The costs with no gains: a class's are all raised if need be, which changes no rule."""
        return without_gains(self.matrix)

    @property
    def wrong(self) -> Floats:
        """1 where the action names a wrong class. A reject is not an error."""
        indicator = 1 - np.eye(*self.matrix.shape)
        indicator[:, len(self.classes) :] = 0
        return indicator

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
    if action in rows.get(true, {}):
        return number(rows[true][action], what, key)
    if action == true:
        return 0.0
    raise InputError(f"{what} is missing; add it.{_misspelling_hint(rows, classes)}", key)


def _misspelling_hint(rows: dict[str, dict[str, Any]], classes: Sequence[str]) -> str:
    """An action that is no class, and that some rows lack, may be a slip of the pen."""
    for row in rows.values():
        for action in row:
            if action not in classes and any(action not in other for other in rows.values()):
                return f" If {action!r} is a misspelt name, correct it instead."
    return ""


def reject_rate_title(actions: Sequence[str]) -> str:
    """In the user's own words for the actions that name no class, where there are any."""
    return f"{' or '.join(actions) or 'reject'} rate"
