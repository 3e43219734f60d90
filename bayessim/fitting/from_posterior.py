"""A population from a model fitted with `pm.sample`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from bayessim.fitting.model_data import default_features
from bayessim.fitting.population import FittedPopulation
from bayessim.fitting.sampled import SampledPosterior
from bayessim.models.from_model import check_is_model, variable_names


def from_posterior(
    model: pm.Model,
    idata: xr.DataTree,
    label: str = "y",
    features: Sequence[str] | None = None,
    classes: Sequence[Any] | None = None,
) -> FittedPopulation:
    """State the population of one new case, from a fitted model's posterior predictive.

    The model has N rows, which are independent given its parameters. It may be generative, with
    features observed given the label, or a regression of the label on covariates.

    Parameters
    ----------
    model : pymc.Model
        The model that was sampled. The first axis of the label and of each feature counts rows.
    idata : xarray.DataTree
        The result of `pm.sample`.
    label : str
        The class of each row: an observed variable, or a `pm.Data` of codes 0, 1, ..., whose
        shares are then the priors.
    features : sequence of str, optional
        Observed variables, and `pm.Data` of covariates, whose rows are then the equally likely
        cases. By default, every other observed variable and the covariates of the label.
    classes : sequence, optional
        Names for the label's values, in order. By default, the model's coordinate for them.

    Returns
    -------
    FittedPopulation
        Its Bayes error is that of someone who knows the posterior but not the parameters. Its
        `assess` gives the Bayes error at each posterior draw, for `az.summary`.

    Examples
    --------
    >>> import arviz as az, bayessim as bs, numpy as np, pymc as pm
    >>> with pm.Model() as model:
    ...     dose = pm.Data("dose", [-2.0, -1.0, 1.0, 2.0])
    ...     y = pm.Bernoulli("y", logit_p=pm.Normal("slope") * dose, observed=[0, 0, 1, 1])
    >>> idata = az.from_dict({"posterior": {"slope": np.array([[0.5, 1.0, 1.5]])}})  # or pm.sample
    >>> population = bs.from_posterior(model, idata, label="y", features=["dose"])
    >>> round(bs.bayes_error(population).value, 4)
    0.2107
    """
    check_is_model(model)
    if features is None:
        label, _ = variable_names(model, label, [])
        features = default_features(model, label)
    label, names = variable_names(model, label, features)
    fit = SampledPosterior(model, idata, label, names, classes)
    return FittedPopulation(fit, None, np.random.default_rng(0))
