"""What some replications of one classifier at one size yield, and its form as a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from bayessim.core import Problem
from bayessim.evaluation.measured import Measured
from bayessim.numerics.arrays import Floats, Ints
from bayessim.replication.training import risk_names


@dataclass(frozen=True, eq=False)
class Replications:
    """Every array has the m replications on its first axis, with NaN where one failed."""

    seeds: Ints  # of the training sets
    failures: NDArray[np.str_]  # the cause; empty where the fit succeeded
    quantities: dict[str, Measured]
    confusion: Floats | None = None  # (m, K, A) P(action | class); None for a very large table
    predicted_risks: Floats | None = None  # (m, events, cases), if instability was asked for

    @classmethod
    def failed(cls, problem: Problem, seeds: Ints, causes: Sequence[str]) -> Self:
        risks = {name: Measured.missing(len(seeds)) for name in risk_names(problem)}
        return cls(seeds, np.array(causes), risks)

    @classmethod
    def gathered(cls, count: int, parts: Sequence[tuple[Ints, Self]]) -> Self:
        """From parts that each hold the replications at some positions, and together all."""
        if len(parts) == 1:
            return parts[0][1]
        order = np.argsort(np.concatenate([positions for positions, _ in parts]))
        names = dict.fromkeys(name for _, part in parts for name in part.quantities)
        quantities = {}
        for name in names:
            having = [(at, part.quantities[name]) for at, part in parts if name in part.quantities]
            quantities[name] = Measured.gathered(count, having)
        return cls(
            seeds=np.concatenate([part.seeds for _, part in parts])[order],
            failures=np.concatenate([part.failures for _, part in parts])[order],
            quantities=quantities,
            confusion=_gathered(count, [(at, part.confusion) for at, part in parts]),
            predicted_risks=_gathered(count, [(at, part.predicted_risks) for at, part in parts]),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """The parts, one after another."""
        ends = np.cumsum([len(part) for part in parts])
        positions = np.split(np.arange(ends[-1]), ends[:-1])
        return cls.gathered(int(ends[-1]), list(zip(positions, parts, strict=True)))

    def __len__(self) -> int:
        return len(self.seeds)

    @property
    def scoring_errors(self) -> Floats:
        """The error with which each fit's regret is known."""
        regret = self.quantities["regret"]
        return np.where(np.isnan(regret.values), np.nan, regret.errors)

    def mean_confusion(self) -> Floats | None:
        """P(action | true class), (K, A), over the fits that succeeded."""
        if self.confusion is None:
            return None
        return self.confusion[self.failures == ""].mean(axis=0, dtype=float)

    def to_dataset(self) -> xr.Dataset:
        """Plain arrays, for the store."""
        each = list(self.quantities.values())
        terms = [measured.error_terms for measured in each if measured.error_terms is not None]
        variables: dict[str, Any] = {
            "seed": ("draw", self.seeds),
            "failure": ("draw", self.failures),
            "name": ("quantity", list(self.quantities)),
            "method": ("quantity", [measured.method for measured in each]),
            "turns": ("quantity", [measured.turns for measured in each]),
            "average": ("quantity", [measured.average for measured in each]),
            "has_terms": ("quantity", [measured.error_terms is not None for measured in each]),
            "value": (("quantity", "draw"), [measured.values for measured in each]),
            "error_bound": (("quantity", "draw"), [measured.error_bound for measured in each]),
        }
        if terms:
            variables["error_terms"] = (("quantity_with_terms", "draw", "term"), terms)
        if self.confusion is not None:
            variables["confusion"] = (("draw", "true", "action"), self.confusion)
        if self.predicted_risks is not None:
            variables["predicted_risks"] = (("draw", "event", "case"), self.predicted_risks)
        return xr.Dataset({name: (dims, np.asarray(v)) for name, (dims, v) in variables.items()})

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        arrays = {name: variable.values for name, variable in dataset.variables.items()}
        terms = iter(arrays.get("error_terms", ()))
        quantities = {
            str(name): Measured(
                values=arrays["value"][q],
                method=str(arrays["method"][q]),
                error_bound=arrays["error_bound"][q],
                error_terms=next(terms) if arrays["has_terms"][q] else None,
                turns=int(arrays["turns"][q]),
                average=arrays["average"].tolist()[q],
            )
            for q, name in enumerate(arrays["name"])
        }
        return cls(
            seeds=arrays["seed"],
            failures=arrays["failure"],
            quantities=quantities,
            confusion=arrays.get("confusion"),
            predicted_risks=arrays.get("predicted_risks"),
        )


def _gathered(count: int, parts: Sequence[tuple[Ints, Floats | None]]) -> Floats | None:
    present = [(positions, array) for positions, array in parts if array is not None]
    if not present:
        return None
    first = present[0][1]
    whole = np.full((count, *first.shape[1:]), np.nan, dtype=first.dtype)
    for positions, array in present:
        whole[positions] = array
    return whole
