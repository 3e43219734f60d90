"""Stacks of rules, such as one classifier's fits to many training sets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from bayessim.core import BayesRule, Rule, Scores
from bayessim.evaluation.quadrature import true_log_odds
from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.decision import least_loss, log_stakes
from bayessim.numerics.linear_rules import highest_scoring

_VALUES_IN_CACHE = 2**16
_MOST_ACTIONS_AT_ONCE = 2**21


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
    of_probabilities: bool = False  # a rule that keeps its own decisions has two sets of scores

    @cached_property
    def form(self) -> Scores | None:
        if isinstance(self.rule, BayesRule):
            return true_log_odds(self.rule.population)
        form = self.rule.probability_form if self.of_probabilities else self.rule.form
        return None if form is None else Scores.stack([form])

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


def shared_decisions(rules: RuleStack, rows: Floats, which: Ints, costs: Floats) -> Iterator[Ints]:
    """The actions (P,) of each rule in turn, at the same rows (P, d)."""
    stakes = log_stakes(rules.loss(costs))
    forms = None if stakes is None else _linear_forms(rules, which)
    if stakes is None or forms is None or np.isnan(rows.max()):
        for chunk in chunks(which, len(costs) * len(rows) // 2):
            yield from decisions(rules, rows[None], chunk, costs)
        return
    for chunk in chunks(np.arange(len(which)), len(rows), _MOST_ACTIONS_AT_ONCE):
        own = forms[chunk]
        yield from highest_scoring(rows, own.constant + stakes, own.origin, own.linear)


def _linear_forms(rules: RuleStack, which: Ints) -> Scores | None:
    """The forms of fits that are all linear, each with arrays of its own."""
    found = None if isinstance(rules, OneRule) else rules.forms(which)
    if found is None:
        return None
    _, forms = found
    has_every_rule = len(which) == len(forms) == len(forms.linear) == len(forms.origin)
    return forms if has_every_rule and forms.quadratic is None else None


def chunks(positions: Ints, values_each: int, most_values: int = _VALUES_IN_CACHE) -> list[Ints]:
    """Runs of `positions` whose arrays hold `most_values`: by default, what stays in the cache."""
    step = max(most_values // values_each, 1)
    return [positions[start : start + step] for start in range(0, len(positions), step)]
