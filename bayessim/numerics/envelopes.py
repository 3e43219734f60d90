"""Cholesky factors of many sparse matrices with one pattern, in envelope (skyline) storage.

Row i is stored from its first non-zero column to the diagonal, and factorising fills nothing
outside that. Banded, block-diagonal and arrowhead matrices then cost time in proportion to their
size. The matrices lie along the last axis, so the innermost loops run over them and vectorise.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayessim.numerics.arrays import Floats, Ints
from bayessim.numerics.jit import simd_kernel


@dataclass(frozen=True, eq=False)
class Envelope:
    """The pattern of a lower triangle. Its matrices are arrays (entries, n)."""

    first: Ints  # the first stored column of each row

    @cached_property
    def offsets(self) -> Ints:
        """Entry (i, j) is stored at offsets[i] + j."""
        rows = np.arange(len(self.first))
        return np.cumsum(rows - self.first + 1) - 1 - rows

    @cached_property
    def diagonal(self) -> Ints:
        return self.offsets + np.arange(len(self.first))

    @property
    def entries(self) -> int:
        return int(self.diagonal[-1]) + 1

    @cached_property
    def products(self) -> int:
        """The multiplications in one factorisation."""
        return sum(
            int((np.arange(first, i + 1) - np.maximum(self.first[first : i + 1], first)).sum())
            for i, first in enumerate(self.first.tolist())
        )

    def factorise(self, matrices: Floats, least_pivot: float = 0.0) -> Floats:
        """L with L Lᵀ = H, in place. Pivots lose their sign and are raised to the least."""
        _factorise(self.first, self.offsets, matrices, least_pivot)
        return matrices

    def solve(self, factors: Floats, right: Floats) -> Floats:
        """L⁻¹ right, for `right` (rows, n)."""
        solved = right.copy()
        _forward(self.first, self.offsets, factors, solved)
        return solved

    def solve_transposed(self, factors: Floats, right: Floats) -> Floats:
        """L⁻ᵀ right, for `right` (rows, m, n): m vectors for each matrix."""
        solved = right.copy()
        _backward(self.first, self.offsets, factors, solved)
        return solved

    def times_transposed(self, factors: Floats, right: Floats) -> Floats:
        """Lᵀ right, for `right` (rows, m, n)."""
        product = np.zeros(right.shape)
        _multiply(self.first, self.offsets, factors, np.ascontiguousarray(right), product)
        return product


@simd_kernel
def _factorise(first: Ints, offsets: Ints, entries: Floats, least_pivot: float) -> None:
    count = entries.shape[1]
    total = np.empty(count)
    for i in range(len(first)):
        for j in range(first[i], i + 1):
            target, pivot = entries[offsets[i] + j], entries[offsets[j] + j]
            for case in range(count):
                total[case] = target[case]
            for k in range(max(first[i], first[j]), j):
                left, right = entries[offsets[i] + k], entries[offsets[j] + k]
                for case in range(count):
                    total[case] -= left[case] * right[case]
            if j < i:
                for case in range(count):
                    target[case] = total[case] / pivot[case]
            else:
                for case in range(count):
                    target[case] = np.sqrt(max(abs(total[case]), least_pivot))


@simd_kernel
def _forward(first: Ints, offsets: Ints, factors: Floats, vectors: Floats) -> None:
    for i in range(len(first)):
        target, pivot = vectors[i], factors[offsets[i] + i]
        for j in range(first[i], i):
            entry, known = factors[offsets[i] + j], vectors[j]
            for case in range(len(target)):
                target[case] -= entry[case] * known[case]
        for case in range(len(target)):
            target[case] /= pivot[case]


@simd_kernel
def _backward(first: Ints, offsets: Ints, factors: Floats, vectors: Floats) -> None:
    for vector in range(vectors.shape[1]):
        for i in range(len(first) - 1, -1, -1):
            known, pivot = vectors[i, vector], factors[offsets[i] + i]
            for case in range(len(known)):
                known[case] /= pivot[case]
            for j in range(first[i], i):
                entry, target = factors[offsets[i] + j], vectors[j, vector]
                for case in range(len(known)):
                    target[case] -= entry[case] * known[case]


@simd_kernel
def _multiply(first: Ints, offsets: Ints, factors: Floats, vectors: Floats, out: Floats) -> None:
    for vector in range(vectors.shape[1]):
        for i in range(len(first)):
            known = vectors[i, vector]
            for j in range(first[i], i + 1):
                entry, target = factors[offsets[i] + j], out[j, vector]
                for case in range(len(known)):
                    target[case] += entry[case] * known[case]


@simd_kernel
def add_products(
    places: Ints, left: Ints, right: Ints, weighted: Floats, plain: Floats, matrices: Floats
) -> None:
    """matrices[places[p]] += weighted[left[p]] × plain[right[p]], for each p."""
    for p in range(len(places)):
        target, first, second = matrices[places[p]], weighted[left[p]], plain[right[p]]
        for case in range(len(target)):
            target[case] += first[case] * second[case]
