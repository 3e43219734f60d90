"""All that we assume about how PyMC and PyTensor build a graph.

Which operation makes which distribution, the order of each operation's inputs, and the few private
names that we call are written here and nowhere else. `tests/models/graph/test_internals.py` holds
each of them against the installed libraries, so an upgrade that changes one fails there first.

Functions that take `inputs` sort any list that runs parallel to a node's inputs: by default its
variables, or else their values during a run.
"""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, NamedTuple

import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc import SymbolicRandomVariable
from pymc.distributions.custom import CustomDistRV, CustomSymbolicDistRV
from pymc.distributions.simulator import SimulatorRV
from pymc.distributions.transforms import _default_transform
from pymc.logprob.abstract import _icdf, _logccdf, _logcdf, _logprob
from pymc.ode import DifferentialEquation
from pytensor.compile.ops import FromFunctionOp
from pytensor.graph import Apply, Constant
from pytensor.scan.op import Scan
from pytensor.tensor.basic import Alloc, Join, MakeVector, Split
from pytensor.tensor.blockwise import Blockwise
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.extra_ops import CumOp
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.random.op import RandomVariable
from pytensor.tensor.random.type import RandomGeneratorType, RandomType
from pytensor.tensor.reshape import JoinDims, SplitDims
from pytensor.tensor.shape import Reshape
from pytensor.tensor.sort import SortOp
from pytensor.tensor.subtensor import (
    AdvancedIncSubtensor,
    AdvancedSubtensor,
    IncSubtensor,
    Subtensor,
    unflatten_index_variables,
)
from pytensor.tensor.utils import import_func_from_string

type Variable = Any

# Families of distributions


class Family(Enum):
    """The distributions that get special treatment, by the class name of their operation."""

    BERNOULLI = "BernoulliRV"
    BETA = "BetaRV"
    BETA_BINOMIAL = "BetaBinomialRV"
    BINOMIAL = "BinomialRV"
    CATEGORICAL = "CategoricalRV"
    DIRAC_DELTA = "DiracDeltaRV"
    DIRICHLET = "DirichletRV"
    DIRICHLET_MULTINOMIAL = "DirichletMultinomialRV"
    DISCRETE_UNIFORM = "DiscreteUniformRV"
    FLAT = "FlatRV"
    GAMMA = "GammaRV"
    HALF_FLAT = "HalfFlatRV"
    HALF_NORMAL = "HalfNormalRV"
    HURDLE = "_HurdleRV"
    HYPERGEOMETRIC = "HyperGeometricRV"
    INTERPOLATED = "InterpolatedRV"
    INVERSE_GAMMA = "InvGammaRV"
    LAPLACE = "LaplaceRV"
    LKJ_CHOLESKY_COV = "_LKJCholeskyCovRV"
    LKJ_CORR = "LKJCorrRV"
    LOG_NORMAL = "LogNormalRV"
    MIXTURE = "MixtureRV"
    MULTINOMIAL = "MultinomialRV"
    MV_NORMAL = "MvNormalRV"
    MV_STUDENT_T = "MvStudentTRV"
    NEGATIVE_BINOMIAL = "NegBinomialRV"
    NORMAL = "NormalRV"
    POISSON = "PoissonRV"
    RANDOM_WALK = "RandomWalkRV"
    STICK_BREAKING = "StickBreakingWeightsRV"
    STUDENT_T = "StudentTRV"
    TRUNCATED = "TruncatedRV"
    TRUNCATED_NORMAL = "TruncatedNormalRV"
    UNIFORM = "UniformRV"
    UNIT_WEIBULL = "WeibullRV"  # of scale 1; `pm.Weibull` multiplies one
    WISHART = "WishartRV"
    ZERO_SUM_NORMAL = "ZeroSumNormalRV"
    # PyMC makes a new class for each of these two, so they are known by their base classes.
    CUSTOM = "CustomDist"
    SIMULATOR = "Simulator"
    OTHER = "any other operation, random or not"


_FAMILIES_BY_CLASS_NAME = {member.value: member for member in Family}

