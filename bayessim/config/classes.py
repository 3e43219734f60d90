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
    required = [] if evidence else ["features"]
    for name, given in classes.items():
        key = ("classes", name)
        check_keys(mapping(given, key, _CLASS), ("prior", "features"), key, required)
    priors = _priors(classes)
    written = {name: given.get("features") or {} for name, given in classes.items()}
    if evidence:
        written = with_evidence(written, priors, evidence)
    features = {name: _features(written[name], ("classes", name, "features")) for name in written}
    levels = mapping(levels or {}, ("levels",), "{colour: [red, green]}")
    level_names = {feature: names(each, ("levels", feature)) for feature, each in levels.items()}
    with under(("classes",)):
        return from_distributions(features, priors, level_names)


def _priors(classes: dict[str, Any]) -> dict[str, Any] | None:
    """The priors that are given. One may be `rest`, so that another can be swept."""
    priors = {name: given["prior"] for name, given in classes.items() if "prior" in given}
    rest = [name for name, prior in priors.items() if prior == "rest"]
    if len(rest) > 1:
        message = f"{rest[0]!r} already takes the rest; give {rest[1]!r} a number."
        raise InputError(message, ("classes", rest[1], "prior"))
    if rest:
        priors[rest[0]] = 1 - sum(
            number(prior, "The prior", ("classes", name, "prior"))
            for name, prior in priors.items()
            if name != rest[0]
        )
    return priors or None


def _features(section: Any, key: Key) -> dict[str, Any]:
    features = mapping(section, key, "{marker: {dist: Normal, mu: 1, sigma: 1}}")
    if not features or isinstance(features.get("dist"), str):
        raise InputError("Name each feature: {marker: {dist: Normal, mu: 1, sigma: 1}}.", key)
    check_limit("features", len(features), key)
    return {name: distribution(spec, (*key, name)) for name, spec in features.items()}
