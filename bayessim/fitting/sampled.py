"""A model of N rows that the user has fitted with `pm.sample`."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

from bayessim.core import InputError, Population
from bayessim.data.dataset import Dataset
from bayessim.fitting.case import Case
from bayessim.fitting.fit import Fit, LogJoint, PosteriorDraw
from bayessim.fitting.many_rows import read_case
from bayessim.fitting.model_data import present_value
from bayessim.fitting.predictive import predictive_population
from bayessim.numerics.arrays import Bools, Floats, log_sum, softmax

_DRAWS_IN_RULE = 16  # enough to average out a draw's own error
_DRAWS_PER_CHAIN_WITH_LATENTS = 50  # each draw must be read as a population


class SampledPosterior(Fit):
    name = "sampled"

    def __init__(
        self,
        model: pm.Model,
        idata: Any,
        label: str,
        features: Sequence[str],
        classes: Sequence[Any] | None,
    ) -> None:
        posterior = _group(idata, "posterior")
        if not {"chain", "draw"} <= set(posterior.dims):
            raise InputError("idata has no posterior draws; give the result of pm.sample.")
        data = _group(idata, "constant_data")
        self._case, self._samples = read_case(model, posterior, data, label, features, classes)
        self.rows, self.data = _fitted_rows(model, idata, self._case)

    def population(self, rng: np.random.Generator) -> Population:
        pooled = {each: np.concatenate(chains) for each, chains in self._samples.items()}
        return predictive_population(self._case, pooled)

    def draws(
        self, chains: int | None, count: int | None, rng: np.random.Generator
    ) -> tuple[int, int, Iterator[PosteriorDraw]]:
        """Every draw by default, and otherwise evenly spaced ones."""
        chains_held, draws_held = next(iter(self._samples.values())).shape[:2]
        if count is None:
            count = _DRAWS_PER_CHAIN_WITH_LATENTS if self._case.has_latents else draws_held
        chains, count = min(chains or chains_held, chains_held), min(count, draws_held)
        drawn = (
            self._case.at({each: values[chain, draw] for each, values in self._samples.items()})
            for draw in np.arange(count) * draws_held // count
            for chain in range(chains)
        )
        return chains, count, drawn

    def held_out(
        self, population: Population, draws: Sequence[PosteriorDraw], rng: np.random.Generator
    ) -> tuple[LogJoint, Bools]:
        """Leave-one-out by truncated importance sampling (Ionides, 2008), with no refitting."""
        labels = self.data.labels
        logs = np.array([draw.log_joint(self.rows) for draw in draws])  # (draws, n, K)
        log_likelihoods = logs[:, np.arange(len(labels)), labels]
        weights = np.minimum(softmax(-log_likelihoods.T), 1 / np.sqrt(len(draws))).T
        left_out = log_sum(logs + np.log(weights + np.finfo(float).tiny)[..., None], axis=0)

        few = draws[:: max(len(draws) // _DRAWS_IN_RULE, 1)]

        def rule(rows: Floats) -> Floats:
            return log_sum(np.array([draw.log_joint(rows) for draw in few]), axis=0)

        return rule, left_out.argmax(axis=1) != labels

    @property
    def fingerprint_bytes(self) -> bytes:
        return b"".join(values.tobytes() for values in self._samples.values())


def _group(idata: Any, name: str) -> xr.Dataset:
    """A group of the result of `pm.sample`; empty if there is none."""
    if isinstance(idata, xr.DataTree) and name in idata.children:
        return idata[name].to_dataset()
    return xr.Dataset()


def _fitted_rows(model: pm.Model, idata: Any, case: Case) -> tuple[Floats, Dataset]:
    """The rows that were sampled on, which `pm.set_data` may since have replaced in the model."""
    saved = {**_group(idata, "constant_data"), **_group(idata, "observed_data")}
    blocks = []
    for name in (*case.layout.features, case.label.name):
        values = saved[name].to_numpy() if name in saved else present_value(model, name)
        blocks.append(values.reshape(len(values), -1))
    if len(set(map(len, blocks))) > 1:
        raise InputError("The label and the features have different numbers of rows in idata.")
    *feature_blocks, labels = blocks
    rows = np.hstack(feature_blocks).astype(float)
    codes = np.searchsorted(case.label_values, labels.ravel())
    frame = pd.DataFrame(rows, columns=list(case.layout.columns))
    frame[case.label.name] = pd.Categorical.from_codes(codes, list(case.layout.classes))
    return rows, Dataset.from_frame(frame, case.label.name, {})
