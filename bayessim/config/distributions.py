"""`{dist: Normal, mu: 0, sigma: 1}` as a PyMC distribution."""

import inspect
import math
import warnings
from typing import Any

import numpy as np
import pymc as pm

from bayessim.config.arrays import array
from bayessim.core.checks import SUM_TOLERANCE, Key, whole_number
from bayessim.core.errors import InputError, suggest
from bayessim.core.limits import check_limit
from bayessim.core.sections import check_keys, mapping, shown

# These are abstract, or take Python functions.
_UNWRITABLE = {"Continuous", "Discrete", "Distribution"}
_UNWRITABLE |= {"CustomDist", "DensityDist", "EulerMaruyama", "Simulator"}
FAMILIES = {
    name: getattr(pm.distributions, name)
    for name in pm.distributions.__all__
    if name not in _UNWRITABLE and hasattr(getattr(pm.distributions, name), "dist")
}
# Arguments that are themselves distributions, that must sum to 1, and that give a shape.
_NESTED = {"of", "comp_dists", "init_dist", "innovation_dist", "sd_dist"}
_PROBABILITIES = {"Categorical": "p", "Multinomial": "p", "Mixture": "w", "NormalMixture": "w"}
_SIZES = {"shape", "steps", "support_shape", "K", "ar_order", "n_zerosum_axes"}
_MOST_AXES = 64  # NumPy's limit
# PyMC rounds these down without a word.
_COUNTS = {
    "DiscreteUniform": ("lower", "upper"),
    "HyperGeometric": ("N", "k", "n"),
    **dict.fromkeys(["Binomial", "BetaBinomial", "ZeroInflatedBinomial"], ("n",)),
    **dict.fromkeys(["Multinomial", "DirichletMultinomial"], ("n",)),
}


def distribution(spec: Any, key: Key) -> Any:
    """The distribution by PyMC's own name and arguments; `of` stands for the argument `dist`."""
    given = dict(mapping(spec, key, "{dist: Normal, mu: 0, sigma: 1}"))
    if "dist" not in given:
        raise InputError(f"{shown(spec)} has no key 'dist'; add, say, dist: Normal.", key)
    name = given.pop("dist")
    if not isinstance(name, str) or name not in FAMILIES:
        message = f"The distribution {shown(name)} is unknown. {suggest(name, FAMILIES)}"
        raise InputError(message, (*key, "dist"))
    _check_names(name, given, key)
    _check_one_parametrisation(name, given, key)
    arguments = {}
    for argument, value in given.items():
        if value is None and argument in ("lower", "upper"):
            continue
        keyword = "dist" if argument == "of" else argument
        arguments[keyword] = _argument(name, argument, value, (*key, argument))
    if name in ("Mixture", "NormalMixture"):
        unshaped = _mixture_of_whole_cases(name, arguments, key)
        if "shape" not in arguments:
            return unshaped
    return _built(name, arguments, key)


def _check_names(name: str, given: dict[str, Any], key: Key) -> None:
    family = FAMILIES[name]
    parameters = inspect.signature(getattr(family, "get_dists", family.dist)).parameters.values()
    known, required = [], []
    for parameter in parameters:
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            continue
        known.append("of" if parameter.name == "dist" else parameter.name)
        if parameter.default is parameter.empty:
            required.append(known[-1])
    if "of" in required and "of" not in given:
        raise InputError(f"{name} wraps a distribution; add, say, of: {{dist: Normal}}.", key)
    sizes = ["shape", "steps"] if name.endswith("RandomWalk") else ["shape"]
    check_keys(given, [*known, *sizes], key, required)


def _check_one_parametrisation(name: str, given: dict[str, Any], key: Key) -> None:
    """PyMC would use one pair and ignore the rest."""
    if name not in ("Beta", "Gamma", "HurdleGamma", "InverseGamma"):
        return
    shapes = given.keys() & {"alpha", "beta"}
    moments = given.keys() & {"mu", "sigma", "nu"}
    if shapes and moments:
        raise InputError(f"{name} has both {min(shapes)} and {min(moments)}; give one pair.", key)


def _argument(family: str, name: str, value: Any, key: Key) -> Any:
    if name in _NESTED:
        if isinstance(value, list):
            return [distribution(part, (*key, i)) for i, part in enumerate(value)]
        return distribution(value, key)
    is_flag = name == "constant" or (name == "lower" and "Mv" in family)
    if is_flag and isinstance(value, bool):
        return value
    values = array(value, name, key)
    if name in _SIZES:
        sizes = [
            whole_number(size, name, key=key) for size in values.astype(float).ravel().tolist()
        ]
        check_limit("features", math.prod(sizes[:_MOST_AXES]), key)
        return tuple(sizes) if values.ndim else sizes[0]
    if name in _COUNTS.get(family, ()) and (values != np.round(values)).any():
        raise InputError(f"{name} is {shown(value)}; make it a whole number.", key)
    if name == _PROBABILITIES.get(family):
        _check_probabilities(name, values, key)
    # As Python would pass them, so that a config and a script state the same population.
    return values if values.ndim else values.item()


def _check_probabilities(name: str, values: np.ndarray, key: Key) -> None:
    """PyMC would rescale these, and so hide a typing error."""
    values = np.atleast_1d(values).astype(float)
    for row in values.reshape(-1, values.shape[-1]).tolist():
        if min(row) < 0 or not abs(sum(row) - 1) <= SUM_TOLERANCE:
            remedy = "make the values sum to 1, with none negative"
            raise InputError(f"{name} is {shown(row)}, with sum {sum(row):.10g}; {remedy}.", key)


def _mixture_of_whole_cases(name: str, arguments: dict[str, Any], key: Key) -> Any:
    """The mixture without its `shape`; refused if PyMC would mix each coordinate on its own."""
    parts = arguments.get("comp_dists")
    weights = np.atleast_1d(arguments["w"]).shape[-1]
    if isinstance(parts, list) and (len(parts) != weights or weights < 2):
        remedy = "give two or more components, with a weight for each"
        raise InputError(f"This has {weights} weights and {len(parts)} components; {remedy}.", key)
    unshaped = {keyword: value for keyword, value in arguments.items() if keyword != "shape"}
    mixture = _built(name, unshaped, key)
    if mixture.ndim > mixture.owner.op.ndim_supp:
        raise InputError(
            f"The components of this {name} are vectors of separate distributions, so PyMC would "
            "pick a component for each coordinate on its own. For clusters, use a Mixture of "
            "MvNormal with mu and cov (or a model file); to mix each coordinate on its own, make "
            "each a feature.",
            key,
        )
    return mixture


def _built(name: str, arguments: dict[str, Any], key: Key) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return FAMILIES[name].dist(**arguments)
    except Exception as error:  # PyMC refuses arguments with errors of many types
        given = ", ".join(
            f"{keyword}={shown(np.asarray(value).tolist())}"
            for keyword, value in arguments.items()
            if keyword not in {*_NESTED, "dist"}
        )
        cause = " ".join(str(error).split())[:300].rstrip(".")
        message = f"PyMC refuses {name}({given}): {cause}. See the arguments of pm.{name}."
        raise InputError(message, key) from error
