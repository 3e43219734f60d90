"""What a methods section would need: the model, the methods, the seed and the versions."""

import io
import json
from collections import defaultdict
from collections.abc import Sequence

import xarray as xr
from ruamel.yaml import YAML

from bayessim.core.text import listing
from bayessim.report.cells import CellResults
from bayessim.report.ranking import failed_fits, has_contest
from bayessim.report.text import METHOD_WORDS, shortened
from bayessim.study.results.layout import axes_of, records
from bayessim.study.results.verdict import FALSE_ALARM_RATE
from bayessim.study.sweep import value_name

_LONGEST_CONFIG, _LONGEST_ENTRY = 20_000, 1200
_MOST_DETAILS = 3
_USUAL_AIM = "To find the least error and cost that a rule can have."
_DRAWS = (
    "PyMC states the model and its log densities. Counted and simulated cases come from "
    "bayessim's own evaluation of that graph. Only the witness's cases come from pm.draw."
)
_ERRORS = (
    "± is a bound for an analytic value and one standard error for any other. The comparison "
    f"calls a right run wrong less than once in {1 / FALSE_ALARM_RATE:,.0f} runs."
)
_RANKING = (
    "A classifier is among the best unless another has a lower ECM by a paired t test. Holm's "
    "method keeps the chance of any false win, in the whole study, below 5%."
)


def account(tree: xr.DataTree, cells: Sequence[CellResults]) -> dict[str, str]:
    """Sentences by heading."""
    first, versions = cells[0], json.loads(tree.attrs["versions"])
    axes = (f"{axis}: {listing(map(value_name, values))}" for axis, values in axes_of(tree).items())
    entries = {
        "Aim": tree.attrs["description"] or _USUAL_AIM,
        "Sweep": "; ".join(axes),
        **_problem(cells),
        "Data": first.groups["fit"]["notes"].item() if first.is_fitted else "",
        **_oracle_methods(cells),
        "Errors": _errors(cells) if "oracle" in first.groups else "",
        "Draws": _DRAWS if "witness" in tree else "",
        "Notes": " ".join(dict.fromkeys(cell.note for cell in cells)),
        "Classifiers": _training(cells),
        "Ranking": _RANKING if has_contest(cells) else "",
        "Failures": _failures(cells),
        "Seed": tree.attrs["seed"],
        "Versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
    }
    return {name: shortened(text, _LONGEST_ENTRY) for name, text in entries.items() if text.strip()}


def config_text(tree: xr.DataTree) -> str:
    saved = tree.attrs["config"]
    if len(saved) > _LONGEST_CONFIG:
        start = shortened(saved, _LONGEST_CONFIG)
        return f"{start}\n\nThe whole is the attribute `config` of results.nc."
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.representer.sort_base_mapping_type_on_output = False
    writer.dump(json.loads(saved), text)
    return text.getvalue()


def _problem(cells: Sequence[CellResults]) -> dict[str, str]:
    described = dict(cells[0].description)
    for label, words in described.items():
        if any(cell.description[label] != words for cell in cells):
            described[label] = "These vary from cell to cell."
    return described


def _oracle_methods(cells: Sequence[CellResults]) -> dict[str, str]:
    details: dict[str, list[str]] = defaultdict(list)
    for cell in cells:
        for record in records(cell.groups.get("oracle"), "detail"):
            if record["detail"]:
                details[METHOD_WORDS[record["by"]].capitalize()].append(record["detail"])
    return {name: listing(dict.fromkeys(each), _MOST_DETAILS) for name, each in details.items()}


def _errors(cells: Sequence[CellResults]) -> str:
    if any(cell.oracle_kind == "bounded" for cell in cells):
        return f"{_ERRORS} A bounded oracle's ± also includes half of the gap between its bounds."
    return _ERRORS


def _training(cells: Sequence[CellResults]) -> str:
    rows = [scores["ecm"] for cell in cells for scores in cell.scores.values()]
    if not rows:
        return ""
    names, counts, sizes = (
        listing(dict.fromkeys(row[field] for row in rows), 12)
        for field in ("rule", "n_replications", "n_train")
    )
    sentences = [f"{names}: each was fitted to the same {counts} training sets of size {sizes}."]
    scored = [row for row in rows if row["failed"] < row["n_replications"]]
    simulated = {row["rule"] for row in scored if row["method"] != "analytic"}
    analytic = sorted({row["rule"] for row in scored} - simulated)
    if analytic:
        sentences.append(f"Fits of {listing(analytic, 12)} were scored analytically.")
    if simulated:
        subject = "Other fits" if analytic else "Fits"
        sentences.append(f"{subject} were scored by simulation, on shared points.")
    return " ".join(sentences)


def _failures(cells: Sequence[CellResults]) -> str:
    sentences = []
    if any(cell.fails_its_check for cell in cells):
        sentences.append("The fitted model failed its held-out check.")
    failed = failed_fits(cells)
    if failed:
        sentences.append(f"{failed.text} None was redrawn.")
    if not sentences and any(cell.standings for cell in cells):
        return "No fit failed."
    return " ".join(sentences)
