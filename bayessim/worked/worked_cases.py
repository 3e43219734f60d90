"""Bayes' theorem for many cases at once, as arrays."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayessim.core import Costs, InputError
from bayessim.numerics.arrays import Bools, Floats, Ints, log, log_sum, softmax
from bayessim.numerics.decision import least_loss

_MOST_FEATURES_NAMED = 12
_DEPENDENT = "The features are dependent, so the likelihood is not the product of theirs."


@dataclass(frozen=True, eq=False)
class Factor:
    """One feature's likelihood in each class, for one case."""

    feature: str
    value: str
    logs: Floats  # (K,)
    sources: Sequence[str] = ()  # for each class, where the number comes from: "2/9", "N(38, 12²)"


@dataclass(frozen=True, eq=False)
class FeatureLikelihoods:
    """One feature's values and likelihoods, for n cases."""

    name: str
    values: Any  # (n,) levels or numbers
    given: Bools  # (n,) false where it is integrated out
    logs: Floats  # (n, K)
    # What each `Factor` gives as its sources: by level, or else the same for every value.
    density_sources: Sequence[str] = ()
    level_sources: Mapping[Any, Sequence[str]] = field(default_factory=dict)

    def shown(self, case: int) -> str:
        value = self.values[case]
        if isinstance(value, str):
            return value
        return "missing" if np.isnan(value) else f"{value:.12g}"

    def factor(self, case: int) -> Factor:
        sources = self.level_sources.get(self.values[case], self.density_sources)
        return Factor(self.name, self.shown(case), self.logs[case], sources)


@dataclass(frozen=True, eq=False)
class WorkedCases:
    """The steps from priors to a decision, for n cases. A `Working` shows one of them."""

    costs: Costs
    class_priors: Floats  # (K,)
    log_likelihood: Floats  # (n, K) of each whole case
    features: Sequence[FeatureLikelihoods] = ()
    prior_sources: Sequence[str] = ()
    notes: Sequence[str] = ()
    row_names: Sequence[Any] = ()  # what each case is called in a message

    def __post_init__(self) -> None:
        impossible = np.flatnonzero(np.isneginf(self.log_joint).all(axis=1))
        if not len(impossible):
            return
        case = impossible[0]
        factors = self.factors(case)[:_MOST_FEATURES_NAMED]
        values = ", ".join(f"{each.feature} = {each.value}" for each in factors) or "This case"
        where = f"Row {self.row_names[case]}: " if len(self) > 1 else ""
        raise InputError(
            f"{where}{values} is impossible in every class, so it has no posterior; check the "
            "values or, with a table, make alpha positive."
        )

    def __len__(self) -> int:
        return len(self.log_likelihood)

    @cached_property
    def log_joint(self) -> Floats:
        return log(self.class_priors) + self.log_likelihood

    @cached_property
    def posterior(self) -> Floats:
        return softmax(self.log_joint)

    @cached_property
    def decisions(self) -> Ints:
        """Positions (n,) among the actions."""
        return least_loss(self.log_joint, self.costs.matrix)

    @cached_property
    def is_dependent(self) -> Bools:
        """Whether each case's likelihood differs from the product of its features' own."""
        product, has_factors = np.zeros_like(self.log_likelihood), np.zeros(len(self), dtype=bool)
        for feature in self.features:
            product += np.where(feature.given[:, None], feature.logs, 0)
            has_factors |= feature.given
        return has_factors & ~np.isclose(product, self.log_likelihood, rtol=1e-9).all(axis=1)

    def factors(self, case: int) -> list[Factor]:
        return [feature.factor(case) for feature in self.features if feature.given[case]]

    def notes_for(self, cases: int | slice) -> list[str]:
        return [*self.notes, _DEPENDENT] if self.is_dependent[cases].any() else list(self.notes)

    def records(self, cases: slice = slice(None)) -> list[dict[str, Any]]:
        """Every step for each of these cases, in plain values keyed by class or by action."""
        classes, actions = self.costs.classes, self.costs.actions
        log_joint, posterior = self.log_joint[cases], self.posterior[cases]
        steps = {
            "likelihood": _keyed(classes, exp_or_inf(self.log_likelihood[cases])),
            "joint": _keyed(classes, exp_or_inf(log_joint)),
            "log10_joint": _keyed(classes, log_joint / math.log(10)),
            "evidence": exp_or_inf(log_sum(log_joint, axis=1)).tolist(),
            "posterior": _keyed(classes, posterior),
            "expected_costs": _keyed(actions, posterior @ self.costs.matrix),
            "decision": [actions[action] for action in self.decisions[cases]],
        }
        likelihoods = {
            each.name: _keyed(classes, exp_or_inf(each.logs[cases])) for each in self.features
        }
        (priors,) = _keyed(classes, self.class_priors[None])

        records = []
        for position, case in enumerate(range(*cases.indices(len(self)))):
            given = [feature for feature in self.features if feature.given[case]]
            records.append(
                {
                    "query": {feature.name: feature.shown(case) for feature in given},
                    "priors": dict(priors),
                    "likelihoods": {each.name: likelihoods[each.name][position] for each in given},
                    **{name: values[position] for name, values in steps.items()},
                    "notes": self.notes_for(case),
                }
            )
        return records


def exp_or_inf(logs: Floats) -> Floats:
    """A density may be too large for a float, and is then infinite."""
    with np.errstate(over="ignore"):
        return np.exp(logs)


def _keyed(names: Sequence[str], rows: Floats) -> list[dict[str, float]]:
    return [dict(zip(names, row, strict=True)) for row in rows.tolist()]
