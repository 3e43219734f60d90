"""The one result type of every analysis."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayessim.core import Estimate, Population, Rule
from bayessim.core import estimate as estimates
from bayessim.core.confidence import critical_value

_SUFFIXES = ("", "_error", "_lower", "_upper", "_method", "_bound")
_FREEDOM = 15  # a simulation has at least 16 replicates
_LARGE_COST = 10
_ROWS_SHOWN = 12


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    """A summary sentence, some single numbers and a table, held in one `xarray.Dataset`.

    Each is an attribute: a single number is an `Estimate` and a column is an array. Beside a
    column `x` are `x_error`, `x_method` and its 95% interval, `x_lower` and `x_upper`. Under a
    learned oracle there is also `x_bound`: "at most", "at least" or empty.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> found = bs.analysis.reject(population, [0.1, 0.5])
    >>> found.tpm.round(4), found.oracle_tpm.method
    (array([0.0179, 0.1587]), 'analytic')
    """

    data: xr.Dataset
    rule: Rule | None = None
    population: Population | None = None

    @classmethod
    def of(
        cls,
        summary: str,
        facts: Mapping[str, Any],
        rows: Sequence[Mapping[str, Any]] = (),
        rule: Rule | None = None,
        population: Population | None = None,
    ) -> Self:
        """From single values by name, and the rows of a table."""
        entries = [entry for record in (facts, *rows) for entry in record.values()]
        found = [entry for entry in entries if isinstance(entry, Estimate)]
        methods = {estimate.method for estimate in found if not np.isnan(estimate.value)}
        with_bounds = "learned" in methods
        variables = {"summary": f"{summary} {_provenance(methods)}"}
        variables |= _flattened(facts, with_bounds)
        table = pd.DataFrame([_flattened(row, with_bounds) for row in rows])
        columns = {name: ("row", np.array(table[name].tolist())) for name in table}
        return cls(xr.Dataset({**variables, **columns}), rule, population)

    def __getattr__(self, name: str) -> Any:
        if name == "data" or name not in self.data:
            raise AttributeError(f"This finding has no {name!r}.")
        if self.data[name].ndim:
            return self.data[name].values
        if f"{name}_method" not in self.data:
            return self.data[name].item()

        def part(suffix: str) -> Any:
            return self.data[name + suffix].item() if name + suffix in self.data else ""

        interval = (part("_lower"), part("_upper"))
        return Estimate(part(""), part("_error"), interval, part("_method"), bound=part("_bound"))

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *map(str, self.data)]

    def to_frame(self) -> pd.DataFrame:
        """The table, with every error, interval and method."""
        return pd.DataFrame({name: c.values for name, c in self.data.items() if c.ndim})

    def readable(self) -> pd.DataFrame:
        """The table as text, each number beside its error."""
        frame = self.to_frame()
        measured = [name for name in frame if f"{name}_method" in frame]
        parts = [name + suffix for name in measured for suffix in _SUFFIXES]
        shown = {}
        for name in frame.columns.difference(parts, sort=False):
            shown[name] = [f"{v:.5g}" if isinstance(v, float) else str(v) for v in frame[name]]
        for name in measured:
            figures = map(_figure, frame[name], frame[f"{name}_error"])
            bounds = frame.get(f"{name}_bound", [""] * len(frame))
            shown[name] = [
                f"{bound} {figure}".lstrip() for bound, figure in zip(bounds, figures, strict=True)
            ]
        if measured:
            methods = frame[[f"{name}_method" for name in measured]].to_numpy()
            shown["method"] = [", ".join(sorted(set(row))) for row in methods]
        return pd.DataFrame(shown)

    def __repr__(self) -> str:
        table = self.readable()
        if table.empty:
            return self.summary
        return f"{self.summary}\n{table.to_string(index=False, max_rows=_ROWS_SHOWN)}"

    def _repr_html_(self) -> str:
        table = self.readable()
        rows = "" if table.empty else table.to_html(index=False, max_rows=_ROWS_SHOWN)
        return f"<p>{escape(self.summary)}</p>{rows}"


def _figure(value: float, error: float, most: int = 6) -> str:
    """A value to the digits that its error supports; an error below the last digit is left out."""
    if np.isnan(value):
        return "n/a"
    if error > max(abs(value) * 10.0**-most, 1e-300):
        return estimates.with_error(value, error, most=most)
    return estimates.supported_digits(value, error, most=most)


def quoted(estimate: Estimate) -> str:
    """An estimate as it stands in a sentence."""
    # Costs that include gains may be large, and still differ only in their decimals.
    is_brief = estimate.method == "analytic" and abs(estimate.value) < _LARGE_COST
    figure = _figure(estimate.value, estimate.error, 4 if is_brief else 8)
    return f"{estimate.bound} {figure}".lstrip()


def derived(value: float, error: float, sources: Sequence[Estimate]) -> Estimate:
    """A value worked out from `sources`: analytic if they all are, with `error` as its bound."""
    return with_interval(value, error, estimates.weakest_method(sources))


def with_interval(value: float, error: float, method: str) -> Estimate:
    half_width = error if method == "analytic" else critical_value(freedom=_FREEDOM) * error
    return Estimate(value, error, (value - half_width, value + half_width), method)


def _provenance(methods: set[str]) -> str:
    if methods == {"analytic"}:
        return "Values are analytic."
    if "learned" in methods:
        return "Values are a learned oracle's, ± one standard error."
    extent = "partly simulated" if "analytic" in methods else "simulated"
    return f"Values are {extent}, ± one standard error."


def _flattened(entries: Mapping[str, Any], with_bounds: bool) -> dict[str, Any]:
    """With each estimate spread over several entries."""
    flat: dict[str, Any] = {}
    for name, entry in entries.items():
        if not isinstance(entry, Estimate):
            flat[name] = entry
            continue
        flat[name] = entry.value
        flat[f"{name}_error"] = entry.error
        flat[f"{name}_lower"], flat[f"{name}_upper"] = entry.interval
        flat[f"{name}_method"] = entry.method
        if with_bounds:
            flat[f"{name}_bound"] = entry.bound
    return flat
