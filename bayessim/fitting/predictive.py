"""The posterior predictive distribution of one new case, from draws of the parameters."""

from collections.abc import Mapping

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayessim.core import InputError, Population
from bayessim.fitting.case import Case
from bayessim.models.graph.internals import Variable
from bayessim.models.graph.variables import is_integer, size_of
from bayessim.models.risk.table import TablePopulation
from bayessim.numerics.arrays import Floats, log_sum

type ParameterDraws = Mapping[Variable, Floats]  # each parameter's S draws, along its first axis

_CASES_AT_ONCE = 2**15


def predictive_population(case: Case, samples: ParameterDraws) -> Population:
    """An equal mixture of the populations at each draw."""
    if case.is_regression:
        return PredictiveRegression(case, samples)
    return _mixture(case, samples)


def _mixture(case: Case, samples: ParameterDraws) -> Population:
    count = _draw_count(samples)
    label = None
    draw = pm.DiscreteUniform.dist(0, count - 1)
    if case.label_is_root:
        # Drawing the label first gives each class a density of its own. The class then says a
        # little about the draw, by Bayes' theorem.
        priors = case.priors({each: np.moveaxis(values, 0, -1) for each, values in samples.items()})
        position = pm.Categorical.dist(priors.reshape(len(priors), -1).mean(axis=1))
        is_coded = np.array_equal(case.label_values, np.arange(len(priors)))
        label = position if is_coded else pt.as_tensor(case.label_values)[position]
        if priors.ndim > 1:
            draw = pm.Categorical.dist(pt.as_tensor(priors / priors.sum(axis=1)[:, None])[position])
    draw.name = "draw"
    values = {each: pt.as_tensor(values)[draw] for each, values in samples.items()}
    return case.population(values, label)


def _draw_count(samples: ParameterDraws) -> int:
    return len(next(iter(samples.values())))


class PredictiveRegression(TablePopulation):
    """The cases are the rows of covariates, each with its risk averaged over the draws."""

    def __init__(self, case: Case, samples: ParameterDraws) -> None:
        if case.has_latents:
            raise InputError(
                f"{case.label.name!r} has no probability of its own given the covariates and the "
                "parameters; in a regression, leave out random variables with a value for each row."
            )
        self._case = case
        self._samples = samples
        graph = _mixture(case, samples)  # for its draws and its model; its density is not derived
        self._graph_model = graph.model
        rows = case.covariate_rows
        self._row_count = len(rows)
        log_masses = self._log_masses_of_new(rows)
        super().__init__(case.layout, rows, log_masses, graph.sources[0], self._pymc_model)

    def _pymc_model(self) -> pm.Model:
        return self._graph_model

    def _log_masses_of_new(self, rows: Floats) -> Floats:
        """The log masses that each row would have if the table held it once."""
        count = _draw_count(self._samples)
        total = np.full((len(rows), len(self._case.label_values)), -np.inf)
        if not len(rows):
            return total
        draws_at_once = max(_CASES_AT_ONCE // len(rows), 1)
        for start in range(0, count, draws_at_once):
            taken = min(draws_at_once, count - start)
            values = {
                each: np.moveaxis(draws[start : start + taken], 0, -1).repeat(len(rows), axis=-1)
                for each, draws in self._samples.items()
            }
            logs = self._case.log_joint(values, np.tile(rows, (taken, 1)))
            total = np.logaddexp(total, log_sum(logs.reshape(taken, *total.shape), axis=0))
        # The graph would round a fraction down in a covariate that it holds as integers.
        is_integer_column = np.concatenate(
            [np.full(size_of(each), is_integer(each)) for each in self._case.features]
        )
        total[(rows[:, is_integer_column] % 1 != 0).any(axis=1)] = -np.inf
        return total - np.log(count * self._row_count)
