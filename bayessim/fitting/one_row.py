"""The graph of one case, cut out of a model of N rows.

Any axis of length N is taken for the axis of rows, and is cut down to length one. An array of data
with such an axis must be one that a new case would have too: the same in every row, a feature, or
a function of the label. Summaries of the data, such as the mean that a covariate is centred on,
keep their values. Each operation that is cut is then run both ways, to check that no row's result
depends on another row.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph import Apply, Constant
from pytensor.graph.traversal import graph_inputs
from pytensor.tensor import TensorType

from bayessim.core import InputError
from bayessim.models.graph.folding import constant, copy_of, fold
from bayessim.models.graph.internals import Variable, is_rng, is_scan, support_ndim, takes_lengths
from bayessim.models.graph.noise import Noise
from bayessim.models.graph.program import Program
from bayessim.models.graph.variables import draws_in, is_random, name_of

_CHECKED_ROWS = 4


class RowCutter:
    """Cuts the variables of a folded graph, in which parameters and data are free inputs.

    `columns` holds the values in each row of the label and of every feature. `stand_ins` gives the
    one-row variable for each of those that is data, and so has no distribution to cut.
    """

    def __init__(
        self,
        row_count: int,
        label: Variable,
        columns: Mapping[Variable, Any],
        stand_ins: Mapping[Variable, Variable],
        named_data: Mapping[str, Any],
    ) -> None:
        self._row_count = row_count
        self._label = label
        self._columns = columns
        self._data = {each: columns[each] for each in stand_ins}
        self._named_data = named_data  # for messages
        self._cut_variables: dict[Variable, Variable] = dict(stand_ins)
        self._draws_in_progress: list[Variable] = []
        self._cut_nodes: dict[Apply, Apply] = {}
        self.summarised: list[Variable] = []  # the data whose summaries have been kept

    def cut(self, variable: Variable) -> Variable:
        if variable not in self._cut_variables:
            self._cut_variables[variable] = self._cut(variable)
        return self._cut_variables[variable]

    def check(self, parameters: Mapping[Variable, Any]) -> None:
        """Refuse the model if, at these parameters, a cut operation does not give its row."""
        given = {**parameters, **self._data}
        involved = [each for node in self._cut_nodes for each in (*node.inputs, *node.outputs)]
        arrays = [each for each in dict.fromkeys(involved) if isinstance(each.type, TensorType)]
        program = Program(arrays, list(given))
        results = program(*given.values(), noise=Noise(1, np.random.default_rng(0)))
        whole = {
            each: np.reshape(result, each.type.shape)
            for each, result in zip(arrays, results, strict=True)
        }
        rows = np.linspace(0, self._row_count - 1, _CHECKED_ROWS).astype(int)
        for node, cut_node in self._cut_nodes.items():
            if not all(self._gives_row(node, cut_node, whole, row) for row in rows):
                raise _coupled(f"the operation {node.op}")

    def _gives_row(
        self, node: Apply, cut_node: Apply, whole: Mapping[Variable, Any], row: int
    ) -> bool:
        given = {
            new: self._row_of(whole[old], row)
            for old, new in zip(node.inputs, cut_node.inputs, strict=True)
            if not isinstance(new, Constant)
        }
        try:
            results = fold(cut_node.outputs, given)
        except (IndexError, ValueError):
            return False
        for output, result in zip(node.outputs, results, strict=True):
            expected = self._row_of(whole[output], row)
            if not isinstance(result, Constant) or result.data.shape != expected.shape:
                return False
            if not np.allclose(result.data, expected, equal_nan=True):
                return False
        return True

    def _has_rows(self, variable: Variable) -> bool:
        return self._row_count in getattr(variable.type, "shape", ())

    def _one_row_shape(self, shape: Any) -> tuple[int, ...]:
        return tuple(1 if length == self._row_count else int(length) for length in shape)

    def _row_of(self, values: Any, row: int) -> Any:
        if self._row_count not in values.shape:
            return values
        return values.take([row], axis=values.shape.index(self._row_count))

    def _cut(self, variable: Variable) -> Variable:
        if not self._has_rows(variable):
            return self._shared(variable)
        if variable.type.shape.count(self._row_count) > 1:
            raise _coupled(f"an array of shape {variable.type.shape}")
        if isinstance(variable, Constant):
            return self._data_of_one_case(variable)
        if is_scan(variable):
            raise _coupled("a scan over the data")
        if is_random(variable):
            return self._draw(variable)
        return self._operation(variable.owner).outputs[variable.index]

    def _shared(self, variable: Variable) -> Variable:
        """A variable that is the same for every row, though it may summarise the data."""
        if is_rng(variable) or not variable.owner:
            return variable
        if any(map(self._has_rows, draws_in([variable]))):
            raise _coupled("a summary of the rows' own random variables")
        self.summarised += [each for each in graph_inputs([variable]) if each in self._data]
        return fold([variable], self._data)[0]

    def _draw(self, draw: Variable) -> Variable:
        batch = draw.type.shape[: draw.ndim - support_ndim(draw)]
        if self._row_count not in batch:
            raise _coupled(f"the joint distribution of {name_of(draw)}")
        self._draws_in_progress.append(draw)
        moved = copy_of(draw, inputs=[self.cut(each) for each in draw.owner.inputs])
        self._draws_in_progress.pop()
        (resized,) = fold([change_dist_size(moved, self._one_row_shape(batch))])
        resized.name = draw.name
        return resized

    def _operation(self, node: Apply) -> Apply:
        if node not in self._cut_nodes:
            inputs = [self.cut(each) for each in node.inputs]
            if takes_lengths(node):
                array, *lengths = inputs
                inputs = [array, *(self._lengths_of_one_row(each) for each in lengths)]
            outputs = [
                TensorType(output.dtype, self._one_row_shape(output.type.shape))()
                for output in node.outputs
            ]
            self._cut_nodes[node] = Apply(node.op, inputs, outputs)
        return self._cut_nodes[node]

    def _lengths_of_one_row(self, lengths: Variable) -> Variable:
        return constant(lengths, np.where(lengths.data == self._row_count, 1, lengths.data))

    def _data_of_one_case(self, array: Variable) -> Variable:
        """What an array of data, with a value for each row, would hold for a new case."""
        shape = self._one_row_shape(array.type.shape)
        by_row = np.moveaxis(array.data, array.type.shape.index(self._row_count), 0)
        by_row = by_row.reshape(self._row_count, -1)
        if (by_row == by_row[0]).all():
            return constant(array, by_row[0].reshape(shape))
        found = self._as_feature(by_row)
        if found is None:
            found = self._as_function_of_label(by_row)
        if found is None:
            raise self._unlisted(by_row)
        return fold([found.reshape(shape).astype(array.dtype)])[0]

    def _as_feature(self, by_row: Any) -> Variable | None:
        """The case's own feature, or one column of it, if these are its values."""
        for feature, values in self._columns.items():
            if feature is self._label or feature in self._draws_in_progress:
                continue
            table = np.reshape(values, (len(values), -1))
            if np.array_equal(table, by_row):
                return self.cut(feature)
            for position, column in enumerate(table.T):
                if np.array_equal(column[:, None], by_row):
                    return self.cut(feature).ravel()[position]
        return None

    def _as_function_of_label(self, by_row: Any) -> Variable | None:
        """A look-up by the case's label, if the rows of each class all have the same value."""
        labels = self._columns[self._label].ravel().astype(int)
        if self._label in self._draws_in_progress or len(labels) != self._row_count:
            return None
        by_class = np.zeros((labels.max() + 1, by_row.shape[1]))
        by_class[labels] = by_row
        if not np.array_equal(by_class[labels], by_row):
            return None
        label = self.cut(self._label).ravel()[0].astype("int64")
        are_the_labels = np.array_equal(by_row, labels[:, None])
        return label if are_the_labels else pt.as_tensor(by_class)[label]

    def _unlisted(self, by_row: Any) -> InputError:
        user = name_of(self._draws_in_progress[0])
        for name, values in self._named_data.items():
            if np.array_equal(np.ravel(values), by_row.ravel()):
                return InputError(
                    f"{user} depends on {name!r}, which differs from row to row; add it to "
                    "features, since a new case needs a value of it."
                )
        return InputError(
            f"{user} depends on data that differs from row to row and is not a feature. Give it as "
            "a pm.Data, and add that to features, since a new case needs a value of it."
        )


def _coupled(cause: str) -> InputError:
    return InputError(
        f"The model ties its rows together through {cause}, so it does not say what one new case "
        "is. Rows must be independent given the parameters, and no other axis may have as many "
        "entries as there are rows."
    )
