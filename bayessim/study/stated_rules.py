"""A study's `rules`: functions and fitted models, which need no training."""

from collections.abc import Collection, Mapping
from typing import Any

from bayessim.core import InputError, Problem, Rule
from bayessim.core.checks import distinct_names
from bayessim.core.sections import under
from bayessim.evaluation.risks import checked_rule


def checked_rules(given: Any, problem: Problem, taken: Collection[str]) -> dict[str, Any]:
    """The rules as they were given, once each has been tried. `taken` are names in other use."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError("Give rules by name, as {'score': function}.", ("rules",))
    named = dict(zip(distinct_names(given, "rules"), given.values(), strict=True))
    for name in named:
        if name in ("bayes", "", *taken):
            message = f"The name {name!r} is the oracle's or a classifier's"
            raise InputError(f"{message}; give this rule another.", ("rules", name))
    rules_for(problem, named)
    return named


def rules_for(problem: Problem, given: Mapping[str, Any]) -> dict[str, Rule]:
    if not given:
        return {}
    from bayessim.classifiers import as_rule  # loads scikit-learn

    rules = {}
    for name, each in given.items():
        with under(("rules", name)):
            rules[name] = checked_rule(as_rule(each, problem), problem)
    return rules
