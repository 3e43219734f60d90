"""A population fitted to a table."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from bayessim.core import InputError, Seed
from bayessim.core.checks import Priors, class_priors, generator, whole_number
from bayessim.core.errors import suggest
from bayessim.core.text import listing
from bayessim.data.cases import originals
from bayessim.data.dataset import Dataset, listed
from bayessim.data.reading import Table, open_table
from bayessim.data.reading.spelling import as_levels
from bayessim.data.roles import Roles, read_labelled
from bayessim.fitting.family import Family
from bayessim.fitting.gaussian import NAMES, GaussianFamily
from bayessim.fitting.own_model import OwnModel
from bayessim.fitting.population import FittedPopulation
from bayessim.headroom.near_copies import interpolated_rows


def from_data(
    table: Table,
    label: Any,
    family: str | None = None,
    *,
    features: Iterable[str] | None = None,
    ignore: Iterable[str] = (),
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
        The columns to use; by default all but identifiers and subjects.
    ignore : sequence of str
        Columns to leave out.
    categorical : sequence of str
        Numeric columns to treat as categories. A family does so with any column of just 0 and 1.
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
    roles = Roles(
        label=str(label),
        features=None if features is None else listed(features),
        ignore=listed(ignore),
        categorical=listed(categorical),
        dates_as_days=False,
    )
    complete = _complete_rows(read_labelled(open_table(table), roles).data)
    data = _without_oversampling(complete)
    if priors is None and len(data) < len(complete):
        priors = dict(zip(complete.classes, complete.counts / len(complete), strict=True))
    fit: Family
    if model is None:
        fit = GaussianFamily(_with_flags_as_levels(data), family or "gaussian", components)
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
    complete = data.keeping(data.features.notna().all(axis=1).to_numpy(), "a missing value")
    rarest = complete.counts.argmin()
    name, rows, complete_rows = data.classes[rarest], data.counts[rarest], complete.counts[rarest]
    if rows < 2:
        raise InputError(f"Class {name!r} has one row; add more, or correct or delete that one.")
    if complete_rows < 2:
        raise InputError(
            f"Class {name!r} has {complete_rows} complete rows of {rows:,}; add rows, or leave out "
            "the features with gaps."
        )
    return complete


def _without_oversampling(data: Dataset) -> Dataset:
    """Without the rows that were copied or interpolated to fill up the rarer classes."""
    real = ~interpolated_rows(data.measurements, data.labels, np.random.default_rng(0))
    distinct = originals(data)
    distinct_counts = np.bincount(data.labels[distinct], minlength=len(data.classes))
    change_in_shares = distinct_counts / distinct.sum() - data.counts / len(data)
    largest_standard_error = 0.5 / np.sqrt(distinct.sum())
    # Oversampling leaves the commonest class alone. Where every class repeats, the cases do.
    spares_a_class = (distinct_counts / data.counts).max() > 0.9
    if spares_a_class and np.abs(change_in_shares).max() > largest_standard_error:
        real &= distinct
    if real.all():
        return data
    return data.take(real).noting(
        f"Left out {(~real).sum():,} of {len(data):,} rows, which repeat or lie between others of "
        "their class, as after oversampling. They count only towards the class shares."
    )


def _with_flags_as_levels(data: Dataset) -> Dataset:
    """As normals, 0/1 columns would seem to tell the classes apart by their variances."""
    numbers = data.features[data.numeric]
    flags = numbers.columns[numbers.isin([0, 1]).all()]
    if flags.empty:
        return data
    as_categories = {name: as_levels(numbers[name], []) for name in flags}
    return replace(data, features=data.features.assign(**as_categories)).noting(
        f"Taken as categorical, having only 0 and 1: {listing([repr(name) for name in flags])}."
    )
