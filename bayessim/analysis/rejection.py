"""The errors that can be avoided by declining the hardest cases: Chow's error-reject curve."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from bayessim.analysis.checks import grid, probability
from bayessim.analysis.finding import Finding, derived, quoted
from bayessim.core import Confusion, Costs, Estimate, Population, Problem, Seed
from bayessim.core.estimate import as_least
from bayessim.evaluation.scorer import DRAWS, Scorer

_USUAL_SHARES = expit(np.linspace(-7, 3, 32))  # of the greatest possible doubt
_QUOTED_REJECT_RATE = 0.1


def reject(
    problem: Problem | Population,
    doubts: Sequence[float] | float | None = None,
    *,
    method: str = "auto",
    draws: int = DRAWS,
    rng: Seed = None,
) -> Finding:
    """The least TPM at each reject rate. Chow's rule rejects where 1 - max_k τ_k(x) > doubt.

    Parameters
    ----------
    problem : Problem or Population
        A population alone has zero-one costs.
    doubts : float or list of float, optional
        The thresholds. By default 33, from rejecting most cases to rejecting none.
    method, draws, rng : optional
        As in `roc`.

    Returns
    -------
    Finding
        The columns are `doubt`, `reject_rate`, `tpm`, and `accepted_tpm`, the TPM among accepted
        cases. `oracle_reject_rate` and `oracle_tpm` are the Bayes rule's for the problem's costs.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> bs.analysis.reject(population, [0.1, 0.5]).tpm.round(4)
    array([0.0179, 0.1587])
    """
    scorer = Scorer(problem, method, draws, rng)
    classes, costs = scorer.problem.classes, scorer.problem.costs
    count = len(classes)
    # No posterior has a doubt above 1 - 1/K, so the last of the usual values rejects nothing.
    usual = np.append((1 - 1 / count) * _USUAL_SHARES, 1 - 0.999 / count)
    rows: list[dict[str, Any]] = []
    for doubt in usual if doubts is None else grid(doubts, "reject", probability):
        loss = np.column_stack([1 - np.eye(count), np.full(count, doubt)])
        chow = Costs(classes, scorer.bayes_rule(loss).actions, loss)
        rates = _rates(scorer.bayes_table(loss), chow)
        for name in ("tpm", "accepted_tpm"):
            rates[name] = as_least(rates[name], floor=0)
        rows.append({"doubt": doubt, **rates})
    shown = min(rows, key=lambda row: abs(row["reject_rate"].value - _QUOTED_REJECT_RATE))
    summary = (
        f"When the reject rate is {quoted(shown['reject_rate'])}, the error rate among the "
        f"accepted cases is {quoted(shown['accepted_tpm'])}."
    )
    own = _rates(scorer.bayes_table(costs.matrix), costs)
    facts = {"oracle_reject_rate": own["reject_rate"], "oracle_tpm": own["tpm"]}
    return Finding.of(summary, facts, rows)


def _rates(table: Confusion, costs: Costs) -> dict[str, Estimate]:
    tpm = table.total(costs.wrong)
    accepted = table.total(1 - costs.rejects)
    denominator = accepted.value or np.nan
    share = tpm.value / denominator
    error = (tpm.error + share * accepted.error) / denominator
    return {
        "reject_rate": table.total(costs.rejects),
        "tpm": tpm,
        "accepted_tpm": derived(share, error, [tpm]),
    }
