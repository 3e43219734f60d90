"""The forms in which learners see a table, each made from one fold's training rows.

Kernels, mixtures and neighbours drown in irrelevant columns. So a kernel is fitted, the columns
are rescaled by how much the fit changes along them, and that is repeated: the average gradient
outer product of recursive feature machines.
"""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy import sparse

from bayessim.headroom.learning import pairs
from bayessim.headroom.learning.encoding import Encoding, Kind
from bayessim.headroom.learning.forest import extra_trees
from bayessim.headroom.learning.kernels import KernelRidge
from bayessim.headroom.learning.levels import MOST_DIRECTIONS, behave_as_codes, target_encoded
from bayessim.numerics.arrays import Floats, Ints

LEADING_COLUMNS = 100
_FEW_COLUMNS = 8
RANKING_ROWS = 4096  # training rows that choose the columns
_ROUNDS, _CENTRES = 3, 200
# The least weight, relative to the largest, that keeps a column or direction in a view.
_STRONG, _STRONG_DIRECTION, _NOTICEABLE = 0.25, 0.2, 0.15
_PAIR_IMPORTANCE = 0.7  # of a column in a pair, which trees would overlook


class Views:
    """Each view has a row for every row of `encoding`: the training rows, then the new ones.

    `labels` and `case` are those of the training rows.
    """

    def __init__(self, encoding: Encoding, labels: Ints, case: Ints) -> None:
        self._labels = labels[:RANKING_ROWS]
        plain = ~encoding.coded
        self._points = encoding.points
        self._codes: list[Ints] = []
        values = [self._points]
        scores = [encoding.normal_scores[:, plain]]
        sources = [encoding.sources[plain]]
        for column in np.flatnonzero(encoding.coded):
            codes = encoding.values[:, column].astype(np.intp)
            is_levels = encoding.kinds[column] == Kind.LEVELS
            if is_levels or behave_as_codes(codes[: len(labels)], labels):
                shares = target_encoded(codes, labels, case)
                values.append(shares)
                scores.append(shares)
                sources.append(np.full(shares.shape[1], encoding.sources[column]))
                self._codes.append(codes)
        self._sources = np.concatenate(sources)
        self._normal_scores = np.hstack(scores)
        self.all = np.hstack(values)

        self._importance = self._forest_importance(self.all)
        searched = np.sort(_largest(self._importance, pairs.MOST_COLUMNS))
        self._products, parents, self._pairs_left_out = pairs.interactions(
            self._normal_scores[:, searched], self._labels
        )
        paired = searched[parents]
        self._importance[paired] = np.maximum(self._importance[paired], _PAIR_IMPORTANCE)

    @cached_property
    def with_products(self) -> Floats:
        return np.hstack([self.all, self._products])

    @cached_property
    def with_every_level(self) -> Floats | sparse.csr_array:
        """With an indicator for each level of a many-level column, in place of its class shares."""
        if not self._codes:
            return self.all
        indicators = [
            sparse.eye_array(codes.max() + 1, format="csr")[codes] for codes in self._codes
        ]
        return sparse.hstack([sparse.csr_array(self._points), *indicators], format="csr")

    @cached_property
    def leading(self) -> Floats:
        """The columns that a small forest finds most important."""
        return self.all[:, self._leading_columns]

    @cached_property
    def leading_with_products(self) -> Floats:
        return np.hstack([self.leading, self._products])

    @cached_property
    def ranked(self) -> Floats:
        """The normal scores of the leading columns."""
        return self._normal_scores[:, self._leading_columns]

    @cached_property
    def weighted(self) -> Floats:
        """Every column, scaled by how much a kernel fit changes along it."""
        return self.all * self._weights

    @cached_property
    def strong(self) -> Floats:
        """The columns of large weight, unscaled."""
        return self.all[:, self._heaviest(LEADING_COLUMNS, _STRONG)]

    @cached_property
    def few(self) -> Floats:
        """The heaviest columns, few enough to multiply each by every other."""
        return self.all[:, self._heaviest(_FEW_COLUMNS, _NOTICEABLE)]

    @cached_property
    def rotated(self) -> Floats:
        """The leading columns, rotated and scaled to the directions in which the class changes."""
        return self.leading @ self._axes

    @cached_property
    def strong_rotated(self) -> Floats:
        return self.rotated[:, np.linalg.norm(self._axes, axis=0) > _STRONG_DIRECTION]

    def relevant_features(self, most: int) -> Ints:
        """The positions in the table of the features that seem to matter most, in order."""
        by_relevance = self._sources[np.argsort(-self._importance - self._weights, kind="stable")]
        first = np.unique(by_relevance, return_index=True)[1]
        return by_relevance[np.sort(first)[:most]]

    def notes(self) -> Iterator[str]:
        """What the views leave out, for speed."""
        width, classes = self.all.shape[1], self._labels.max() + 1
        if width > LEADING_COLUMNS:
            yield (
                "Logistic regression, naive Bayes, a kernel, neighbours and extra trees saw every "
                f"encoded column; most other learners saw the {LEADING_COLUMNS} ranked first."
            )
        if self._codes and classes - 1 > MOST_DIRECTIONS:
            yield (
                "Logistic regression saw each level of a column with many. The other learners saw "
                f"the {MOST_DIRECTIONS} directions in which the levels' class shares differ most."
            )
        if width > pairs.MOST_COLUMNS:
            yield f"Pairs were sought among the leading {pairs.MOST_COLUMNS:,} columns."
        if width > 1 and classes > pairs.MOST_CLASSES:
            yield f"Pairs of columns were tested on the {pairs.MOST_CLASSES} commonest classes."
        if self._pairs_left_out:
            yield (
                "Of the products of two encoded columns that bear on the class, the "
                f"{pairs.MOST_PRODUCTS} strongest became features."
            )

    def _heaviest(self, most: int, least_weight: float) -> Ints:
        columns = _largest(self._weights, most)
        return columns[self._weights[columns] > least_weight]

    def _forest_importance(self, columns: Floats) -> Floats:
        rows = columns[: len(self._labels)]
        leaf = max(len(rows) // 40, 8)
        tries = min(rows.shape[1], 50)
        return _relative(extra_trees(rows, self._labels, rows, trees=20, tries=tries, leaf=leaf)[1])

    @cached_property
    def _leading_columns(self) -> Ints:
        return _largest(self._importance, LEADING_COLUMNS)

    @cached_property
    def _weights(self) -> Floats:
        weights = self._importance
        for _ in range(_ROUNDS):
            rows = self.all[: len(self._labels)] * weights
            slopes = KernelRidge(rows, self._labels, sharpness=3, centres=_CENTRES).slopes(rows)
            weights = _relative(weights**2 * sum((slope**2).sum(axis=0) for slope in slopes))
        return weights

    @cached_property
    def _axes(self) -> Floats:
        axes = np.diag(self._importance[self._leading_columns])
        for _ in range(_ROUNDS):
            rows = self.leading[: len(self._labels)] @ axes
            slopes = KernelRidge(rows, self._labels, sharpness=1, centres=_CENTRES).slopes(rows)
            outer_product = axes @ sum(slope.T @ slope for slope in slopes) @ axes.T
            strengths, directions = np.linalg.eigh(outer_product)
            axes = directions * _relative(strengths)
        return axes


def _largest(values: Floats, most: int) -> Ints:
    return np.argsort(-values, kind="stable")[:most]


def _relative(squares: Floats) -> Floats:
    """Their roots, as shares of the largest."""
    positive = np.maximum(squares, 1e-30)
    return np.sqrt(positive / positive.max())
