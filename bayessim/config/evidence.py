"""The `evidence` section: P(feature) over all classes, in place of one class's likelihood."""

from typing import Any

from bayessim.core import InputError
from bayessim.core.checks import class_priors, number
from bayessim.core.sections import mapping, under
from bayessim.worked.stated import remaining_likelihood


def with_evidence(
    features: dict[str, dict[str, Any]], priors: dict[str, Any] | None, section: Any
) -> dict[str, dict[str, Any]]:
    """Each class's features as written, with the Bernoulli ones that the evidence implies."""
    for name, own in features.items():
        mapping(own, ("classes", name, "features"), "{symptom: {dist: Bernoulli, p: 0.4}}")
    for feature, evidence in mapping(section, ("evidence",), "{symptom: 0.1}").items():
        key = ("evidence", feature)
        absent = [name for name, own in features.items() if feature not in own]
        if len(absent) != 1:
            message = (
                f"{len(absent)} classes leave {feature!r} out; the evidence stands in for one."
            )
            raise InputError(message, key)
        chances = [_chance(name, feature, own) for name, own in features.items()]
        prior_list = class_priors(priors, list(features)).tolist()
        with under(key):
            implied = {
                "dist": "Bernoulli",
                "p": remaining_likelihood(prior_list, chances, evidence),
            }
        features = features | {absent[0]: features[absent[0]] | {feature: implied}}
    return features


def _chance(owner: str, feature: str, features: dict[str, Any]) -> float | None:
    if feature not in features:
        return None
    key = ("classes", owner, "features", feature)
    spec = features[feature]
    if not isinstance(spec, dict) or spec.get("dist") != "Bernoulli" or "p" not in spec:
        raise InputError("To go with evidence, write this as {dist: Bernoulli, p: 0.4}.", key)
    return number(spec["p"], "p", (*key, "p"))
