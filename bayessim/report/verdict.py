"""Whether a run's methods and its witness agree, in words."""

import math
from dataclasses import dataclass

import xarray as xr

from bayessim.report.cells import CellResults
from bayessim.study.results import layout
from bayessim.study.results.verdict import FALSE_ALARM_RATE

_BY_CHANCE = f"which chance explains in under 1 run in {1 / FALSE_ALARM_RATE:,.0f}"


@dataclass(frozen=True)
class Verdict:
    agrees: bool  # also True when there was nothing to compare
    sentence: str


@dataclass(frozen=True)
class _Comparison:
    """A simulated value against the best that its cell has."""

    cell: CellResults
    quantity: str
    source: str
    z: float
    agrees: bool

    @property
    def reference(self) -> str:
        return layout.best_method(self.cell.groups["oracle"]["value"])

    @property
    def gap(self) -> str:
        return f"{abs(self.z):,.1f} standard errors"

    def __str__(self) -> str:
        return (
            f"The {self.cell.title_of(self.quantity)} {self.source}{_where(self.cell)} is "
            f"{self.gap} from that by {self.reference}, {_BY_CHANCE}."
        )


def verdict(tree: xr.DataTree) -> Verdict:
    """Whether every simulated value agrees with its reference, and both with PyMC's own draws."""
    needed = ("verdict", "oracle", "witness", "problem")
    cells = [CellResults(values, groups) for values, groups in layout.cells(tree, needed)]
    parts = [_of_density(cells) or _of_methods(cells)]
    if "witness" in tree:  # release 0.1.0 saved none
        parts.append(_of_witness(cells))
    disagreements = [part for part in parts if not part.agrees]
    return Verdict(not disagreements, " ".join(part.sentence for part in disagreements or parts))


def _of_density(cells: list[CellResults]) -> Verdict | None:
    for cell in cells:
        if cell.groups["problem"].get("density_contradicted", 0):
            sentence = f"The model's density and its draws DISAGREE{_where(cell)}"
            return Verdict(False, f"{sentence}, so no Bayes rule is given.")
    return None


def _of_methods(cells: list[CellResults]) -> Verdict:
    compared = _comparisons(cells, "verdict")
    if not compared:
        if "oracle" in cells[0].groups:
            return Verdict(
                True, "Only one method gives the oracle's values, so no other checks them."
            )
        # Release 0.1.0 could not learn an oracle.
        return Verdict(True, "Nothing to compare: with no density there is no Bayes rule.")
    any_analytic = any(each.reference == "analytic" for each in compared)
    subject = "Analytic and simulated values" if any_analytic else "Counted and simulated values"
    wrong = [each for each in compared if not each.agrees]
    if not wrong:
        return Verdict(True, f"{subject} agree (largest gap {_furthest(compared).gap}).")
    return Verdict(
        False,
        f"{subject} DISAGREE in {len(wrong)} of {len(compared)} comparisons. {_furthest(wrong)} "
        "Check that the model's density matches its draws.",
    )


def _of_witness(cells: list[CellResults]) -> Verdict:
    witnesses = {cell: cell.groups["witness"] for cell in cells}
    for cell, witness in witnesses.items():
        if witness["draws_agree"] == 0:
            sentence = f"Our draws and those of pm.draw DISAGREE{_where(cell)}, {_BY_CHANCE}."
            return Verdict(False, f"{sentence} {witness['note'].item()}")
    wrong = [each for each in _comparisons(cells, "witness") if not each.agrees]
    if wrong:
        return Verdict(False, f"Our values and the cases from pm.draw DISAGREE. {_furthest(wrong)}")
    for cell, witness in witnesses.items():
        if witness["cases"] == 0:
            return Verdict(True, f"There is no witness{_where(cell)}: {witness['note'].item()}")
    cases = sum(int(witness["cases"]) for witness in witnesses.values())
    return Verdict(True, f"{cases:,} cases from pm.draw agree with ours.")


def _comparisons(cells: list[CellResults], group: str) -> list[_Comparison]:
    comparisons = []
    for cell in cells:
        for record in layout.records(cell.groups.get(group), "agrees", "z"):
            if not math.isnan(record["agrees"]):
                source = "on those cases" if group == "witness" else f"by {record['by']}"
                agrees = bool(record["agrees"])
                comparisons.append(
                    _Comparison(cell, record["quantity"], source, record["z"], agrees)
                )
    return comparisons


def _furthest(compared: list[_Comparison]) -> _Comparison:
    return max(compared, key=lambda each: abs(each.z))


def _where(cell: CellResults) -> str:
    return f" at {cell.name}" if cell.values else ""
