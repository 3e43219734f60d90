"""A rule's boundary as thresholds or coefficients that a person can read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from bayessim.numerics.arrays import Floats

_MOST_TERMS = 12


@dataclass(frozen=True, repr=False)
class Thresholds:
    """The rule takes actions[i] where thresholds[i - 1] < feature < thresholds[i].

    >>> Thresholds("marker", (1.576351,), ("healthy", "sick"))
    healthy below 1.576351, sick above
    """

    feature: str
    thresholds: tuple[float, ...]  # half way between values where the feature is discrete
    actions: tuple[str, ...]
    exceptions: Mapping[float, str] = field(default_factory=dict)  # atoms with their own action
    levels: tuple[str, ...] = ()  # names for the codes 0, 1, ...

    @property
    def regions(self) -> list[tuple[float, float, str]]:
        """(from, to, action), in order along the feature."""
        edges = pairwise((-np.inf, *self.thresholds, np.inf))
        return [(*ends, action) for ends, action in zip(edges, self.actions, strict=True)]

    def __repr__(self) -> str:
        if self.levels and self.thresholds:
            chosen: dict[str, list[str]] = {}
            for code, level in enumerate(self.levels):
                action = self.actions[np.searchsorted(self.thresholds, code)]
                chosen.setdefault(action, []).append(level)
            return "; ".join(f"{action} for {', '.join(each)}" for action, each in chosen.items())
        exceptions = "".join(f"; {a} at exactly {x:.7g}" for x, a in self.exceptions.items())
        return _in_order(self.thresholds, self.actions) + exceptions


@dataclass(frozen=True, eq=False, repr=False)
class Discriminants:
    """g_k(x) = constant[k] + linear[k]·x + xᵀ quadratic[k] x, class k's log odds on the first.

    With two classes the rule takes actions[i] where thresholds[i - 1] < g_1 < thresholds[i]. With
    more, both are empty and it takes the least expected cost under a posterior ∝ exp(g_k).
    """

    classes: tuple[str, ...]
    columns: tuple[str, ...]  # "log x" where the log of x is what enters
    constant: Floats  # (K,)
    linear: Floats  # (K, d)
    quadratic: Floats | None  # (K, d, d), or its diagonals (K, d); None for a linear boundary
    thresholds: tuple[float, ...]
    actions: tuple[str, ...]

    def __repr__(self) -> str:
        odds = f"log odds against {self.classes[0]}"
        if len(self.classes) > 2:
            others = enumerate(self.classes[1:], start=1)
            return "; ".join([odds, *(f"{name}: {self._formula(k)}" for k, name in others)])
        return f"{_in_order(self.thresholds, self.actions)}, in the {odds}: {self._formula(1)}"

    def _formula(self, k: int) -> str:
        names = self.columns
        terms = [(self.linear[k, j], names[j]) for j in np.flatnonzero(self.linear[k])]
        if self.quadratic is not None:
            names = tuple(f"({name})" if " " in name else name for name in names)  # (log x)²
            for place in np.argwhere(matrix := self.quadratic[k]):
                i, j, value = place[0], place[-1], matrix[tuple(place)]
                if i <= j:
                    terms += [
                        (value, f"{names[i]}²") if i == j else (2 * value, f"{names[i]}·{names[j]}")
                    ]
        text = f"{self.constant[k] + 0:.7g}"
        for value, name in terms[:_MOST_TERMS]:
            text += f" {'-' if value < 0 else '+'} {abs(value):.7g} {name}"
        rest = len(terms) - _MOST_TERMS
        return text + f" + ... ({rest:,} more)" * (rest > 0)


def _in_order(thresholds: Sequence[float], actions: Sequence[str]) -> str:
    if not thresholds:
        return f"always {actions[0]}"
    digits = next(
        n for n in range(7, 18) if len({f"{t:.{n}g}" for t in thresholds}) == len(set(thresholds))
    )
    shown = [f"{threshold + 0:.{digits}g}" for threshold in thresholds]
    between = zip(actions[1:-1], pairwise(shown), strict=True)
    middle = [f"{action} from {low} to {high}" for action, (low, high) in between]
    return ", ".join([f"{actions[0]} below {shown[0]}", *middle, f"{actions[-1]} above"])
