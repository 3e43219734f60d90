"""The `classes` section: a prior and a distribution of each feature, for each class."""

from typing import Any

from bayessim.config.distributions import distribution
from bayessim.config.evidence import with_evidence
from bayessim.core import InputError, Population
from bayessim.core.checks import Key, number
from bayessim.core.limits import check_limit
from bayessim.core.sections import check_keys, mapping, names, under
from bayessim.models import from_distributions

_CLASS = "{prior: 0.3, features: {marker: {dist: Normal, mu: 1, sigma: 1}}}"


def population(section: Any, levels: Any = None, evidence: Any = None) -> Population:
    classes = mapping(section, ("classes",), f"{{healthy: {_CLASS}, ...}}")
    check_limit("classes", len(classes), ("classes",))
    for name, given in classes.items():
        key = ("classes", name)
        check_keys(
            mapping(given, key, _CLASS), ("prior", "features"), key, ["features"] * (not evidence)
        )
    priors = _priors({name: given["prior"] for name, given in classes.items() if "prior" in given})
    written = {name: given.get("features") or {} for name, given in classes.items()}
    if evidence:
        written = with_evidence(written, priors or None, evidence)
    features = {c: _features(each, ("classes", c, "features")) for c, each in written.items()}
    named = mapping(levels or {}, ("levels",), "{colour: [red, green]}")
    levels = {feature: names(each, ("levels", feature)) for feature, each in named.items()}
    with under(("classes",)):
        return from_distributions(features, priors or None, levels)


def _priors(given: dict[str, Any]) -> dict[str, Any]:
    """One class may have the prior `rest`, so that another's can be swept."""
    rest = [name for name, prior in given.items() if prior == "rest"]
    for name in rest[1:]:
        message = f"{rest[0]!r} already takes the rest; give {name!r} a number."
        raise InputError(message, ("classes", name, "prior"))
    for name in rest:
        others = [(c, prior) for c, prior in given.items() if c != name]
        given[name] = 1 - sum(number(p, "The prior", ("classes", c, "prior")) for c, p in others)
    return given


def _features(section: Any, key: Key) -> dict[str, Any]:
    features = mapping(section, key, "{marker: {dist: Normal, mu: 1, sigma: 1}}")
    if not features or isinstance(features.get("dist"), str):
        raise InputError("Name each feature: {marker: {dist: Normal, mu: 1, sigma: 1}}.", key)
    check_limit("features", len(features), key)
    return {name: distribution(spec, (*key, name)) for name, spec in features.items()}
