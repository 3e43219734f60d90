"""Logistic regression with its coefficients integrated out, by nutpie's NUTS on a PyMC model."""

import warnings
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.linalg import helmert

from bayessim.classifiers.builtin.base import Classifier
from bayessim.classifiers.builtin.logistic import Logistic
from bayessim.classifiers.capabilities import Capabilities
from bayessim.classifiers.fits import FitFailed, Fits
from bayessim.classifiers.one_by_one import SingleFit, fit_one_by_one
from bayessim.classifiers.samples import Samples
from bayessim.core.checks import positive_number, whole_number
from bayessim.core.limits import check_limit
from bayessim.numerics.arrays import Floats, Ints, log
from bayessim.numerics.exponentials import quick_exp

_INTERCEPT_SCALE = 5.0
_LEAST_CAPACITY = 32
_VALUES_PER_CHUNK = 2**17


class BayesianLogistic(Classifier):
    """Bayesian logistic regression.

    τ_k(x) is the posterior mean of softmax(a + B z)_k, where z is x standardised.
    For any two classes, each slope of the log odds has the prior N(0, `prior_scale`²) and the
    intercept N(0, 5²). `divergences_` counts NUTS's divergent draws and `r_hat_` is the largest
    R-hat. The model compiles once a process; past 32 coefficients, once more for each doubling.

    Parameters
    ----------
    prior_scale : float, default 2.5
        The prior standard deviation of a slope.
    draws : int, default 500
        Posterior draws kept from each chain.
    tune : int, default 300
        Draws that each chain spends on tuning.
    chains : int, default 2
        The number of chains.
    random_state : int, optional
        Seeds the sampler. In a study the default comes from the replication's seed.

    Examples
    --------
    >>> model = BayesianLogistic(random_state=1).fit([[-2], [-1], [1], [2]], list("AABB"))
    >>> model.predict([[-1.5], [1.5]]).tolist()
    ['A', 'B']
    """

    def __init__(
        self,
        prior_scale: float = 2.5,
        draws: int = 500,
        tune: int = 300,
        chains: int = 2,
        random_state: int | None = None,
    ) -> None:
        self.prior_scale = prior_scale
        self.draws = draws
        self.tune = tune
        self.chains = chains
        self.random_state = random_state

    def check_parameters(self) -> None:
        positive_number(self.prior_scale, "prior_scale", ("prior_scale",))
        for name, least in {"draws": 4, "tune": 20, "chains": 2}.items():
            whole_number(getattr(self, name), name, least, (name,))
        check_limit("posterior draws", self.chains * (self.draws + self.tune), ("draws",))

    def capabilities(self) -> Capabilities:
        return Capabilities(limit=Logistic(), batched=False, slow=True, covariances="shared")

    def fit_many(self, samples: Samples) -> Fits:
        fit_one = partial(self._fit_one, len(samples.classes))
        fits, _ = fit_one_by_one(samples, fit_one, ("divergences", "r_hat"))
        return fits

    def _fit_one(self, classes: int, rows: Floats, labels: Ints, seed: int) -> SingleFit:
        from arviz_stats.base import array_stats

        means, scales = Samples.one(rows, labels, ()).standardisation()
        origin, scale = means[0], scales[0] * self.prior_scale
        design = _design(rows, origin, scale)
        contrasts = _contrasts(classes)
        size = design.shape[1] * (classes - 1)
        next_power_of_two = 2 ** (size - 1).bit_length()
        outcomes = np.eye(classes)[labels]
        with warnings.catch_warnings(action="ignore"):
            model = _compiled(max(next_power_of_two, _LEAST_CAPACITY))
            model = model.with_data(design=design, outcomes=outcomes, contrasts=contrasts)
            trace = self._sample(model, seed)
            draws = trace.posterior["weights"].values[..., :size]
            r_hat = array_stats.rhat(draws, chain_axis=0, draw_axis=1).max()

        weights = draws.reshape(-1, design.shape[1], classes - 1) @ contrasts
        predictive = _Predictive(origin, scale, np.ascontiguousarray(weights.transpose(2, 0, 1)))
        divergences = trace.sample_stats["diverging"].values.sum()
        return SingleFit(predictive, diagnostics={"divergences": divergences, "r_hat": r_hat})

    def _sample(self, model: Any, seed: int) -> Any:
        import nutpie

        try:
            return nutpie.sample(
                model,
                draws=int(self.draws),
                tune=int(self.tune),
                chains=int(self.chains),
                seed=seed,
                cores=1,
                progress_bar=False,
                save_warmup=False,
            )
        except RuntimeError as error:
            raise FitFailed(f"The sampler stopped: {error}") from None


def _design(rows: Floats, origin: Floats, scale: Floats) -> Floats:
    """Columns scaled by their prior, so that every weight is a standard normal."""
    intercept = np.full((len(rows), 1), _INTERCEPT_SCALE)
    return np.hstack([intercept, (rows - origin) * scale])


@dataclass(frozen=True, eq=False)
class _Predictive:
    """Called on rows (P, d), it gives the log of the mean posterior (P, K) over the draws."""

    origin: Floats
    scale: Floats
    weights: Floats  # (K, draws, d + 1)

    def __call__(self, rows: Floats) -> Floats:
        design = _design(rows, self.origin, self.scale)
        posterior = np.empty((len(rows), len(self.weights)))
        step = max(_VALUES_PER_CHUNK // self.weights[..., 0].size, 1)
        for start in range(0, len(rows), step):
            logits = self.weights @ design[start : start + step].T
            chances = quick_exp(logits - logits.max(axis=0))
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
        design = pm.Data("design", np.zeros((2, 2)))
        outcomes = pm.Data("outcomes", np.zeros((2, 2)))
        contrasts = pm.Data("contrasts", _contrasts(2))
        width, free = design.shape[1], contrasts.shape[0]
        weights = pm.Normal("weights", shape=capacity)[: width * free].reshape((width, free))
        logits = design @ (weights @ contrasts)
        pm.Potential("likelihood", (outcomes * pt.special.log_softmax(logits, axis=1)).sum())
    return nutpie.compile_pymc_model(model, freeze_model=False)