# A family's parameters are the last inputs of its node, in this order.
PARAMETER_NAMES = {
    Family.BERNOULLI: ("p",),
    Family.BETA: ("alpha", "beta"),
    Family.BETA_BINOMIAL: ("n", "alpha", "beta"),
    Family.BINOMIAL: ("n", "p"),
    Family.CATEGORICAL: ("p",),
    Family.DIRAC_DELTA: ("c",),
    Family.DIRICHLET: ("a",),
    Family.DIRICHLET_MULTINOMIAL: ("n", "a"),
    Family.DISCRETE_UNIFORM: ("lower", "upper"),
    Family.GAMMA: ("alpha", "scale"),
    Family.HALF_NORMAL: ("mu", "scale"),
    Family.HYPERGEOMETRIC: ("good", "bad", "n"),
    Family.INVERSE_GAMMA: ("alpha", "scale"),
    Family.LAPLACE: ("mu", "scale"),
    Family.LKJ_CHOLESKY_COV: ("n", "eta", "sd"),
    Family.LKJ_CORR: ("n", "eta"),
    Family.LOG_NORMAL: ("mu", "sigma"),
    Family.MULTINOMIAL: ("n", "p"),
    Family.MV_NORMAL: ("mu", "cov"),
    Family.MV_STUDENT_T: ("nu", "mu", "cov"),
    Family.NEGATIVE_BINOMIAL: ("n", "p"),
    Family.NORMAL: ("mu", "sigma"),
    Family.POISSON: ("mu",),
    Family.STUDENT_T: ("nu", "mu", "scale"),
    Family.UNIT_WEIBULL: ("alpha",),
}


def operation_of(variable: Variable) -> Any:
    """The operation that makes a variable; None for a constant or an input."""
    return variable.owner.op if variable.owner else None


def family_of_operation(op: Any) -> Family:
    if isinstance(op, CustomDistRV | CustomSymbolicDistRV):
        return Family.CUSTOM
    if isinstance(op, SimulatorRV):
        return Family.SIMULATOR
    return _FAMILIES_BY_CLASS_NAME.get(type(op).__name__, Family.OTHER)


def family(variable: Variable) -> Family:
    return family_of_operation(operation_of(variable))


def distribution_name(variable: Variable) -> str:
    """What to call a variable's distribution in a message, such as "Normal"."""
    op = operation_of(variable)
    plain_text, _latex = getattr(op, "_print_name", (type(op).__name__, ""))
    return str(plain_text)


def is_rng(variable: Variable) -> bool:
    """Whether it is the state of a random generator, which draws pass along as a variable."""
    return isinstance(variable.type, RandomType)


def is_primitive(variable: Variable) -> bool:
    """Whether it is drawn by one call of a sampler, as a Normal is."""
    return isinstance(operation_of(variable), RandomVariable) and not is_rng(variable)


def is_composite(variable: Variable) -> bool:
    """Whether it is a distribution defined by a graph of other draws, as a Mixture is."""
    return isinstance(operation_of(variable), SymbolicRandomVariable) and not is_rng(variable)


def is_mixture(variable: Variable) -> bool:
    return family(variable) in (Family.MIXTURE, Family.HURDLE)


def is_user_defined(draw: Variable) -> bool:
    """Whether its distribution, or the one that it truncates, comes from outside PyMC."""
    op = _untruncated_operation(draw)
    is_foreign = not type(op).__module__.startswith(("pymc.", "pytensor."))
    return is_foreign or family_of_operation(op) is Family.CUSTOM


def _untruncated_operation(draw: Variable) -> Any:
    return truncation_of(draw).base if family(draw) is Family.TRUNCATED else draw.owner.op


def support_ndim(draw: Variable) -> int:
    """How many of its last axes make one value: 0 for a Normal, 1 for an MvNormal."""
    return int(draw.ndim if is_scan(draw) else draw.owner.op.ndim_supp)


# The inputs of a draw


def drawn_by(node: Apply) -> Variable:
    """The output of a distribution's node that is the draw; the others are generator states."""
    return next(output for output in node.outputs if not is_rng(output))


def parameters_of(draw: Variable, inputs: Sequence[Any] | None = None) -> list[Any]:
    """The parameters of a primitive draw, in its sampler's order."""
    _rng, _size, *parameters = draw.owner.inputs if inputs is None else inputs
    return parameters


def parameter(draw: Variable, name: str, inputs: Sequence[Any] | None = None) -> Any:
    """One parameter, by its name in `PARAMETER_NAMES`."""
    names = PARAMETER_NAMES[family(draw)]
    inputs = draw.owner.inputs if inputs is None else inputs
    return inputs[names.index(name) - len(names)]


