"""A population fitted to a table."""

import hashlib
from collections.abc import Iterable
from functools import cached_property
from typing import Any

import numpy as np

from bayessim.core import InputError, Seed
from bayessim.core.checks import Priors, class_priors, generator, whole_number
from bayessim.core.costs import Costs, NamedCosts
from bayessim.core.errors import suggest
from bayessim.data.dataset import Dataset
from bayessim.data.reading import Table
from bayessim.fitting.assessment import Assessment, assess
from bayessim.fitting.family import Family
from bayessim.fitting.gaussian import NAMES, GaussianFamily
from bayessim.fitting.own_model import OwnModel
from bayessim.models.mutable_data import ForwardingPopulation
from bayessim.numerics.arrays import Floats, Ints


class FittedPopulation(ForwardingPopulation):
    """The population at the fitted parameters. `assess` says how far it can be trusted."""

    def __init__(self, family: Family, priors: Floats | None, rng: np.random.Generator) -> None:
        self.family, self.known_priors = family, priors
        self.notes = (*family.data.notes, *family.notes)
        point = family.point(np.ones(len(family.data), dtype=bool), rng)
        self.current = point if priors is None else point.with_priors(priors)

    @cached_property
    def fingerprint(self) -> str:
        """Covers the table too, on which the posterior and the check depend."""
        family = self.family
        names = repr((self.current.fingerprint, self.known_priors is None, family.name, self.notes))
        content = names.encode() + family.rows.tobytes() + family.data.labels.tobytes()
        return hashlib.sha256(content).hexdigest()[:32]

    @property
    def observed(self) -> tuple[Floats, Ints]:
        return self.family.rows, self.family.data.labels

    def assess(
        self,
        costs: NamedCosts | Costs | None = None,
        *,
        rng: Seed = None,
        chains: int = 4,
        draws: int = 250,
    ) -> Assessment:
        """Posterior draws of the Bayes rule's risk, and the check against held-out error."""
        shape = whole_number(chains, "chains"), whole_number(draws, "draws")
        return assess(self.family, self.current, self.known_priors, costs, shape, generator(rng))


def from_data(
    table: Table,
    label: Any,
    family: str | None = None,
    *,
    features: Iterable[str] | None = None,
    categorical: Iterable[str] = (),
    components: int | None = None,
    priors: Priors | None = None,
    model: Any = None,
    rng: Seed = 0,
) -> FittedPopulation:
    """Fit a population to the complete rows of a DataFrame or a table file.

    `family` is "gaussian" (the default), "naive_bayes", or "mixture" with `components` a class,
    by default the number that BIC prefers. Or `model` is a `pm.Model` of one case: variables named
    after columns are the features, and the rest are parameters. `priors` replace the table's
    class shares. The population's columns are the numeric ones, then the categorical ones.

    >>> population = from_data("experiments/data/pima.csv", "diabetes", features=["glu", "bmi"])
    >>> population
    Population(priors={No: 0.6673, Yes: 0.3327}, features=['glu', 'bmi'])
    """
    _check_choice(family, components, model)
    data = Dataset.of(table, label, features, categorical).varying()
    data = data.keeping(data.features.notna().all(axis=1).to_numpy(), "a missing value")
    for k in np.flatnonzero(data.counts < 2)[:1]:
        raise InputError(
            f"Class {data.classes[k]!r} has {data.counts[k]} complete rows; add rows, or leave "
            "the features with gaps out of `features`."
        )
    size = (
        None if components is None else whole_number(components, "components", key=("components",))
    )
    fitted: Family = (
        GaussianFamily(data, family or "gaussian", size)
        if model is None
        else OwnModel(data, model, label)
    )
    known = None if priors is None else class_priors(priors, fitted.data.classes)
    return FittedPopulation(fitted, known, generator(rng))


def _check_choice(family: Any, components: Any, model: Any) -> None:
    if family is not None and model is not None:
        raise InputError("Give a family or a model, not both.", ("family",))
    if family is not None and family not in list(NAMES):
        raise InputError(f"family is {family!r}. {suggest(family, NAMES)}", ("family",))
    if components is not None and family != "mixture":
        raise InputError("components goes with the mixture family alone.", ("components",))
