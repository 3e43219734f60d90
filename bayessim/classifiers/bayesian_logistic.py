"""Logistic regression with its coefficients integrated out by PyMC and nutpie."""

import warnings
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.linalg import helmert

from bayessim.classifiers.base import Classifier
from bayessim.classifiers.fits import FitFailed, Fits, Scorer, fit_each
from bayessim.classifiers.logistic import Logistic
from bayessim.classifiers.samples import Samples
from bayessim.core.checks import positive_number, whole_number
from bayessim.core.limits import check_limit
from bayessim.numerics.arrays import Floats, Ints, log

_INTERCEPT_SCALE = 5.0
_LEAST_CAPACITY = 32
_VALUES_PER_CHUNK = 2**17


class BayesianLogistic(Classifier):
    """τ_k(x) is the posterior mean of softmax(a + B z)_k, where z is x standardised.

    For any two classes, each slope of the log odds has the prior N(0, `prior_scale`²) and the
    intercept N(0, 5²). `divergences_` counts NUTS's divergent draws and `r_hat_` is the largest
    R-hat. The model compiles once a process; past 32 coefficients, once more for each doubling.
    """

    def __init__(
        self,
        prior_scale: float = 2.5,
        draws: int = 500,
        tune: int = 300,
        chains: int = 2,
        random_state: int | None = None,
    ) -> None:
        self.prior_scale, self.random_state = prior_scale, random_state
        self.draws, self.tune, self.chains = draws, tune, chains

    def check_parameters(self) -> None:
        positive_number(self.prior_scale, "prior_scale", ("prior_scale",))
        for name, least in {"draws": 4, "tune": 20, "chains": 2}.items():
            whole_number(getattr(self, name), name, least, (name,))
        check_limit("posterior draws", self.chains * (self.draws + self.tune), ("draws",))

    def in_the_limit(self) -> Classifier:
        return Logistic()

    def fit_many(self, samples: Samples) -> Fits:
        fit_one = partial(self._sample, len(samples.classes))
        return fit_each(samples, fit_one, ("divergences", "r_hat"))

    def _sample(
        self, classes: int, rows: Floats, labels: Ints, seed: int
    ) -> tuple[Scorer, dict[str, float]]:
        import nutpie
        from arviz_stats.base import array_stats

        origin, scale = (v[0] for v in Samples.one(rows, labels, ()).standardisation())
        predictive = partial(_Predictive, origin, scale * self.prior_scale)
        design, chosen = predictive(np.empty(0)).design(rows), np.eye(classes)[labels]
        settings = {name: int(getattr(self, name)) for name in ("draws", "tune", "chains")}
        contrasts, size = _contrasts(classes), design.shape[1] * (classes - 1)
        with warnings.catch_warnings(action="ignore"):
            model = _compiled(max(2 ** (size - 1).bit_length(), _LEAST_CAPACITY))
            model = model.with_data(design=design, chosen=chosen, contrasts=contrasts)
            try:
                trace = nutpie.sample(
                    model, **settings, seed=seed, cores=1, progress_bar=False, save_warmup=False
                )
            except RuntimeError as error:
                raise FitFailed(f"The sampler stopped: {error}") from None
            draws = trace.posterior["weights"].values[..., :size]
            r_hat = array_stats.rhat(draws, chain_axis=0, draw_axis=1).max()
        weights = draws.reshape(-1, design.shape[1], classes - 1) @ contrasts
        divergences = trace.sample_stats["diverging"].values.sum()
        scorer = predictive(np.ascontiguousarray(weights.transpose(2, 0, 1)))
        return scorer, {"divergences": divergences, "r_hat": r_hat}


@dataclass(frozen=True, eq=False)
class _Predictive:
    origin: Floats
    scale: Floats
    weights: Floats  # (K, draws, d + 1)

    def design(self, rows: Floats) -> Floats:
        """Columns scaled by their prior, so that every weight is a standard normal."""
        intercept = np.full((len(rows), 1), _INTERCEPT_SCALE)
        return np.hstack([intercept, (rows - self.origin) * self.scale])

    def __call__(self, rows: Floats) -> Floats:
        design, posterior = self.design(rows), np.empty((len(rows), len(self.weights)))
        step = max(_VALUES_PER_CHUNK // self.weights[..., 0].size, 1)
        for start in range(0, len(rows), step):
            logits = self.weights @ design[start : start + step].T
            chances = np.exp(logits - logits.max(axis=0))
            posterior[start : start + step] = (chances / chances.sum(axis=0)).mean(axis=1).T
        return log(posterior)


def _contrasts(classes: int) -> Floats:
    """(K - 1, K). Treats the classes alike, and gives each difference of two a variance of 1."""
    return np.ascontiguousarray(helmert(classes) / np.sqrt(2))


@cache
def _compiled(capacity: int) -> Any:
    """nutpie fixes the number of weights when it compiles, so a smaller model leaves some idle."""
    import nutpie
    import pymc as pm
    import pytensor.tensor as pt

    with pm.Model(model=None) as model:
        design, chosen = pm.Data("design", np.zeros((2, 2))), pm.Data("chosen", np.zeros((2, 2)))
        contrasts = pm.Data("contrasts", _contrasts(2))
        width, free = design.shape[1], contrasts.shape[0]
        weights = pm.Normal("weights", shape=capacity)[: width * free].reshape((width, free))
        logits = design @ (weights @ contrasts)
        pm.Potential("likelihood", (chosen * pt.special.log_softmax(logits, axis=1)).sum())
    return nutpie.compile_pymc_model(model, freeze_model=False)