def size_input(draw: Variable) -> Variable:
    """The batch shape that a primitive draw was given; a constant of None if it was given none."""
    _rng, size, *_parameters = draw.owner.inputs
    return size


def parameter_ndims(op: Any) -> Sequence[int] | None:
    """How many last axes of each parameter one value needs; None unless the draw is primitive."""
    return op.ndims_params if isinstance(op, RandomVariable) else None


def support_shape(draw: Variable) -> list[Variable]:
    """The shape of one value of a primitive draw, as a graph for each length."""
    if not support_ndim(draw):
        return []
    return list(map(pt.as_tensor, draw.owner.op._supp_shape_from_params(parameters_of(draw))))


def primitive_draw(op: Any, parameters: Sequence[Variable], result: Variable) -> Variable:
    """`result`, a fresh variable with a static shape, made a draw of a primitive operation."""
    rng_type = RandomGeneratorType()
    Apply(op, [rng_type(), pt.NoneConst, *parameters], [rng_type(), result])
    return result


def draw_with_parameters(op: Any, parameters: Sequence[Variable]) -> Variable:
    """A draw of a primitive operation, with the shape that its parameters imply."""
    return drawn_by(op.make_node(RandomGeneratorType()(), None, *parameters))


def run_sampler(op: Any, rng: Any, parameters: Sequence[Any], size: Any) -> Any:
    """Values from a primitive operation's own NumPy or SciPy sampler."""
    return op.rng_fn(rng, *parameters, size)


class MixtureInputs(NamedTuple):
    weights: Variable
    components: list[Variable]  # or one draw that holds them all along its last batch axis


def mixture_of(draw: Variable) -> MixtureInputs:
    _rng, weights, *components = draw.owner.inputs
    return MixtureInputs(weights, components)


class Truncation(NamedTuple):
    base: Any  # the operation of the distribution that is truncated
    parameters: list[Any]  # of the base, if that is primitive
    lower: Any
    upper: Any
    most_rejections: int


def truncation_of(draw: Variable, inputs: Sequence[Any] | None = None) -> Truncation:
    *base_inputs, lower, upper = draw.owner.inputs if inputs is None else inputs
    op = draw.owner.op
    return Truncation(op.base_rv_op, base_inputs[2:], lower, upper, op.max_n_steps)


def composite_parameters(draw: Variable) -> list[Variable] | None:
    """The parameters of a composite draw that is sized like a primitive one; else None."""
    op = draw.owner.op
    return list(op.dist_params(draw.owner)) if "[size]" in (op.extended_signature or "") else None


def composite_like(draw: Variable, *arguments: Any) -> Variable:
    """Another draw of the same composite family.

    The arguments are its parameters; for a mixture, the weights and the components; and for a
    truncation, the base draw, the two bounds and the most rejections.
    """
    return draw.owner.op.rv_op(*arguments)


def has_density_of_inner_graph(op: Any) -> bool:
    """Whether PyMC derives a composite's density from its graph, as for `CustomDist(dist=...)`."""
    return bool(op.inline_logprob)


def default_transform(draw: Variable) -> Any:
    """The map to unconstrained space that `pm.sample` would use; None if it needs none."""
    return _default_transform(draw.owner.op, draw)


# The functions that PyMC looks up by the class of a distribution's operation.
_DENSITY_DISPATCHERS = {"logp": _logprob, "logcdf": _logcdf, "logccdf": _logccdf, "icdf": _icdf}

type Registration = tuple[str, type, Callable[..., Any]]  # dispatcher, class, its implementation


def density_registrations(draw: Variable) -> list[Registration]:
    """What PyMC has registered for the class of a draw, or of the draw that it truncates."""
    op_class = type(_untruncated_operation(draw))
    return [
        (name, op_class, dispatcher.registry[op_class])
        for name, dispatcher in _DENSITY_DISPATCHERS.items()
        if op_class in dispatcher.registry
    ]


def register_density(registration: Registration) -> None:
    name, op_class, implementation = registration
    _DENSITY_DISPATCHERS[name].register(op_class, implementation)


# Scans and other operations with a graph inside


