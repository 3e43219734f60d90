"""A rule's boundary as thresholds or coefficients that a person can read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from bayessim.numerics.arrays import Floats

_MOST_TERMS = 12
_DIGITS = 7


@dataclass(frozen=True, repr=False)
class Thresholds:
    """The rule takes actions[i] where thresholds[i - 1] < feature < thresholds[i].

    Examples
    --------
    >>> Thresholds("marker", (1.576351,), ("healthy", "sick"))
    healthy below 1.576351, sick above
    """

    feature: str
    thresholds: tuple[float, ...]  # half way between values where the feature is discrete
    actions: tuple[str, ...]
    exceptions: Mapping[float, str] = field(default_factory=dict)  # point masses that differ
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
        exceptions = [f"{action} at exactly {x:.7g}" for x, action in self.exceptions.items()]
        return "; ".join([_in_order(self.thresholds, self.actions), *exceptions])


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
        terms = [(self.linear[k, j], self.columns[j]) for j in np.flatnonzero(self.linear[k])]
        if self.quadratic is not None:
            terms += _quadratic_terms(self.quadratic[k], self.columns)
        text = _written(self.constant[k])
        for value, name in terms[:_MOST_TERMS]:
            sign = "-" if value < 0 else "+"
            text += f" {sign} {_written(abs(value))} {name}"
        if len(terms) > _MOST_TERMS:
            text += f" + ... ({len(terms) - _MOST_TERMS:,} more)"
        return text


def _quadratic_terms(matrix: Floats, columns: Sequence[str]) -> list[tuple[float, str]]:
    """The coefficient and name of each square and product, for a matrix or its diagonal."""
    names = [f"({name})" if " " in name else name for name in columns]  # (log x)²
    if matrix.ndim == 1:
        return [(matrix[j], f"{names[j]}²") for j in np.flatnonzero(matrix)]
    terms = []
    for i, j in np.argwhere(np.triu(matrix)):
        if i == j:
            terms.append((matrix[i, i], f"{names[i]}²"))
        else:
            terms.append((2 * matrix[i, j], f"{names[i]}·{names[j]}"))
    return terms


def _written(value: float, digits: int = _DIGITS) -> str:
    return f"{value:z.{digits}g}"


def _in_order(thresholds: Sequence[float], actions: Sequence[str]) -> str:
    if not thresholds:
        return f"always {actions[0]}"
    digits = _DIGITS
    while len({_written(threshold, digits) for threshold in thresholds}) < len(set(thresholds)):
        digits += 1
    shown = [_written(threshold, digits) for threshold in thresholds]
    between = zip(actions[1:-1], pairwise(shown), strict=True)
    middle = [f"{action} from {low} to {high}" for action, (low, high) in between]
    return ", ".join([f"{actions[0]} below {shown[0]}", *middle, f"{actions[-1]} above"])
