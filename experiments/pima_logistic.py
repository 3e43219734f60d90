"""A Bayesian logistic regression for diabetes, fitted with `pm.sample` in the usual way."""

from pathlib import Path

import pandas as pd
import pymc as pm

import bayessim as bs


def build(file: str = "data/pima.csv") -> bs.Population:
    """`file` is the table, from this script's folder."""
    table = pd.read_csv(Path(__file__).parent / file)
    has_diabetes = table.pop("diabetes") == "Yes"
    with pm.Model(coords={"class": ["No", "Yes"], "predictor": table.columns}) as model:
        x = pm.Data("x", table.to_numpy(float), dims=("woman", "predictor"))
        standardised = (x - x.mean(axis=0)) / x.std(axis=0)
        intercept = pm.Normal("intercept", 0, 2)
        slopes = pm.Normal("slopes", 0, 1, dims="predictor")
        log_odds = intercept + standardised @ slopes
        pm.Bernoulli("diabetes", logit_p=log_odds, observed=has_diabetes, dims="woman")
        idata = pm.sample(500, tune=500, chains=4, cores=1, random_seed=1, quiet=True)
    return bs.from_posterior(model, idata, label="diabetes", features=["x"])
