"""The steps from priors to a decision, for one case."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from bayessim.core import Costs, InputError
from bayessim.core.text import printable, table
from bayessim.numerics.arrays import Floats, log, log_sum, softmax
from bayessim.numerics.decision import least_loss

_MOST_FACTORS = 60
_LONGEST_FRACTION = 10**7


@dataclass(frozen=True, eq=False)
class Factor:
    """One feature's likelihood in each class."""

    feature: str
    value: str
    logs: Floats  # (K,)
    sources: Sequence[str] = ()  # for each class, where the number comes from: "2/9", "N(38, 12²)"


@dataclass(frozen=True, eq=False, repr=False)
class Working:
    """Print it for the whole working. Each dictionary is keyed by class or by action."""

    costs: Costs
    class_priors: Floats  # (K,)
    log_likelihood: Floats  # (K,) of the whole case
    factors: Sequence[Factor] = ()
    prior_sources: Sequence[str] = ()
    notes: Sequence[str] = ()

    def __post_init__(self) -> None:
        if np.isneginf(self.log_likelihood).all():
            case = ", ".join(f"{f.feature} = {f.value}" for f in self.factors[:12]) or "This case"
            raise InputError(
                f"{case} is impossible in every class, so it has no posterior; check the values "
                "or, with a table, make alpha positive."
            )

    @property
    def log_joint(self) -> Floats:
        return log(self.class_priors) + self.log_likelihood

    @property
    def priors(self) -> dict[str, float]:
        return self._by_class(self.class_priors)

    @property
    def likelihoods(self) -> dict[str, dict[str, float]]:
        """By feature, and then by class."""
        return {factor.feature: self._by_class(_exp(factor.logs)) for factor in self.factors}

    @property
    def joint(self) -> dict[str, float]:
        return self._by_class(_exp(self.log_joint))

    @property
    def evidence(self) -> float:
        return float(_exp(log_sum(self.log_joint)))

    @property
    def posterior(self) -> dict[str, float]:
        return self._by_class(softmax(self.log_joint))

    @property
    def expected_costs(self) -> dict[str, float]:
        costs = softmax(self.log_joint) @ self.costs.matrix
        return dict(zip(self.costs.actions, costs.tolist(), strict=True))

    @property
    def decision(self) -> str:
        return self.costs.actions[least_loss(self.log_joint[None], self.costs.matrix)[0]]

    def _by_class(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.costs.classes, values.tolist(), strict=True))

    def to_dict(self) -> dict[str, Any]:
        return {
            "query": {factor.feature: factor.value for factor in self.factors},
            "priors": self.priors,
            "likelihoods": self.likelihoods,
            "likelihood": self._by_class(_exp(self.log_likelihood)),
            "joint": self.joint,
            "log10_joint": self._by_class(self.log_joint / math.log(10)),
            "evidence": self.evidence,
            "posterior": self.posterior,
            "expected_costs": self.expected_costs,
            "decision": self.decision,
            "notes": list(self.notes),
        }

    def __repr__(self) -> str:
        costs = [[action, f"{cost:.6g}"] for action, cost in self.expected_costs.items()]
        why = "the least expected cost" if not self.costs.is_zero_one else "the largest posterior"
        ending = [f"Decision: {self.decision} ({why})", *(f"Note: {note}" for note in self.notes)]
        blocks = [
            table(["", *self.costs.classes], steps := self._steps(), len(steps)),
            table(["action", "expected cost"], costs, len(costs)),
            map(printable, ending),
        ]
        return "\n\n".join(map("\n".join, blocks))

    def _steps(self) -> list[list[str]]:
        fractions = [factor.sources for factor in self.factors]
        evidence = log_sum(self.log_joint, keepdims=True)
        steps = [["prior", *_cells(log(self.class_priors), self.prior_sources)]]
        for factor in self.factors[:_MOST_FACTORS]:
            name = f"{factor.feature} = {factor.value}"
            steps.append([name, *_cells(factor.logs, factor.sources)])
        blank = [""] * len(self.costs.classes)
        if len(self.factors) > _MOST_FACTORS:
            steps.append([f"and {len(self.factors) - _MOST_FACTORS:,} more", *blank])
        return [
            *steps,
            ["likelihood", *_cells(self.log_likelihood, _products(fractions))],
            [
                "joint = prior × likelihood",
                *_cells(self.log_joint, _products([self.prior_sources, *fractions])),
            ],
            ["evidence = sum of joints", *_cells(evidence), *blank[1:]],
            ["posterior = joint / evidence", *_cells(self.log_joint - evidence)],
        ]


def _exp(logs: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return np.exp(logs)


def _cells(logs: Floats, sources: Sequence[str] = ()) -> list[str]:
    numbers = [_number(each) for each in logs.tolist()]
    return [
        f"{s} = {n}" if s else n for s, n in zip(sources or [""] * len(logs), numbers, strict=True)
    ]


def _number(log_value: float) -> str:
    """Six digits, also beyond the range of a float."""
    if abs(log_value) < 700 or math.isinf(log_value):
        return f"{math.exp(log_value):.6g}"
    exponent, rest = divmod(log_value / math.log(10), 1)
    return f"{10**rest:.6g}e{exponent:+.0f}"


def _products(rows: Sequence[Sequence[str]]) -> list[str]:
    """For each class, the product of its fractions, if all are fractions and it is short."""
    if not rows or len(rows) > _MOST_FACTORS or not all(rows):
        return []
    try:
        products = [math.prod(map(Fraction, column)) for column in zip(*rows, strict=True)]
    except ValueError:
        return []
    return [str(p) if 1 < p.denominator < _LONGEST_FRACTION else "" for p in products]


def each_working(working: Callable[[int], Working], rows: Sequence[Any]) -> list[Working]:
    """The working at each position; a fault names its row."""
    found = []
    for at, row in enumerate(rows):
        try:
            found.append(working(at))
        except InputError as error:
            raise InputError(f"Row {row}: {error}" if len(rows) > 1 else str(error)) from None
    return found
