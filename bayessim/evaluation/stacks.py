"""Stacks of rules, such as one classifier's fits to many training sets."""

from dataclasses import dataclass, replace
from typing import Protocol

import numpy as np

from bayessim.core import Rule, Scores
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import least_loss

_VALUES_IN_CACHE = 2**16


class RuleStack(Protocol):
    """M rules that share one loss. `which` (m,) picks some of them."""

    def scores(self, rows: Floats, which: Ints) -> Floats:
        """Class scores (K, m, P), at rows (m, P, d) or shared rows (1, P, d)."""

    def forms(self, which: Ints) -> tuple[Ints, Scores] | None:
        """Those of `which` that are linear or quadratic, with their forms."""

    def loss(self, costs: Floats) -> Floats:
        """The loss (K, A) that turns the scores into actions."""

    @property
    def posteriors(self) -> "RuleStack | None":
        """The stack whose scores are log posteriors; None if the rules give only actions."""


@dataclass(frozen=True, eq=False)
class OneRule:
    """Any rule as a stack of one."""

    rule: Rule
    form: Scores | None
    of_probabilities: bool = False  # a rule that keeps its own decisions has two sets of scores

    def scores(self, rows: Floats, which: Ints) -> Floats:
        scores_at = self.rule.log_probabilities if self.of_probabilities else self.rule.scores
        return np.array(scores_at(rows[0]).T[:, None], dtype=float, order="C")

    def forms(self, which: Ints) -> tuple[Ints, Scores] | None:
        return None if self.form is None else (which, self.form)

    def loss(self, costs: Floats) -> Floats:
        return self.rule.loss

    @property
    def posteriors(self) -> "OneRule | None":
        return replace(self, of_probabilities=True) if self.rule.has_probabilities else None


def decisions(rules: RuleStack, rows: Floats, which: Ints, costs: Floats) -> Ints:
    """Actions (m, P), at rows (m, P, d) or shared rows (1, P, d)."""
    if isinstance(rules, OneRule) and not rules.of_probabilities:
        return rules.rule.decide(rows[0])[None]  # it may reject by a way of its own
    scores = rules.scores(rows, which)
    by_point = scores.reshape(len(scores), -1).T
    return least_loss(by_point, rules.loss(costs)).reshape(scores.shape[1:])


def chunks(positions: Ints, values_each: int) -> list[Ints]:
    """Runs of `positions` whose arrays stay in the processor's cache."""
    step = max(_VALUES_IN_CACHE // values_each, 1)
    return [positions[start : start + step] for start in range(0, len(positions), step)]
