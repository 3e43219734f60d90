"""Where the variables of a graph are used."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from bayessim.models.graph.internals import Variable
from bayessim.models.graph.variables import nodes_above


class Uses:
    def __init__(self, outputs: Sequence[Variable]) -> None:
        self.nodes = nodes_above(outputs)
        self._outputs = set(outputs)
        self._users: dict[Variable, list[Any]] = defaultdict(list)
        for node in self.nodes:
            for variable in node.inputs:
                self._users[variable].append(node)

    def users(self, variable: Variable) -> list[Any]:
        return self._users[variable]

    def is_output(self, variable: Variable) -> bool:
        return variable in self._outputs

    def is_private(self, variable: Variable) -> bool:
        """Whether it is hidden, and is one input of one node and nothing else."""
        return not self.is_output(variable) and len(self._users[variable]) == 1
