"""A population fitted to a table."""

from collections.abc import Iterable
from typing import Any

from bayessim.core import InputError, Seed
from bayessim.core.checks import Priors, class_priors, generator, whole_number
from bayessim.core.errors import suggest
from bayessim.data.dataset import Dataset
from bayessim.data.reading import Table
from bayessim.fitting.family import Family
from bayessim.fitting.gaussian import NAMES, GaussianFamily
from bayessim.fitting.own_model import OwnModel
from bayessim.fitting.population import FittedPopulation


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
    """Fit a population to the complete rows of a table.

    Parameters
    ----------
    table : DataFrame or path
        A table, or a file that `read_table` can read.
    label : str
        The column of classes.
    family : {"gaussian", "naive_bayes", "mixture"}, optional
        The distribution of the numeric columns within a class; "gaussian" by default.
    features : sequence of str, optional
        The columns to use; by default all but identifiers.
    categorical : sequence of str
        Numeric columns to treat as categories.
    components : int, optional
        For each class of a mixture; by default the number that BIC prefers.
    priors : sequence or mapping, optional
        Probabilities that replace the table's class shares.
    model : pymc.Model, optional
        In place of a family, a model of one case. Variables named after columns are its features,
        and the rest are parameters, which NUTS samples.
    rng : int or numpy.random.Generator
        The seed.

    Returns
    -------
    FittedPopulation
        The population at the best single values of the parameters, with the numeric columns
        first. Its `assess` gives the posterior of its risks.

    Examples
    --------
    >>> import bayessim as bs
    >>> bs.from_data("experiments/data/pima.csv", "diabetes", features=["glu", "bmi"])
    Population(priors={No: 0.6673, Yes: 0.3327}, features=['glu', 'bmi'])
    """
    _check_choice(family, components, model)
    if components is not None:
        components = whole_number(components, "components", key=("components",))
    data = _complete_rows(Dataset.of(table, label, features, categorical).varying())
    fit: Family
    if model is None:
        fit = GaussianFamily(data, family or "gaussian", components)
    else:
        fit = OwnModel(data, model, label)
    known_priors = None if priors is None else class_priors(priors, fit.data.classes)
    return FittedPopulation(fit, known_priors, generator(rng))


def _check_choice(family: Any, components: Any, model: Any) -> None:
    if family is not None and model is not None:
        raise InputError("Give a family or a model, not both.", ("family",))
    if family is not None and family not in list(NAMES):
        raise InputError(f"family is {family!r}. {suggest(family, NAMES)}", ("family",))
    if components is not None and family != "mixture":
        raise InputError("components goes with the mixture family alone.", ("components",))


def _complete_rows(data: Dataset) -> Dataset:
    data = data.keeping(data.features.notna().all(axis=1).to_numpy(), "a missing value")
    rarest = data.counts.argmin()
    if data.counts[rarest] < 2:
        raise InputError(
            f"Class {data.classes[rarest]!r} has {data.counts[rarest]} complete rows; add rows, or "
            "leave the features with gaps out of `features`."
        )
    return data
