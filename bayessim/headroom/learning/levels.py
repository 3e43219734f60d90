"""Columns with many levels, as numbers: cross-fitted target encoding.

Each level is replaced by the log of its class shares, shrunk towards the table's by empirical
Bayes. A training row is encoded from other cases' rows, so its own label never reaches it.
"""

import numpy as np

from bayessim.numerics.arrays import Floats, Ints

_INNER_FOLDS = 20
MOST_DIRECTIONS = 8
_SIGNIFICANT = 4  # standard errors


def target_encoded(codes: Ints, labels: Ints, case: Ints) -> Floats:
    """Standardised columns (n + m, at most K - 1), for the n training rows and the m after them."""
    known, new = codes[: len(labels)], codes[len(labels) :]
    counts = _class_counts(known, labels, codes.max() + 1)
    prior = _prior_rows(counts) * counts.sum(axis=0) / len(labels)
    every_level = _log_shares(counts + prior)
    encoded = np.empty((len(codes), counts.shape[1]))
    encoded[len(labels) :] = every_level[new]
    inner_fold = np.unique(case, return_inverse=True)[1] % _INNER_FOLDS
    for fold in range(_INNER_FOLDS):
        rows = np.flatnonzero(inner_fold == fold)
        others = counts.copy()
        np.subtract.at(others, (known[rows], labels[rows]), 1)
        encoded[rows] = _log_shares(others[known[rows]] + prior)
    encoded -= encoded.mean(axis=0)
    strongest_first = np.linalg.eigh(encoded.T @ encoded)[1][:, ::-1]
    encoded = encoded @ strongest_first[:, : min(counts.shape[1] - 1, MOST_DIRECTIONS)]
    return encoded / (encoded[:, 0].std() + 1e-9)


def behave_as_codes(ranks: Ints, labels: Ints) -> bool:
    """Whether neighbouring numbers have unrelated class shares, by a chi-squared test on pairs."""
    counts = _class_counts(ranks, labels, ranks.max() + 1)
    counts = counts[counts.any(axis=1)]
    pairs = counts[: len(counts) // 2 * 2].reshape(-1, 2, counts.shape[1])
    by_class, by_number = pairs.sum(axis=1, keepdims=True), pairs.sum(axis=2, keepdims=True)
    totals = pairs.sum(axis=(1, 2), keepdims=True)
    expected = np.maximum(by_class * by_number / totals, 1e-9)
    # The factor makes the statistic's mean exact in small cells.
    statistic = ((pairs - expected) ** 2 / expected * (totals - 1) / totals).sum()
    freedom = np.count_nonzero(by_class) - len(pairs)
    return bool(statistic > freedom + _SIGNIFICANT * np.sqrt(2 * freedom))


def _class_counts(codes: Ints, labels: Ints, levels: int) -> Floats:
    counts = np.zeros((levels, labels.max() + 1))
    np.add.at(counts, (codes, labels), 1)
    return counts


def _prior_rows(counts: Floats) -> float:
    """The weight of a Dirichlet prior, from how often two rows of one level share a class."""
    sizes = counts.sum(axis=1)
    by_chance = ((counts.sum(axis=0) / sizes.sum()) ** 2).sum()
    repeated = sizes > 1
    agreeing_rows = (counts * (counts - 1)).sum(axis=1)[repeated] / (sizes[repeated] - 1)
    agreement = agreeing_rows.sum() / max(sizes[repeated].sum(), 1)
    correlation = np.clip((agreement - by_chance) / (1 - by_chance), 0.01, 0.7)
    return float(1 / correlation - 1)


def _log_shares(counts: Floats) -> Floats:
    logs = np.log(counts)
    return logs - logs.mean(axis=1, keepdims=True)
