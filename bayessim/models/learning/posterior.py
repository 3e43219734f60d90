"""Class probabilities fitted to a model's own draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayessim.core import Population, Source
from bayessim.numerics.arrays import Floats, log

_DRAWS = 2**15


class LearnedPosterior:
    """Fitted at first use, with a fixed seed, to equally many draws from each source."""

    def __init__(self) -> None:
        self._fitted: Any = None

    def scores(self, rows: Floats, population: Population) -> Floats:
        """Log posteriors (n, K), up to a constant."""
        if self._fitted is None:
            self._fitted = _fit(population.sources)
        probabilities = np.zeros((len(rows), len(population.classes)))
        if len(rows):
            probabilities[:, self._fitted.classes_] = self._fitted.predict_proba(rows)
        return log(probabilities * (population.priors if population.stratified else 1))


def _fit(sources: Sequence[Source]) -> Any:
    from sklearn.ensemble import HistGradientBoostingClassifier

    rng = np.random.default_rng(0)
    drawn = [source.draw(_DRAWS // len(sources), rng) for source in sources]
    rows = np.concatenate([rows for rows, _ in drawn])
    labels = np.concatenate([labels for _, labels in drawn])
    return HistGradientBoostingClassifier(random_state=0).fit(rows, labels)
