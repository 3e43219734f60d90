"""A population from one PyMC distribution for each class and feature."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from pytensor.tensor import TensorVariable

from bayessim.core import InputError, Population
from bayessim.core.checks import Key, Priors, class_priors, distinct_names
from bayessim.core.limits import check_limit
from bayessim.models.generative import check_streams
from bayessim.models.graph.folding import fold
from bayessim.models.graph.internals import Variable, is_rng
from bayessim.models.graph.variables import draws_in, nodes_above, size_of
from bayessim.models.inference.distribution import Distribution
from bayessim.models.layout import Layout
from bayessim.models.mutable_data import data_values, following_data
from bayessim.models.population import ClassPopulation
from bayessim.models.validation import check_parameters, check_random_parameters, graph_faults
from bayessim.models.witness import Witness


def from_distributions(
    distributions: Mapping[Any, Any],
    priors: Priors | None = None,
    levels: Mapping[str, Sequence[Any]] | None = None,
) -> Population:
    """State a population by the PyMC distribution of each class.

    Parameters
    ----------
    distributions : mapping
        `{class: distribution}`, where the distribution is the feature `x`, or
        `{class: {feature: distribution}}`. Features are independent within a class, unless one is
        built on another or both are built on one random variable. A distribution that is given
        for several features is drawn anew for each.
    priors : sequence or mapping, optional
        The classes' probabilities, in order or by name. By default they are equal.
    levels : mapping, optional
        For a discrete feature, names for its codes 0, 1, ...

    Returns
    -------
    Population

    Examples
    --------
    >>> import bayessim as bs, pymc as pm
    >>> classes = {"healthy": pm.Normal.dist(1, 1), "sick": pm.Normal.dist(3, 1)}
    >>> population = bs.from_distributions(classes, priors={"healthy": 0.3, "sick": 0.7})
    >>> population.posterior([2.0]).round(2)
    array([[0.3, 0.7]])
    """
    if not isinstance(distributions, Mapping):
        raise InputError(
            "Give the distributions by class name: {'healthy': pm.Normal.dist(), ...}."
        )
    check_limit("classes", len(distributions), ("classes",))
    classes = distinct_names(distributions, "classes")
    given = dict(zip(classes, map(_named, distributions.values()), strict=True))

    def read() -> Population:
        folded = {
            name: folded_features(features, f"Class {name!r}", ("classes", name, "features"))
            for name, features in given.items()
        }
        first = next(iter(folded.values()), {})
        axes = {name: list(map(range, output.type.shape)) for name, output in first.items()}
        layout = Layout.of(classes, axes, levels)
        by_class = [
            Distribution(_in_order(name, outputs, classes[0], first))
            for name, outputs in folded.items()
        ]
        witnesses = [_witness(given[name], folded[name], list(first)) for name in classes]
        return ClassPopulation(layout, by_class, class_priors(priors, classes), witnesses=witnesses)

    stated = [each for features in given.values() for each in features.values()]
    return following_data(read, [each for each in stated if isinstance(each, TensorVariable)])


def _witness(stated: dict[str, Any], folded: dict[str, Variable], order: list[str]) -> Witness:
    """The user's own graphs, unless one is given twice: `pm.draw` would draw that only once."""
    if len(set(stated.values())) < len(stated):
        return Witness([folded[name] for name in order])
    variables = [stated[name] for name in order]
    return Witness(variables, data_values(variables))


def _named(given: Any) -> dict[str, Any]:
    named = given if isinstance(given, Mapping) else {"x": given}
    return dict(zip(distinct_names(named, "features"), named.values(), strict=True))


def folded_features(given: Any, subject: str, key: Key) -> dict[str, Variable]:
    """The checked graphs of a distribution, or of a mapping of them. Faults name `subject`.

    Features share the draws that they are built on, but one distribution given twice is two draws.
    """
    features = _named(given)
    for name, distribution in features.items():
        if not isinstance(distribution, TensorVariable):
            raise InputError(
                f"{subject}, feature {name!r}: {distribution!r} is not a PyMC distribution; "
                "write, say, pm.Normal.dist(0, 1).",
                (*key, name),
            )
    with graph_faults(subject, key):
        check_streams(list(features.values()))
    shared: dict[Variable, Variable] = {}  # from the user's variables to their folded copies
    first_names: dict[Variable, str] = {}
    outputs = {}
    for name, distribution in features.items():
        is_repeat = first_names.setdefault(distribution, name) != name
        with graph_faults(f"{subject}, feature {name!r}", (*key, name)):
            outputs[name] = _fold_sharing(distribution, {} if is_repeat else shared)
            check_parameters([outputs[name]])
            check_random_parameters([outputs[name]])
        if outputs[name].owner:
            outputs[name].name = name
    _check_repeats(features, first_names, subject, key)
    return outputs


def _fold_sharing(distribution: Variable, shared: dict[Variable, Variable]) -> Variable:
    """Fold on top of what `shared` already holds, and add every new step to it."""
    nodes = nodes_above([distribution], shared)
    steps = [step for node in nodes for step in node.outputs if not is_rng(step)]
    steps.append(distribution)
    shared.update(zip(steps, fold(steps, shared), strict=True))
    return shared[distribution]


def _check_repeats(
    features: dict[str, Variable], first_names: dict[Variable, str], subject: str, key: Key
) -> None:
    """A repeated distribution must stand alone: its copies could share a parent, or not."""
    repeats = {name: each for name, each in features.items() if first_names[each] != name}
    if not repeats:
        return
    draws = {each: draws_in([each]) for each in first_names}
    uses = Counter(draw for own in draws.values() for draw in own)
    for name, distribution in repeats.items():
        if any(uses[draw] > 1 for draw in draws[distribution]):
            raise InputError(
                f"{subject}: {first_names[distribution]!r} and {name!r} are one distribution, "
                "which shares a random variable with another feature, so it is unclear how they "
                "depend on it. Call .dist() once for each.",
                (*key, name),
            )


def _in_order(
    class_name: str, outputs: dict[str, Variable], first_class: str, first: dict[str, Variable]
) -> list[Variable]:
    """A class's features in the order of the first class's, which they must match."""
    key = ("classes", class_name, "features")
    if outputs.keys() != first.keys():
        raise InputError(
            f"Class {class_name!r} has the features {list(outputs)}, but {first_class!r} has "
            f"{list(first)}; give every class the same ones.",
            key,
        )
    for name, output in first.items():
        if size_of(outputs[name]) != size_of(output):
            raise InputError(
                f"The feature {name!r} has {size_of(outputs[name])} values in class {class_name!r} "
                f"but {size_of(output)} in {first_class!r}; give it one length.",
                (*key, name),
            )
    return [outputs[name] for name in first]
