"""The performance of one rule on one problem."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING

from bayessim.core.confusion import Confusion
from bayessim.core.costs import Costs, reject_rate_title
from bayessim.core.display import html_table
from bayessim.core.estimate import Estimate, table_columns
from bayessim.core.text import printable
from bayessim.numerics.arrays import Floats

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class Risk:
    """ECM, TPM and the reject rate, all derived from one confusion table.

    Attributes
    ----------
    regret : Estimate
        The ECM minus the Bayes rule's.
    method : str
        `"analytic"`, `"count"`, `"simulate"` or `"learned"`.
    detail : str
        How the table was found, in words.
    draws : int
        The draws that a simulation spent.
    capped : bool
        True if the cap on draws came before the tolerance.

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> population = bs.from_distributions({"a": pm.Normal.dist(0, 1), "b": pm.Normal.dist(2, 1)})
    >>> risk = bs.risk(population)
    >>> round(risk.tpm.value, 4), risk.method
    (0.1587, 'analytic')
    """

    table: Confusion
    costs: Costs
    method: str
    detail: str
    regret: Estimate
    draws: int = 0
    capped: bool = False

    @cached_property
    def ecm(self) -> Estimate:
        """The expected cost, `Σ_k Σ_a p_k P(a | k) costs[k][a]`."""
        return self.table.total(self.costs.matrix)

    @cached_property
    def tpm(self) -> Estimate:
        """The probability of naming a wrong class."""
        return self.table.total(self.costs.wrong)

    @cached_property
    def reject_rate(self) -> Estimate:
        """The probability of an action that is not a class."""
        return self.table.total(self.costs.rejects)

    @property
    def confusion(self) -> "xr.DataArray":
        """P(action | true class), labelled (true, action)."""
        return self._labelled(self.table.values, "confusion")

    @property
    def confusion_error(self) -> "xr.DataArray":
        """The error of each cell of `confusion`."""
        return self._labelled(self.table.errors, "confusion_error")

    def _labelled(self, cells: Floats, name: str) -> "xr.DataArray":
        import xarray as xr

        coords = {"true": list(self.costs.classes), "action": list(self.costs.actions)}
        return xr.DataArray(cells, coords, dims=list(coords), name=name)

    def _headlines(self) -> dict[str, Estimate]:
        shown = {"ECM": self.ecm, "TPM": self.tpm}
        extra_actions = self.costs.actions[len(self.costs.classes) :]
        if extra_actions:
            shown[reject_rate_title(extra_actions)] = self.reject_rate
        if self.regret.value + self.regret.error > 0:
            shown["regret"] = self.regret
        return shown

    def __repr__(self) -> str:
        entries = {**self._headlines(), "method": self.detail}
        width = max(11, *map(len, entries))
        return "\n".join(f"{printable(name):<{width}} {entry}" for name, entry in entries.items())

    def _repr_html_(self) -> str:
        shown = self._headlines()
        table = html_table({"": list(shown), **table_columns(list(shown.values()))})
        return f"{table}<p>Method: {escape(self.detail)}</p>"
