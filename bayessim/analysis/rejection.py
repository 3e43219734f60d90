"""The errors that can be avoided by declining the hardest cases."""

from typing import Any

import numpy as np
from scipy.special import expit

from bayessim.analysis.checks import grid, probability
from bayessim.analysis.finding import Finding, derived, quoted
from bayessim.core import Confusion, Costs, Population, Problem
from bayessim.evaluation.scorer import Scorer


def reject(problem: Problem | Population, doubts: Any = None, **options: Any) -> Finding:
    """The least TPM at each reject rate. Chow's rule rejects where 1 - max_k τ_k(x) > doubt.

    Columns: `doubt`, `reject_rate`, `tpm`, and `accepted_tpm`, the TPM among accepted cases.
    `oracle_reject_rate` and `oracle_tpm` are those of the Bayes rule for the problem's own costs.

    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> bs.analysis.reject(population, [0.1, 0.5]).tpm.round(4)
    array([0.0179, 0.1587])
    """
    scorer = Scorer(problem, **options)
    classes, costs = scorer.problem.classes, scorer.problem.costs
    # No posterior has a doubt above 1 - 1/K, so the last of the usual values rejects nothing.
    usual = [*(1 - 1 / len(classes)) * expit(np.linspace(-7, 3, 32)), 1 - 0.999 / len(classes)]
    rows = []
    for doubt in usual if doubts is None else grid(doubts, "reject", probability):
        loss = np.column_stack([1 - np.eye(len(classes)), np.full(len(classes), doubt)])
        chow = Costs(classes, scorer.bayes_rule(loss).actions, loss)
        rows.append({"doubt": doubt, **_rates(scorer.bayes_table(loss), chow)})
    own = _rates(scorer.bayes_table(costs.matrix), costs)
    shown = min(rows, key=lambda row: abs(row["reject_rate"].value - 0.1))
    summary = (
        f"A reject rate of {quoted(shown['reject_rate'])} leaves an error rate of "
        f"{quoted(shown['accepted_tpm'])} among the accepted cases."
    )
    facts = {"oracle_reject_rate": own["reject_rate"], "oracle_tpm": own["tpm"]}
    return Finding.of(summary, facts, rows)


def _rates(table: Confusion, costs: Costs) -> dict[str, Any]:
    tpm, accepted = table.total(costs.wrong), table.total(1 - costs.rejects)
    share = tpm.value / (accepted.value or np.nan)
    error = (tpm.error + share * accepted.error) / (accepted.value or np.nan)
    return {
        "reject_rate": table.total(costs.rejects),
        "tpm": tpm,
        "accepted_tpm": derived(share, error, [tpm]),
    }