def inner_graph(op: Any) -> Any:
    """The graph, with `inputs` and `outputs`, inside a scan or a composite operation; else None."""
    return getattr(op, "fgraph", None)


def is_scan(variable: Variable) -> bool:
    return isinstance(operation_of(variable), Scan)


class ScanInputs(NamedTuple):
    """A scan's inputs. One step receives them in this order, with each history at each of its lags.

    A step, and the scan, give the histories, then the collected outputs, then the carried states.
    """

    steps: Any
    sequences: list[Any]  # each step takes the next row
    histories: list[Any]  # buffers for outputs that are fed back; they open with the initial values
    carried: list[Any]  # fed back with no record kept, as a generator's state is
    fixed: list[Any]  # the same at every step


def scan_inputs(node: Apply, inputs: Sequence[Any] | None = None) -> ScanInputs:
    op, inputs = node.op, list(node.inputs if inputs is None else inputs)
    return ScanInputs(
        steps=inputs[0],
        sequences=list(op.outer_seqs(inputs)),
        histories=[*op.outer_mitsot(inputs), *op.outer_sitsot(inputs)],
        carried=list(op.outer_untraced_sit_sot(inputs)),
        fixed=list(op.outer_non_seqs(inputs)),
    )


def scan_lags(node: Apply) -> list[Sequence[int]]:
    """For each history, the earlier steps that a step reads, such as (-2, -1)."""
    return [*node.op.info.mit_sot_in_slices, *node.op.info.sit_sot_in_slices]


def scan_collected_count(node: Apply) -> int:
    """How many outputs are recorded without being fed back."""
    return int(node.op.info.n_nit_sot)


def scan_is_regular(node: Apply) -> bool:
    """False for a scan that stops on a condition, or that is the gradient of another."""
    return not (node.op.info.as_while or node.op.info.mit_mot_in_slices)


class Equation(NamedTuple):
    function: Callable[..., Any]  # from the states, the time and the parameters to the derivatives
    times: list[float]  # the initial one, and then those of the solution
    state_count: int
    parameter_count: int


def is_equation(node: Apply) -> bool:
    """Whether it solves a differential equation: from initial states and parameters, to the
    solution and its sensitivities.
    """
    return isinstance(node.op, DifferentialEquation)


def equation_of(node: Apply) -> Equation:
    op = node.op
    return Equation(op.func, [op.t0, *op.times], op.n_states, op.n_theta)


# Deterministic operations


def scalar_op(variable: Variable) -> Any:
    """The scalar operation, such as `ps.Exp`, of an elementwise result; else None."""
    op = operation_of(variable)
    return op.scalar_op if isinstance(op, Elemwise) else None


def operands(variable: Variable) -> list[Variable]:
    """The inputs of an elementwise result, in the order of the function that made it.

    That is `switch(condition, if_true, if_false)`, `clip(value, lower, upper)` and
    `pow(base, exponent)`.
    """
    return list(variable.owner.inputs)


def core_operation(op: Any) -> Any:
    """The operation on one matrix, if `op` applies one to a stack of them; else `op` itself."""
    return op.core_op if isinstance(op, Blockwise) else op


def library_function(scalar: Any) -> tuple[Callable[..., Any], int] | None:
    """The NumPy or SciPy function for a scalar operation, and its number of arguments."""
    specification = getattr(scalar, "nfunc_spec", None)
    if not specification:
        return None
    name, argument_count, _result_count = specification
    return import_func_from_string(name), argument_count


def perform(node: Apply, values: Sequence[Any]) -> list[Any]:
    """PyTensor's own implementation of a node, on one case."""
    storage: list[list[Any]] = [[None] for _ in node.outputs]
    node.op.prepare_node(node, None, None, "py")
    node.op.perform(node, list(values), storage)
    return [value for (value,) in storage]


def calls_python(node: Apply) -> bool:
    """Whether each case needs a slow call of its own, as to an ODE solver or a wrapped function."""
    if isinstance(node.op, RandomVariable | SymbolicRandomVariable):
        return False
    is_foreign = not type(node.op).__module__.startswith("pytensor.")
    return is_foreign or isinstance(node.op, FromFunctionOp)


def is_indexing(variable: Variable) -> bool:
    """Whether it reads or writes part of an array."""
    indexing = Subtensor | AdvancedSubtensor | IncSubtensor | AdvancedIncSubtensor
    return isinstance(operation_of(variable), indexing)


