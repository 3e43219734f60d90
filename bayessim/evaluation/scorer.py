"""Confusion tables of any number of rules on one problem: by formula, or on shared points."""

from functools import cached_property

import numpy as np

from bayessim import analytic
from bayessim.core import BayesRule, Confusion, Declined, Population, Problem, Risk, Seed
from bayessim.core.checks import generator, whole_number
from bayessim.core.limits import check_limit
from bayessim.evaluation import methods
from bayessim.evaluation.forecasts import ReplicatedCases
from bayessim.evaluation.points import SharedPoints, has_few_cells
from bayessim.evaluation.quadrature import Quadrature, true_log_odds
from bayessim.evaluation.risks import as_problem
from bayessim.evaluation.stacks import RuleStack, shared_decisions
from bayessim.evaluation.tables import ExactTables, SampledTables
from bayessim.montecarlo import Budget, draws_as_precise_as, scoring_points
from bayessim.numerics.arrays import EPS, Floats, Ints

DRAWS = 2**16
_ACCURACY = 1e-6  # relative; enough for one rule among many
# One extreme Bayes rule may be declined where the rest are not, but each try takes time.
_MOST_DECLINES = 3

# Up to each number of features, the weighted Sobol points that about match the precision of errors
# counted on 100,000 cases.
_WEIGHTED_DRAWS = {2: 2**13, 5: 2**14}
_MOST_WEIGHTED_DRAWS = 2**15
_DRAWS_A_CLASS = 512
_MOST_VALUES = 2**24
_FEWEST_DRAWS = 1024

_ORACLE_STREAM = 0  # a set of points takes the stream of its size


