"""The one result type of every analysis."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayessim.core import Estimate, Population, Rule
from bayessim.core import estimate as estimates

_PARTS = ("", "_error", "_lower", "_upper", "_method")


@dataclass(frozen=True, eq=False, repr=False)
class Finding:
    """A summary sentence, some single numbers and a table, held in one `xarray.Dataset`.

    Each is an attribute: a single number is an `Estimate` and a column is an array. Beside a
    column `x` are `x_error`, `x_method` and its 95% interval, `x_lower` and `x_upper`.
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
        summary = f"{summary} {_provenance([facts, *rows])}"
        flat = [_flattened(row) for row in rows]
        columns = {
            name: ("row", np.array([r[name] for r in flat])) for name in next(iter(flat), ())
        }
        data = xr.Dataset({"summary": summary, **_flattened(facts), **columns})
        return cls(data, rule, population)

    def __getattr__(self, name: str) -> Any:
        if name == "data" or name not in self.data:
            raise AttributeError(f"This finding has no {name!r}.")
        if self.data[name].ndim:
            return self.data[name].values
        if f"{name}_method" not in self.data:
            return self.data[name].item()
        value, error, lower, upper, method = (self.data[name + part].item() for part in _PARTS)
        return Estimate(value, error, (lower, upper), method)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *map(str, self.data)]

    def to_frame(self) -> pd.DataFrame:
        """The table, with every error, interval and method."""
        return pd.DataFrame({name: c.values for name, c in self.data.items() if c.ndim})

    def readable(self) -> pd.DataFrame:
        """The table as text, each number beside its error."""
        frame, shown = self.to_frame(), {}
        measured = [name for name in frame if f"{name}_method" in frame]
        for name in frame.columns.difference([m + p for m in measured for p in _PARTS], sort=False):
            shown[name] = [f"{v:.5g}" if isinstance(v, float) else str(v) for v in frame[name]]
        for name in measured:
            shown[name] = list(map(with_error, frame[name], frame[f"{name}_error"]))
        if measured:
            methods = frame[[f"{name}_method" for name in measured]].to_numpy()
            shown["method"] = [", ".join(sorted(set(row))) for row in methods]
        return pd.DataFrame(shown)

    def __repr__(self) -> str:
        table = self.readable()
        rows = [] if table.empty else [table.to_string(index=False, max_rows=12)]
        return "\n".join([self.summary, *rows])

    def _repr_html_(self) -> str:
        table = self.readable()
        rows = "" if table.empty else table.to_html(index=False, max_rows=12)
        return f"<p>{escape(self.summary)}</p>{rows}"


def with_error(value: float, error: float, most: int = 6) -> str:
    """A value to the digits that its error supports; an error below the last digit is left out."""
    if np.isnan(value):
        return "n/a"
    if error > max(abs(value) * 10.0**-most, 1e-300):
        return estimates.with_error(value, error, most=most)
    return estimates.supported_digits(value, error, most=most)


def quoted(estimate: Estimate) -> str:
    return with_error(estimate.value, estimate.error, 4 if estimate.method == "analytic" else 8)


def _provenance(records: Iterable[Mapping[str, Any]]) -> str:
    entries = (entry for record in records for entry in record.values())
    methods = {e.method for e in entries if isinstance(e, Estimate) and not np.isnan(e.value)}
    if methods == {"analytic"}:
        return "Values are analytic."
    return f"Values are {'partly ' * ('analytic' in methods)}simulated, ± one standard error."


def derived(value: float, error: float, sources: Sequence[Estimate]) -> Estimate:
    """A value worked out from `sources`: analytic if they all are, with `error` as its bound."""
    method = next((s.method for s in sources if s.method != "analytic"), "analytic")
    half = error if method == "analytic" else 2.1 * error  # Student's t, for 16 or more replicates
    return Estimate(float(value), float(error), (float(value - half), float(value + half)), method)


def _flattened(entries: Mapping[str, Any]) -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, entry in entries.items():
        if isinstance(entry, Estimate):
            parts = (entry.value, entry.error, *entry.interval, entry.method)
            flat |= {name + suffix: part for suffix, part in zip(_PARTS, parts, strict=True)}
        else:
            flat[name] = entry
    return flat