def copies_elements(variable: Variable) -> bool:
    """Whether each of its elements is an element of an input."""
    copying = DimShuffle | Join | MakeVector | Subtensor | AdvancedSubtensor
    return isinstance(operation_of(variable), copying)


def copied_arrays(variable: Variable) -> list[Variable] | None:
    """The arrays that it stacks, reshapes or indexes in a fixed way, with no cast; else None."""
    op = operation_of(variable)
    if isinstance(op, Join | MakeVector):
        arrays = list(variable.owner.inputs)
        return arrays if all(array.dtype == variable.dtype for array in arrays) else None
    if isinstance(op, DimShuffle | Reshape | JoinDims | SplitDims | Subtensor | AdvancedSubtensor):
        array, *positions = variable.owner.inputs
        return [array] if all(isinstance(each, Constant) for each in positions) else None
    return None


def takes_lengths(node: Apply) -> bool:
    """Whether its inputs are an array and then the lengths to broadcast or reshape it to."""
    return isinstance(node.op, Alloc | Reshape | SplitDims)


def is_sum(variable: Variable) -> bool:
    return isinstance(operation_of(variable), Sum)


def is_running_sum(variable: Variable) -> bool:
    op = operation_of(variable)
    return isinstance(op, CumOp) and op.mode == "add"


def mixes_elements(variable: Variable) -> bool:
    """Whether it makes elements that depend on each other out of independent ones."""
    return isinstance(operation_of(variable), CumOp | Dot | Blockwise | SortOp)


def keeps_affine(node: Apply, varies: Sequence[bool]) -> bool:
    """Whether a deterministic node is an affine function of the inputs that `varies` marks."""
    scalar = scalar_op(node.outputs[0])
    op = core_operation(node.op) if scalar is None else scalar
    first_varies, *others_vary = varies
    if isinstance(op, DimShuffle | MakeVector | Join | IncSubtensor | JoinDims | SplitDims):
        return True
    if isinstance(op, Sum | ps.Add | ps.Sub | ps.Neg):
        return True
    if isinstance(op, Subtensor | AdvancedSubtensor | Reshape | Alloc | Split | ps.TrueDiv):
        return not any(others_vary)
    if isinstance(op, ps.Switch):
        return not first_varies
    if isinstance(op, CumOp):
        return bool(op.mode == "add")
    return isinstance(op, Dot | ps.Mul) and sum(varies) == 1


def numpy_index(op: Any, indices: Sequence[Any]) -> tuple[Any, ...]:
    """What goes between the brackets, from the index inputs of an indexing operation."""
    return unflatten_index_variables(indices, op.idx_list)


def indexed_axes(op: Any) -> list[int] | None:
    """The axes that have an integer or an array for an index; None if another is cut by a slice."""
    if any(isinstance(entry, slice) and entry != slice(None) for entry in op.idx_list):
        return None
    return [axis for axis, entry in enumerate(op.idx_list) if not isinstance(entry, slice)]


def fixed_row_of(node: Apply, inputs: Sequence[Variable]) -> tuple[Variable, int] | None:
    """The array and the position, if the node is `array[position]` for a constant position."""
    if not (isinstance(node.op, Subtensor) and node.op.idx_list == (0,)):
        return None
    array, position = inputs
    return (array, int(position.data)) if isinstance(position, Constant) else None


def stacked_rows(variable: Variable) -> list[Variable] | None:
    """The inputs of `stack([a, b, ...])`: scalars, or arrays with a first axis of length one."""
    op = operation_of(variable)
    if isinstance(op, MakeVector):
        return list(variable.owner.inputs)
    joins_rows = isinstance(op, Join) and op.axis == 0
    if joins_rows and len(variable.owner.inputs) == variable.type.shape[0]:
        return list(variable.owner.inputs)
    return None


def without_new_axes(variable: Variable) -> Variable:
    """`array`, if the variable is that with some leading axes of length one; otherwise itself."""
    while isinstance(op := operation_of(variable), DimShuffle):
        array = variable.owner.inputs[0]
        if tuple(op.new_order) != (*["x"] * (variable.ndim - array.ndim), *range(array.ndim)):
            break
        variable = array
    return variable
