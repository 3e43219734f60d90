"""The performance of one rule on one problem."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from bayessim.core.confusion import Confusion
from bayessim.core.costs import Costs
from bayessim.core.estimate import Estimate
from bayessim.numerics.arrays import Floats

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True, eq=False, repr=False)
class Risk:
    """ECM, TPM and the reject rate, all derived from one confusion table."""

    table: Confusion
    costs: Costs
    method: str  # analytic, count or simulate
    detail: str  # how the table was found, in words
    regret: Estimate | None  # ECM minus the Bayes rule's; None where there is no oracle
    draws: int = 0
    capped: bool = False  # the cap on draws came before the tolerance

    @cached_property
    def ecm(self) -> Estimate:
        """The expected cost, Σ_k Σ_a p_k P(a | k) costs[k][a]."""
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
        return self._labelled(self.table.errors, "confusion_error")

    def _labelled(self, cells: Floats, name: str) -> "xr.DataArray":
        import xarray as xr

        coords = {"true": list(self.costs.classes), "action": list(self.costs.actions)}
        return xr.DataArray(cells, coords, dims=list(coords), name=name)

    def __repr__(self) -> str:
        lines = {"ECM": self.ecm, "TPM": self.tpm}
        if self.costs.rejects.any():
            lines["reject rate"] = self.reject_rate
        if self.regret is not None and self.regret.value + self.regret.error > 0:
            lines["regret"] = self.regret
        shown = [f"{name:<12}{estimate}" for name, estimate in lines.items()]
        return "\n".join([*shown, f"{'method':<12}{self.detail}"])
