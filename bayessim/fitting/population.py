"""A population fitted to rows of data."""

import hashlib
from functools import cached_property, partial

import numpy as np

from bayessim.core import Problem, Seed
from bayessim.core.checks import generator, whole_number
from bayessim.core.costs import Costs, NamedCosts
from bayessim.core.progress import notebook_progress
from bayessim.fitting.assessment import Assessment, DrawRisks, by_chain
from bayessim.fitting.check import check_fit
from bayessim.fitting.fit import Fit, PosteriorDraw
from bayessim.models.mutable_data import ForwardingPopulation
from bayessim.numerics.arrays import Floats, Ints

_MOST_CHECKED_DRAWS = 80


class FittedPopulation(ForwardingPopulation):
    """The population that stands for a fit. `assess` says how far it can be trusted."""

    def __init__(self, fit: Fit, priors: Floats | None, rng: np.random.Generator) -> None:
        """`priors`, if given, replace the class shares that were fitted."""
        self.fit = fit
        self.notes = (*fit.data.notes, *fit.data.giveaways(), *fit.notes)
        self._known_priors = priors
        self._as_fitted = fit.population(rng)
        self.current = self._as_fitted if priors is None else self._as_fitted.with_priors(priors)

    @cached_property
    def fingerprint(self) -> str:
        """Covers the rows too, on which the posterior and the check depend."""
        fit = self.fit
        names = repr((self.current.fingerprint, self._known_priors is None, fit.name, self.notes))
        table = fit.rows.tobytes() + fit.data.labels.tobytes()
        return hashlib.sha256(names.encode() + table + fit.fingerprint_bytes).hexdigest()[:32]

    @property
    def observed(self) -> tuple[Floats, Ints]:
        return self.fit.rows, self.fit.data.labels

    def assess(
        self,
        costs: NamedCosts | Costs | None = None,
        *,
        rng: Seed = None,
        chains: int | None = None,
        draws: int | None = None,
    ) -> Assessment:
        """The Bayes rule's risk at each posterior draw, and a check against held-out error.

        Parameters
        ----------
        costs : mapping or Costs, optional
            As for `Problem`; by default every mistake costs 1.
        rng : int or numpy.random.Generator, optional
            The seed.
        chains, draws : int, optional
            How many chains, and how many draws from each. After `from_data`, 4 and 250 by default.
            After `from_posterior`, all that were sampled, or at most the numbers given.

        Returns
        -------
        Assessment
            Its `posterior` holds `ecm`, `tpm` and `bayes_error` on (chain, draw), for
            `az.summary`. Its `check` has `passed`, and prints the verdict.

        Examples
        --------
        >>> import bayessim as bs
        >>> population = bs.from_data("experiments/data/pima.csv", "diabetes", features=["glu"])
        >>> population.assess(rng=1, draws=10).posterior["bayes_error"].shape
        (4, 10)
        """
        chains = None if chains is None else whole_number(chains, "chains")
        draws = None if draws is None else whole_number(draws, "draws")
        prices = Problem(self.current, costs).costs
        stream = generator(rng)
        chains, draws, posterior = self.fit.draws(chains, draws, stream)
        risks = DrawRisks(self.fit, prices, self._known_priors, stream)
        checked: list[PosteriorDraw] = []
        spacing = 1  # of the draws kept for the check, which stay evenly spread
        with notebook_progress("Assessing the posterior's draws") as show:
            for position, draw in enumerate(posterior):
                risks.add(draw)
                if position % spacing == 0:
                    checked.append(draw)
                if len(checked) == _MOST_CHECKED_DRAWS:
                    checked, spacing = checked[::2], 2 * spacing
                show((position + 1) / (chains * draws))
        check = partial(check_fit, self.fit, self._as_fitted, checked, stream.spawn(1)[0])
        return Assessment(by_chain(risks.results(), chains), check)
