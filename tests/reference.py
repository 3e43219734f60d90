"""Problems with true values, each computed by one route and confirmed by a second."""

import json
from pathlib import Path

import pymc as pm

import bayessim as bs

CASES = {
    c["name"]: c for c in json.loads((Path(__file__).parent / "stored/cases.json").read_text())
}


def distribution(spec):
    arguments = {name: value for name, value in spec.items() if name != "dist"}
    if "comp_dists" in arguments:
        arguments["comp_dists"] = [distribution(part) for part in arguments["comp_dists"]]
    return getattr(pm, spec["dist"]).dist(**arguments)


def problem(name):
    config = CASES[name]["config"]
    classes = config["classes"]
    population = bs.from_distributions(
        {c: {f: distribution(d) for f, d in s["features"].items()} for c, s in classes.items()},
        priors={c: s["prior"] for c, s in classes.items()},
    )
    return bs.Problem(population, config["costs"])