class Scorer:
    """Scores rules on one problem, by `method`: "auto", "analytic" or "simulate".

    Rules that have no formula share one set of `draws` points, or with None as few as the problem
    needs. That pairs them, and makes a simulated curve smooth and as cheap as one simulation.
    """

    def __init__(
        self,
        problem: Problem | Population,
        method: str = "auto",
        draws: int | None = DRAWS,
        rng: Seed = None,
    ) -> None:
        methods.check_method(method, methods.METHODS_FOR_MANY_RULES)
        self.problem = as_problem(problem)
        self.population = self.problem.population
        self.method = method
        self._draws = None if draws is None else whole_number(draws, "draws")
        self._seed = int(generator(rng).integers(2**63))
        self._drawn: dict[int, SharedPoints] = {}
        self._cases: dict[SharedPoints, ReplicatedCases] = {}
        self._formula_tries_left = 0 if method == "simulate" else _MOST_DECLINES

    # The points, and the oracle against which rules are scored on them

    @cached_property
    def oracle_risk(self) -> Risk:
        rng = np.random.default_rng([self._seed, _ORACLE_STREAM])
        return methods.risk_by("auto", self.problem, self.problem.oracle, Budget(), rng)

    @cached_property
    def oracle_quadrature(self) -> Quadrature | None:
        """The true posterior's forecasts, where its log odds are linear."""
        form = true_log_odds(self.population)
        served = None if form is None else Quadrature.of(self.population, form)
        if served is None:
            return None
        _, quadrature = served
        return quadrature

    @cached_property
    def is_exhaustive(self) -> bool:
        """True when stacks are scored on every value that a case can take, and so exactly."""
        return self.method != "simulate" and has_few_cells(self.problem)

    @property
    def points(self) -> SharedPoints:
        """Drawn points for scoring decisions."""
        width, classes = len(self.population.columns), len(self.population.classes)
        enough = [draws for most, draws in _WEIGHTED_DRAWS.items() if width <= most]
        for_features = min(enough, default=_MOST_WEIGHTED_DRAWS)
        for_classes = min(_DRAWS_A_CLASS * classes, _MOST_WEIGHTED_DRAWS)
        return self.points_numbering(self.draws_for(max(for_features, for_classes)))

    def draws_for(self, wanted: int) -> int:
        """About `wanted` if the points are posterior-weighted, unless `draws` was given."""
        wanted = draws_as_precise_as(wanted, self.problem)
        affordable = max(_MOST_VALUES // len(self.population.columns), _FEWEST_DRAWS)
        return self._draws or min(wanted, affordable)

    def points_numbering(self, draws: int) -> SharedPoints:
        """The one set of about so many points, drawn when first asked for."""
        if draws not in self._drawn:
            check_limit("sampled values", draws * len(self.population.columns))
            drawn = scoring_points(self.problem, draws, np.random.default_rng([self._seed, draws]))
            self._drawn[draws] = SharedPoints.of(self.problem, drawn)
        return self._drawn[draws]

    @cached_property
    def stack_points(self) -> SharedPoints:
        """The points at which stacks of rules are asked for their decisions."""
        points = SharedPoints.at_every_cell(self.problem) if self.is_exhaustive else self.points
        return points.in_locality_order()

    def cases(self, wanted: int) -> ReplicatedCases:
        """The points at which stacks of rules are asked for their probabilities."""
        if self.is_exhaustive:
            return self.as_cases(self.stack_points)
        return self.as_cases(self.points_numbering(self.draws_for(wanted)))

    def as_cases(self, points: SharedPoints) -> ReplicatedCases:
        if points not in self._cases:
            self._cases[points] = ReplicatedCases.of(points)
        return self._cases[points]

    # Bayes rules, one loss at a time

    def bayes_rule(self, loss: Floats) -> BayesRule:
        """A loss with other actions than the problem's has the classes and "reject"."""
        actions = self.problem.actions
        if loss.shape[1] != len(actions):
            actions = (*self.problem.classes, "reject")
        return BayesRule(self.population, actions, loss)

    def bayes_table(self, loss: Floats) -> Confusion:
        """The table of the Bayes rule for any loss (K, A)."""
        rule = self.bayes_rule(loss)
        rule.refuse_if_contradicted()
        solved = self._solved(rule) if self._formula_tries_left else None
        if solved is not None:
            return solved
        return rule.as_best(self.points.bayes_table(loss))

    def _solved(self, rule: BayesRule) -> Confusion | None:
        insisting = self.method == "analytic"
        try:
            solution = methods.solve(self.population, rule, _ACCURACY, patient=insisting)
        except Declined:
            if insisting:
                raise
            self._formula_tries_left -= 1
            return None
        if solution.slow and not insisting:  # a curve needs a hundred rules
            self._formula_tries_left = 0
        return solution.table

    # Stacks of rules

    def formula_tables(
        self, rules: RuleStack, which: Ints, loss: Floats
    ) -> tuple[Ints, ExactTables] | None:
        """Those of `which` that a formula scores under `loss`, if any, and their tables."""
        found = None if self.is_exhaustive else rules.forms(which)
        if found is None:
            return None
        formed, forms = found
        if not methods.wants_formulas(self.method, self.population, forms, loss):
            return None
        tables, bounds = analytic.solve_forms(self.population, forms, loss, _ACCURACY)
        solved = ~np.isnan(tables).any(axis=(1, 2))
        if not solved.any():
            return None
        priors = self.population.priors
        return formed[solved], ExactTables.from_conditional(tables[solved], bounds[solved], priors)

    def exhaustive_tables(self, rules: RuleStack, which: Ints) -> ExactTables:
        """The tables of any rules, where the scorer `is_exhaustive`."""
        joint = self.sampled_tables(rules, which).joint
        rounding = len(self.stack_points.rows) * EPS
        return ExactTables(joint, rounding * joint + self.population.structure.error)

    def sampled_tables(self, rules: RuleStack, which: Ints) -> SampledTables:
        """The tables of any rules, from their decisions at `stack_points`."""
        points, costs = self.stack_points, self.problem.costs.matrix
        actions = shared_decisions(rules, points.rows, which, costs)
        return SampledTables(points, np.array([points.excess_joint(each) for each in actions]))
