"""The steps from priors to a decision for one case, laid out as a textbook would."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from bayessim.core import Costs
from bayessim.core.text import printable, table
from bayessim.numerics.arrays import Floats, log, log_sum
from bayessim.worked.worked_cases import Factor, WorkedCases, exp_or_inf

MOST_FACTORS = 60  # more are too many to read
_LARGEST_DENOMINATOR = 10**7
_LARGEST_LOG = 700  # of a number that a float can hold


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Working:
    """Bayes' theorem for one case. Print it for every step.

    Each dictionary is keyed by class, or for `expected_costs` by action.

    Examples
    --------
    >>> import bayessim as bs
    >>> working = bs.bayes_theorem({"a": 0.5, "b": 0.5}, {"a": 0.1, "b": 0.3})
    >>> working.decision, round(working.posterior["b"], 6), round(working.evidence, 6)
    ('b', 0.75, 0.2)
    """

    worked: WorkedCases
    case: int = 0

    @property
    def costs(self) -> Costs:
        return self.worked.costs

    @property
    def log_likelihood(self) -> Floats:
        return self.worked.log_likelihood[self.case]

    @property
    def log_joint(self) -> Floats:
        return self.worked.log_joint[self.case]

    @property
    def factors(self) -> list[Factor]:
        return self.worked.factors(self.case)

    @property
    def notes(self) -> list[str]:
        return self.worked.notes_for(self.case)

    @property
    def priors(self) -> dict[str, float]:
        return self._by_class(self.worked.class_priors)

    @property
    def likelihoods(self) -> dict[str, dict[str, float]]:
        """By feature, and then by class."""
        return {factor.feature: self._by_class(exp_or_inf(factor.logs)) for factor in self.factors}

    @property
    def joint(self) -> dict[str, float]:
        return self._by_class(exp_or_inf(self.log_joint))

    @property
    def evidence(self) -> float:
        return float(exp_or_inf(log_sum(self.log_joint)))

    @property
    def posterior(self) -> dict[str, float]:
        return self._by_class(self.worked.posterior[self.case])

    @property
    def expected_costs(self) -> dict[str, float]:
        costs = self.worked.posterior[self.case] @ self.costs.matrix
        return dict(zip(self.costs.actions, costs.tolist(), strict=True))

    @property
    def decision(self) -> str:
        return self.costs.actions[self.worked.decisions[self.case]]

    def _by_class(self, values: Floats) -> dict[str, float]:
        return dict(zip(self.costs.classes, values.tolist(), strict=True))

    def to_dict(self) -> dict[str, Any]:
        """Every step, in the plain values that `classify --json` prints."""
        return self.worked.records(slice(self.case, self.case + 1))[0]

    def __repr__(self) -> str:
        steps = self._steps()
        costs = [[action, f"{cost:.6g}"] for action, cost in self.expected_costs.items()]
        why = "the largest posterior" if self.costs.is_zero_one else "the least expected cost"
        ending = [f"Decision: {self.decision} ({why})", *(f"Note: {note}" for note in self.notes)]
        blocks = [
            table(["", *self.costs.classes], steps, len(steps)),
            table(["action", "expected cost"], costs, len(costs)),
            [printable(line) for line in ending],
        ]
        return "\n\n".join("\n".join(block) for block in blocks)

    def _steps(self) -> list[list[str]]:
        factors, prior_sources = self.factors, self.worked.prior_sources
        blank = [""] * len(self.costs.classes)
        steps = [["prior", *_table_cells(log(self.worked.class_priors), prior_sources)]]
        for factor in factors[:MOST_FACTORS]:
            name = f"{factor.feature} = {factor.value}"
            steps.append([name, *_table_cells(factor.logs, factor.sources)])
        if len(factors) > MOST_FACTORS:
            steps.append([f"and {len(factors) - MOST_FACTORS:,} more", *blank])

        fractions = [factor.sources for factor in factors]
        likelihood = _table_cells(self.log_likelihood, _products(fractions))
        joint = _table_cells(self.log_joint, _products([prior_sources, *fractions]))
        log_evidence = log_sum(self.log_joint, keepdims=True)
        return [
            *steps,
            ["likelihood", *likelihood],
            ["joint = prior × likelihood", *joint],
            ["evidence = sum of joints", *_table_cells(log_evidence), *blank[1:]],
            ["posterior = joint / evidence", *_table_cells(self.log_joint - log_evidence)],
        ]


def _table_cells(logs: Floats, sources: Sequence[str] = ()) -> list[str]:
    """Each number, after its source where it has one: 3/5 = 0.6."""
    cells = [_from_log(log_value) for log_value in logs.tolist()]
    for position, source in enumerate(sources):
        if source:
            cells[position] = f"{source} = {cells[position]}"
    return cells


def _from_log(log_value: float) -> str:
    """The number that has this log, to six digits, even beyond the range of a float."""
    if abs(log_value) < _LARGEST_LOG or math.isinf(log_value):
        return f"{math.exp(log_value):.6g}"
    exponent, rest = divmod(log_value / math.log(10), 1)
    return f"{10**rest:.6g}e{exponent:+.0f}"


def _products(rows: Sequence[Sequence[str]]) -> list[str]:
    """For each class, the product of its fractions, if all are fractions and it is short."""
    if not rows or len(rows) > MOST_FACTORS or not all(rows):
        return []
    try:
        products = [math.prod(map(Fraction, column)) for column in zip(*rows, strict=True)]
    except ValueError:
        return []
    return [str(each) if 1 < each.denominator < _LARGEST_DENOMINATOR else "" for each in products]
