"""A population from a Bayesian network in a file."""

import os
from collections.abc import Mapping, Sequence
from graphlib import TopologicalSorter
from pathlib import Path

import pymc as pm
import pytensor.tensor as pt

from bayessim.core import InputError, Population
from bayessim.core.errors import suggest
from bayessim.models.from_model import from_model
from bayessim.models.network_files import Node, read_network
from bayessim.models.validation import graph_faults


def from_network(
    path: str | os.PathLike[str], label: str, features: Sequence[str] | None = None
) -> Population:
    """State a population by a discrete Bayesian network. It needs the extra `networks`.

    Parameters
    ----------
    path : str or path
        A BIF, NET (Hugin), XDSL (GeNIe) or XMLBIF file, known by its suffix. It may be gzipped.
    label : str
        The node that is the class. Its states name the classes.
    features : sequence of str, optional
        The nodes that a classifier sees; by default, every other node that has no children. Their
        states are their levels. The remaining nodes are summed out.

    Returns
    -------
    Population
        Its `model` is the whole network in PyMC, with a `Categorical` for each node.

    Examples
    --------
    >>> import bayessim as bs
    >>> population = bs.from_network("experiments/data/chest_pain.bif", "Cause", ["ECG"])
    >>> population.levels["ECG"]
    ('normal', 'nonspecific', 'ischaemic')
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Give the path of a network file, not a {type(path).__name__}.")
    nodes = read_network(Path(path).expanduser())
    if features is None:
        parents = {parent for node in nodes.values() for parent in node.parents}
        features = [name for name in nodes if name not in parents and name != label]
    elif isinstance(features, str):
        features = [features]
    for key, names in (("label", [label]), ("features", features)):
        for name in names:
            if name not in nodes:
                message = f"The network has no node {name!r}. {suggest(name, nodes)}"
                raise InputError(message, (key,))
    levels = {name: nodes[name].states for name in features}
    return from_model(_model_of(nodes), label, features, nodes[label].states, levels)


def _model_of(nodes: Mapping[str, Node]) -> pm.Model:
    order = TopologicalSorter({name: node.parents for name, node in nodes.items()}).static_order()
    with graph_faults("In the network"), pm.Model(model=None) as model:
        for name in order:
            table = pt.as_tensor(nodes[name].table)
            parents = tuple(model[parent] for parent in nodes[name].parents)
            pm.Categorical(name, table[parents] if parents else table)
    return model
