"""What a methods section would need: the model, the methods, the seed and the versions."""

import io
import json
from collections.abc import Iterable

import xarray as xr
from ruamel.yaml import YAML

from bayessim.report.rows import Cells, Row
from bayessim.report.terminal import described
from bayessim.study.results.layout import axes_of
from bayessim.study.results.verdict import FALSE_ALARM_RATE

_LONGEST_CONFIG, _LONGEST_ENTRY = 20_000, 1200
_METHODS = {"analytic": "Analytic", "count": "Counted", "simulate": "Simulated"}
_DRAWS = (
    "PyMC states the model and its log densities. Counted and simulated cases come from "
    "bayessim's own evaluation of that graph. Only the witness's cases come from pm.draw."
)


def account(tree: xr.DataTree, found: Cells) -> dict[str, str]:
    """Sentences by heading."""
    versions = json.loads(tree.attrs["versions"])
    failed = sum(row["failed"] for *_, rows in found for row in _trials(rows))
    entries = {
        "Aim": tree.attrs["description"]
        or "To find the least error and cost that a rule can have.",
        **described(found[0][1]["problem"]),
        "Data": found[0][1]["fit"]["notes"].item() if "fit" in found[0][1] else "",
        "Sweep": "; ".join(f"{a}: {_listed(values, 8)}" for a, values in axes_of(tree).items()),
        **_oracle_methods(found),
        "Draws": _DRAWS if "witness" in tree else "",
        "Notes": " ".join(
            dict.fromkeys(groups["problem"]["note"].item() for _, groups, _ in found)
        ),
        "Classifiers": _training(found),
        "Failures": f"{failed:,} fits failed; none was redrawn, and means leave them out."
        if failed
        else "None.",
        "Seed": tree.attrs["seed"],
        "Versions": ", ".join(f"{name} {version}" for name, version in versions.items()),
    }
    return {name: _cut(text, _LONGEST_ENTRY) for name, text in entries.items() if text.strip()}


def config_text(tree: xr.DataTree) -> str:
    saved = tree.attrs["config"]
    if len(saved) > _LONGEST_CONFIG:
        return (
            f"{_cut(saved, _LONGEST_CONFIG)}\n\nThe whole is the attribute `config` of results.nc."
        )
    writer, text = YAML(typ="safe", pure=True), io.StringIO()
    writer.representer.sort_base_mapping_type_on_output = False
    writer.dump(json.loads(saved), text)
    return text.getvalue()


def _oracle_methods(found: Cells) -> dict[str, str]:
    details: dict[str, dict[str, None]] = {}
    for oracle in (groups["oracle"] for _, groups, _ in found if "oracle" in groups):
        for method, detail in zip(oracle["by"].values, oracle["detail"].values, strict=True):
            details.setdefault(_METHODS[method], {})[detail] = None
    if not details:
        return {}
    return {name: f"{_listed(filter(None, each), 3, '; ')}" for name, each in details.items()} | {
        "Errors": "± is a bound for an analytic value and one standard error for any other. The "
        f"comparison calls a right run wrong less than once in {1 / FALSE_ALARM_RATE:,.0f} runs."
    }


def _trials(rows: list[Row]) -> list[Row]:
    return [row for row in rows if "n_replications" in row and row["quantity"] == "ecm"]


def _training(found: Cells) -> str:
    trials = [row for *_, rows in found for row in _trials(rows)]
    if not trials:
        return ""
    names, counts, sizes = (
        _listed(dict.fromkeys(row[field] for row in trials), 12)
        for field in ("rule", "n_replications", "n_train")
    )
    exact = {row["rule"] for row in trials} - {
        r["rule"] for r in trials if r["method"] != "analytic"
    }
    scoring = f"Fits of {', '.join(sorted(exact))} were scored analytically. " * bool(exact)
    if any(row["rule"] not in exact for row in trials):
        scoring += (
            f"{'Other fits' if exact else 'Fits'} were scored by simulation, on shared points."
        )
    return f"{names}: each was fitted to the same {counts} training sets of size {sizes}. {scoring}"


def _listed(values: Iterable[object], most: int, separator: str = ", ") -> str:
    texts = list(map(str, values))
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return separator.join(texts[:most]) + more


def _cut(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[:longest]} …"
