"""A fitted model's claims, held against errors on rows that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import binom

from bayessim.core import InputError
from bayessim.data.folds import Folds
from bayessim.fitting.family import Drawn, Family
from bayessim.headroom.held_out import held_out_posterior
from bayessim.numerics.arrays import Bools, softmax

_FEW_ROWS = 300
_LEVEL = 0.025  # of each one-sided test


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
        return (
            binom.sf(self._count(self.held_out_error) - 1, self._count(1), self.claimed_error)
            < _LEVEL
        )

    @property
    def beaten(self) -> bool:
        """Under a right model, no rule errs less than the Bayes error."""
        return (
            binom.cdf(self._count(self.flexible_error), self._count(1), self.claimed_bayes_error)
            < _LEVEL
        )

    @property
    def passed(self) -> bool:
        return not (self.too_hopeful or self.beaten)

    def _count(self, rate: float) -> int:
        return round(rate * self.rows)

    def __str__(self) -> str:
        own = (
            f"expects its rule to err on {self.claimed_error:.1%} of cases, and cross-validation "
            f"finds {self.held_out_error:.1%}"
        )
        if self.passed:
            return (
                f"The {self.family} model passes the held-out check: it {own}. A flexible "
                f"classifier errs on {self.flexible_error:.1%}."
            ) + " With so few rows, a wrong model would often pass too." * (self.rows < _FEW_ROWS)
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


def check_fit(family: Family, draws: Sequence[Drawn], rng: np.random.Generator) -> FitCheck:
    data = family.data
    folds = Folds.of(data, family.folds, rng)
    rule = family.point(np.ones(len(data), dtype=bool), rng)
    claims = []
    for drawn in draws:
        rows = drawn.draw(max(2000, len(data) // 2), rng)[0]
        posterior, chosen = softmax(drawn.log_joint(rows)), rule.log_joint(rows).argmax(axis=1)
        claims.append(
            [posterior.max(axis=1).mean(), posterior[np.arange(len(rows)), chosen].mean()]
        )
    least, claimed = 1 - np.mean(claims, axis=0)
    wrong = np.concatenate([_mistakes(family, test, rng) for test in folds.tests])
    if not len(wrong):
        raise InputError("The table has too few rows to fit the model with any held out; add rows.")
    flexible = held_out_posterior(data, Folds.of(data, 5, rng), rng).argmax(axis=1) != data.labels
    rates = map(float, (least, claimed, wrong.mean(), flexible.mean()))
    return FitCheck(family.name, folds.effective_rows, *rates)


def _mistakes(family: Family, test: Bools, rng: np.random.Generator) -> Bools:
    try:
        fitted = family.point(~test, rng)
    except InputError:  # without this fold a class is too small
        return np.zeros(0, dtype=bool)
    return fitted.log_joint(family.rows[test]).argmax(axis=1) != family.data.labels[test]
