"""How much the predicted risk of one case varies from one training set to another.

Every fit predicts the same cases. The index is the mean absolute difference between a fit's
prediction and the mean prediction of all fits. It follows the instability index of Riley and
Collins (2023), with new training sets in place of their bootstrap samples.
"""

from dataclasses import replace

import numpy as np
import xarray as xr

from bayessim.core.confidence import QUANTILES
from bayessim.evaluation.forecasts import Forecasts, ReplicatedCases
from bayessim.evaluation.measured import Measured
from bayessim.evaluation.measures.catalogue import INSTABILITY
from bayessim.evaluation.measures.measure import events_of
from bayessim.evaluation.scorer import Scorer
from bayessim.evaluation.stacks import RuleStack
from bayessim.numerics.arrays import Floats, Ints
from bayessim.replication.results import Replications

_CASES = 2**10
_CASES_SHOWN = 40


def predicted_risks(scorer: Scorer, posteriors: RuleStack, which: Ints) -> Floats:
    """(m, events, cases), in single precision, since a study keeps them for every fit."""
    cases = _cases(scorer)
    forecasts = Forecasts.from_scores(posteriors.scores(cases.rows[None], which), cases.pooled)
    return forecasts.predicted[events_of(scorer.problem, None)].swapaxes(0, 1).astype(np.float32)


def with_instability(scorer: Scorer, replications: Replications) -> Replications:
    """With the quantity `instability`, if they hold predicted risks."""
    risks, fitted = replications.predicted_risks, replications.failures == ""
    if risks is None or fitted.sum() < 2:
        return replications
    cases = _cases(scorer)
    distances = np.abs(risks - risks[fitted].mean(axis=0, dtype=float)).mean(axis=1)
    fit_count = fitted.sum()
    distances *= np.sqrt(fit_count / (fit_count - 1))  # each fit draws the mean towards itself
    by_replicate = cases.by_replicate.mean(distances.reshape(len(risks), cases.replicates, -1))
    measured = Measured.from_replicates(cases.pooled.mean(distances), by_replicate)
    return replace(replications, quantities=replications.quantities | {INSTABILITY: measured})


def prediction_bands(scorer: Scorer, replications: Replications) -> xr.Dataset | None:
    """For cases spread evenly over the population's risks: the middle 95% of their predictions."""
    if replications.predicted_risks is None or len(scorer.problem.classes) != 2:
        return None
    cases = _cases(scorer)
    true_risks = scorer.problem.oracle.probabilities(cases.rows)[:, 1]
    order = np.argsort(true_risks, kind="stable")
    levels = (np.arange(_CASES_SHOWN) + 0.5) / _CASES_SHOWN
    shown = order[np.searchsorted(cases.pooled.shares[0, order].cumsum(), levels)]
    risks = replications.predicted_risks[replications.failures == "", 0][:, shown].astype(float)
    lower, upper = np.quantile(risks, QUANTILES, axis=0)
    columns = {
        "true_risk": true_risks[shown],
        "lower": lower,
        "median": np.median(risks, axis=0),
        "upper": upper,
    }
    variables = {name: ("case", values) for name, values in columns.items()}
    return xr.Dataset(variables, {"case": np.arange(_CASES_SHOWN)})


def _cases(scorer: Scorer) -> ReplicatedCases:
    return scorer.as_cases(scorer.points_numbering(_CASES))
