"""A stack of rules on a problem: all that a measure may ask about, each worked out once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bayessim.core import Problem
from bayessim.evaluation.forecasts import Forecasts, ForecastStatistic, ReplicatedCases
from bayessim.evaluation.measured import Measured
from bayessim.evaluation.quadrature import Quadrature
from bayessim.evaluation.scorer import Scorer
from bayessim.evaluation.stacks import RuleStack, chunks
from bayessim.evaluation.tables import ExactTables, SampledTables, TableStatistic
from bayessim.numerics.arrays import Floats, Ints

if TYPE_CHECKING:  # importing them would load scikit-learn
    from bayessim.classifiers.fits import Fits
    from bayessim.classifiers.samples import Samples

_FORECAST_DRAWS = 2**13
_DRAWS_IN_TURN = 2**12  # over all replicates
_FEWEST_REPLICATES = 16
_KEPT_VALUES_A_CHUNK = 2**18  # kept forecasts leave the nearest cache anyway, so make fewer calls


@dataclass(frozen=True, eq=False)
class Fitting:
    """How the m rules of an assessment came to be."""

    samples: "Samples"  # their training sets
    numbers: Ints  # (m,) their replications
    priors: Floats | None  # (K,) the priors that they were moved to, if any
    refit: Callable[["Samples"], "Fits"]  # the same classifier on other training sets
    estimator: Callable[[int], Any]  # the fitted estimator of one of them
    # Cross-validated actions (m, n) by folds and repeat, which an error and an ECM share.
    held_out: dict[tuple[int, int], Ints] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Assessment:
    """The rules `which` of a stack. Every result has one value for each of them, in order.

    Different rules may need different methods. So a result is `gathered` from parts, each of
    which pairs some positions along `which`, called `at`, with the values of the rules there.
    """

    scorer: Scorer
    rules: RuleStack
    which: Ints  # (m,), increasing
    fitting: Fitting | None = None
    # Forecasts that are already made, by the positions of their rules.
    _forecasts: dict[bytes, list[Forecasts]] = field(default_factory=dict)

    @property
    def problem(self) -> Problem:
        return self.scorer.problem

    def gathered(self, parts: list[tuple[Ints, Measured]]) -> Measured:
        return Measured.gathered(len(self.which), parts)

    def remaining(self, parts: Sequence[tuple[Ints, Any]]) -> Ints:
        """The positions that none of the parts covers."""
        is_left = np.ones(len(self.which), dtype=bool)
        for at, _ in parts:
            is_left[at] = False
        return np.flatnonzero(is_left)

    # Decisions

    def total(self, weights: Floats) -> Measured:
        """Σ_k Σ_a P(class k, action a) weights[k, a], such as the ECM."""
        parts = [(at, tables.total(weights)) for at, tables in self._exact_tables]
        for at, sampled in self._sampled_tables:
            parts.append((at, sampled.total(weights, self.scorer.oracle_risk.table.total(weights))))
        return self.gathered(parts)

    def regret(self) -> Measured:
        """The ECM less the oracle's."""
        costs = self.problem.costs.matrix
        parts = [(at, tables.regret(costs)) for at, tables in self._sampled_tables]
        for at, exact in self._exact_tables:
            best = self.scorer.oracle_risk.ecm
            if best.method == "analytic":
                parts.append((at, exact.regret(costs, best)))
            else:  # on shared points, regret has little noise and is never negative
                on_points = self.scorer.sampled_tables(self.rules, self.which[at])
                parts.append((at, on_points.regret(costs)))
        return self.gathered(parts)

    def of_tables(self, statistic: TableStatistic) -> Measured:
        """Any function of P(class, action), for the rules' own actions."""
        parts = [(at, tables.measured(statistic)) for at, tables in self._exact_tables]
        parts += [(at, tables.measured(statistic)) for at, tables in self._sampled_tables]
        return self.gathered(parts)

    def joint_tables(self) -> Floats:
        """P(class, action), (m, K, A)."""
        joint = np.empty((len(self.which), *self.problem.costs.matrix.shape))
        for at, exact in self._exact_tables:
            joint[at] = exact.joint
        for at, sampled in self._sampled_tables:
            joint[at] = sampled.joint
        return joint

    def formula_tables(self, rules: RuleStack, loss: Floats) -> list[tuple[Ints, ExactTables]]:
        """The positions that a formula scores under `loss` and their tables; empty if none."""
        found = self.scorer.formula_tables(rules, self.which, loss)
        if found is None:
            return []
        solved, tables = found
        return [(np.searchsorted(self.which, solved), tables)]

    @cached_property
    def _exact_tables(self) -> list[tuple[Ints, ExactTables]]:
        if self.scorer.is_exhaustive:
            everyone = np.arange(len(self.which))
            return [(everyone, self.scorer.exhaustive_tables(self.rules, self.which))]
        return self.formula_tables(self.rules, self.rules.loss(self.problem.costs.matrix))

    @cached_property
    def _sampled_tables(self) -> list[tuple[Ints, SampledTables]]:
        rest = self.remaining(self._exact_tables)
        if not len(rest):
            return []
        return [(rest, self.scorer.sampled_tables(self.rules, self.which[rest]))]

    # Probabilities

    @property
    def cases(self) -> ReplicatedCases:
        return self.scorer.cases(_FORECAST_DRAWS)

    def of_forecasts(self, statistic: ForecastStatistic) -> Measured:
        """A function of predicted probabilities and classes: by quadrature, or else on points."""
        parts = [(at, quadrature.measured(statistic)) for at, quadrature in self.quadratures]
        rest = self.remaining(self.quadratures)
        return self.gathered(parts + self.on_points(statistic, rest))

    def on_points(self, statistic: ForecastStatistic, at: Ints) -> list[tuple[Ints, Measured]]:
        """A function of forecasts, never by quadrature.

        A quadrature cannot serve a function that jumps, or that needs each case's own true risk.
        """
        if not len(at):
            return []
        return [(at, self.cases.measured(self._forecasts_of(at), statistic))]

    def _forecasts_of(self, at: Ints) -> list[Forecasts]:
        """The forecasts at `cases` of the rules at these positions, a few rules at a time."""
        key = at.tobytes()
        if key not in self._forecasts:
            cases, found = self.cases, []
            for chunk in chunks(at, cases.pooled.truth.size, _KEPT_VALUES_A_CHUNK):
                scores = self._posteriors.scores(cases.rows[None], self.which[chunk])
                found.append(Forecasts.from_scores(scores, cases.pooled))
            self._forecasts[key] = found
        return self._forecasts[key]

    def on_one_replicate(self, statistics: Sequence[ForecastStatistic], at: Ints) -> list[Measured]:
        """Each statistic of the fits at these positions, from one replicate of the points a fit.

        Consecutive fits take the replicates in turn. Each then costs little, and their mean still
        rests on all the points.
        """
        assert self.fitting is not None
        cases = self.scorer.cases(_DRAWS_IN_TURN)
        turns = self.fitting.numbers[at] % cases.replicates
        values = np.empty((len(statistics), len(at)))
        for turn in np.unique(turns):
            rows, their_cases = cases.replicate(turn)
            for chunk in chunks(np.flatnonzero(turns == turn), their_cases.truth.size):
                scores = self._posteriors.scores(rows[None], self.which[at[chunk]])
                forecasts = Forecasts.from_scores(scores, their_cases)
                values[:, chunk] = [statistic(forecasts) for statistic in statistics]
        errors = np.zeros(len(at))
        return [Measured(each, "simulate", errors, turns=cases.replicates) for each in values]

    @cached_property
    def quadratures(self) -> list[tuple[Ints, Quadrature]]:
        """The positions that a quadrature serves, with it; empty if it serves none."""
        found = None if self.scorer.method == "simulate" else self._posteriors.forms(self.which)
        if found is None:
            return []
        formed, forms = found
        served = Quadrature.of(self.problem.population, forms)
        if served is None:
            return []
        among_formed, quadrature = served
        return [(np.searchsorted(self.which, formed[among_formed]), quadrature)]

    @property
    def _posteriors(self) -> RuleStack:
        posteriors = self.rules.posteriors
        assert posteriors is not None, "a measure that needs probabilities must say so"
        return posteriors


def forecast_points(scorer: Scorer, on_one_replicate: bool) -> int:
    """About how many points an assessment asks each rule's forecasts at."""
    if scorer.is_exhaustive:
        return len(scorer.stack_points.rows)
    if on_one_replicate:
        return scorer.draws_for(_DRAWS_IN_TURN) // _FEWEST_REPLICATES
    return scorer.draws_for(_FORECAST_DRAWS)
