"""A fitted model's claims, held against errors on rows that it did not see.

A wrong model gives a narrow interval around a wrong number. Two one-sided binomial tests look for
that: its own rule may err more than it expects, or another rule may beat its Bayes error.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from bayessim.core import Population
from bayessim.core.confidence import LEVEL
from bayessim.data.folds import Folds
from bayessim.fitting.fit import Fit, PosteriorDraw
from bayessim.headroom.held_out import held_out_posterior
from bayessim.numerics.arrays import softmax

_FEW_ROWS = 300
_FEWEST_POINTS = 2000  # from each posterior draw
_FLEXIBLE_FOLDS = 5
_ONE_TAIL = (1 - LEVEL) / 2


@dataclass(frozen=True)
class FitCheck:
    """Error rates at the table's own class shares; `str` gives the verdict in words."""

    family: str
    rows: float  # independent ones
    claimed_bayes_error: float  # its posterior mean
    claimed_error: float  # what the posterior expects of the fitted rule
    held_out_error: float  # what cross-validation finds for that rule
    flexible_error: float  # and for a stack of classifiers of many shapes

    @property
    def too_hopeful(self) -> bool:
        """Whether the fitted rule errs more than the model expects."""
        errors = round(self.held_out_error * self.rows)
        return bool(binom.sf(errors - 1, round(self.rows), self.claimed_error) < _ONE_TAIL)

    @property
    def beaten(self) -> bool:
        """Whether a flexible rule errs less than the Bayes error, which no rule truly can."""
        errors = round(self.flexible_error * self.rows)
        return bool(binom.cdf(errors, round(self.rows), self.claimed_bayes_error) < _ONE_TAIL)

    @property
    def passed(self) -> bool:
        return not (self.too_hopeful or self.beaten)

    def __str__(self) -> str:
        own = (
            f"expects its rule to err on {self.claimed_error:.1%} of cases, and cross-validation "
            f"finds {self.held_out_error:.1%}"
        )
        if self.passed:
            is_small = self.rows < _FEW_ROWS
            caveat = " With so few rows, a wrong model would often pass too." if is_small else ""
            return (
                f"The {self.family} model passes the held-out check: it {own}. A flexible "
                f"classifier errs on {self.flexible_error:.1%}.{caveat}"
            )
        rival = (
            f"puts the Bayes error at {self.claimed_bayes_error:.1%}, yet a flexible classifier "
            f"errs on only {self.flexible_error:.1%} of held-out rows"
        )
        return (
            f"The {self.family} model FAILS the held-out check: "
            f"it {rival if self.beaten else own}. "
            "Do not trust its Bayes error or its intervals; try another family, "
            "or `bayessim estimate`, which assumes none."
        )


def check_fit(
    fit: Fit, population: Population, draws: Sequence[PosteriorDraw], rng: np.random.Generator
) -> FitCheck:
    """`population` is the fit's own, at the table's class shares."""
    data = fit.data
    rule, mistakes = fit.held_out(population, draws, rng)
    best_accuracies, rule_accuracies = [], []
    for draw in draws:
        points = draw.points(max(_FEWEST_POINTS, len(data) // 2), rng)
        posterior = softmax(draw.log_joint(points))
        predicted = rule(points).argmax(axis=1)
        best_accuracies.append(posterior.max(axis=1).mean())
        rule_accuracies.append(posterior[np.arange(len(points)), predicted].mean())
    folds = Folds.of(data, _FLEXIBLE_FOLDS, rng)
    flexible = held_out_posterior(data, folds, rng).argmax(axis=1)
    return FitCheck(
        family=fit.name,
        rows=folds.effective_rows,
        claimed_bayes_error=1 - float(np.mean(best_accuracies)),
        claimed_error=1 - float(np.mean(rule_accuracies)),
        held_out_error=float(mistakes.mean()),
        flexible_error=float(np.mean(flexible != data.labels)),
    )
