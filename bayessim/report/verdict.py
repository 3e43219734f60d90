"""Whether a run's methods and its witness agree, in words."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from bayessim.report.rows import NAMES, Row, records
from bayessim.study.execution.tasks import Groups
from bayessim.study.results.layout import cells
from bayessim.study.results.verdict import FALSE_ALARM_RATE
from bayessim.study.sweep import cell_name

type _Cells = list[tuple[dict[str, Any], Groups]]

_BY_CHANCE = f"which chance explains in under 1 run in {1 / FALSE_ALARM_RATE:,.0f}"


@dataclass(frozen=True)
class Verdict:
    agrees: bool  # also True when there was nothing to compare
    sentence: str


def verdict(tree: xr.DataTree) -> Verdict:
    """Whether every simulated value agrees with its reference, and both with PyMC's own draws."""
    found = list(cells(tree, "verdict", "oracle", "witness", "problem"))
    parts = [_of_density(found) or _of_methods(found)]
    if "witness" in tree:  # release 0.1.0 saved none
        parts.append(_of_witness(found))
    shown = [part for part in parts if not part.agrees] or parts
    return Verdict(shown[0].agrees, " ".join(part.sentence for part in shown))


def _of_density(found: _Cells) -> Verdict | None:
    for values, groups in found:
        if groups["problem"].get("density_contradicted", 0):
            sentence = f"The model's density and its draws DISAGREE{_where(values)}"
            return Verdict(False, f"{sentence}, so no Bayes rule is given.")
    return None


def _of_methods(found: _Cells) -> Verdict:
    compared = _comparisons(found, "verdict")
    if not compared:
        return Verdict(True, "Nothing to compare: with no density there is no Bayes rule.")
    exact = any(at["reference"] == "analytic" for at in compared)
    subject = "Analytic and simulated values" if exact else "Counted and simulated values"
    wrong = [at for at in compared if not at["agrees"]]
    if not wrong:
        return Verdict(True, f"{subject} agree (largest gap {_gap(_furthest(compared))}).")
    worst = _furthest(wrong)
    departure = _departure(worst, f"by {worst['by']}")
    return Verdict(
        False,
        f"{subject} DISAGREE in {len(wrong)} of {len(compared)} comparisons. {departure} "
        "Check that the model's density matches its draws.",
    )


def _of_witness(found: _Cells) -> Verdict:
    witnesses = [(values, groups["witness"]) for values, groups in found]
    for values, witness in witnesses:
        if witness["draws_agree"] == 0:
            sentence = f"Our draws and those of pm.draw DISAGREE{_where(values)}, {_BY_CHANCE}."
            return Verdict(False, f"{sentence} {witness['note'].item()}")
    if wrong := [at for at in _comparisons(found, "witness") if not at["agrees"]]:
        departure = _departure(_furthest(wrong), "on those cases")
        return Verdict(False, f"Our values and the cases from pm.draw DISAGREE. {departure}")
    for values, witness in witnesses:
        if witness["cases"] == 0:
            return Verdict(True, f"There is no witness{_where(values)}: {witness['note'].item()}")
    cases = sum(int(witness["cases"]) for _, witness in witnesses)
    return Verdict(True, f"{cases:,} cases from pm.draw agree with ours.")


def _comparisons(found: _Cells, group: str) -> list[Row]:
    return [
        at | {"cell": values, "reference": _reference(groups)}
        for values, groups in found
        for at in records(groups.get(group), "agrees", "z")
        if not math.isnan(at["agrees"])
    ]


def _reference(groups: Groups) -> str:
    oracle = groups["oracle"]
    found = oracle["by"].values[~np.isnan(oracle["value"].values).all(axis=0)]
    return "analytic" if "analytic" in found else "simulate"


def _furthest(compared: list[Row]) -> Row:
    return max(compared, key=lambda at: abs(at["z"]))


def _departure(at: Row, how: str) -> str:
    return (
        f"The {NAMES[at['quantity']]} {how}{_where(at['cell'])} is {_gap(at)} from that by "
        f"{at['reference']}, {_BY_CHANCE}."
    )


def _gap(at: Row) -> str:
    return f"{abs(at['z']):,.1f} standard errors"


def _where(values: dict[str, Any]) -> str:
    return f" at {cell_name(values)}" if values else ""
