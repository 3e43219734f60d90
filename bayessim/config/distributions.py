"""`{dist: Normal, mu: 0, sigma: 1}` as a PyMC distribution."""

import inspect
import math
import warnings
from typing import Any

import numpy as np
import pymc as pm

from bayessim.core.checks import SUM_TOLERANCE, Key, whole_number
from bayessim.core.errors import InputError, suggest
from bayessim.core.limits import check_limit
from bayessim.core.sections import check_keys, mapping, shown

# These are abstract, or take Python functions.
_UNWRITABLE = {"Continuous", "Discrete", "Distribution"}
_UNWRITABLE |= {"CustomDist", "DensityDist", "EulerMaruyama", "Simulator"}
FAMILIES = {
    name: family
    for name in pm.distributions.__all__
    if name not in _UNWRITABLE and hasattr(family := getattr(pm.distributions, name), "dist")
}
_NESTED = {"of", "comp_dists", "init_dist", "innovation_dist", "sd_dist"}
_SHARES = {"Categorical": "p", "Multinomial": "p", "Mixture": "w", "NormalMixture": "w"}
_SIZES = {"shape", "steps", "support_shape", "K", "ar_order", "n_zerosum_axes"}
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
    arguments = {
        "dist" if argument == "of" else argument: _argument(name, argument, value, (*key, argument))
        for argument, value in given.items()
        if value is not None or argument not in ("lower", "upper")
    }
    if name in ("Mixture", "NormalMixture"):
        _check_whole_cases(name, arguments, key)
    return _built(name, arguments, key)


def _check_names(name: str, given: dict[str, Any], key: Key) -> None:
    family = FAMILIES[name]
    parameters = inspect.signature(getattr(family, "get_dists", family.dist)).parameters.values()
    named = {
        "of" if p.name == "dist" else p.name: p.default is p.empty
        for p in parameters
        if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)
    }
    if named.get("of") and "of" not in given:
        raise InputError(f"{name} wraps a distribution; add, say, of: {{dist: Normal}}.", key)
    sizes = ["shape", "steps"] if name.endswith("RandomWalk") else ["shape"]
    check_keys(given, [*named, *sizes], key, [each for each, needed in named.items() if needed])


def _check_one_parametrisation(name: str, given: dict[str, Any], key: Key) -> None:
    """PyMC would use one pair and ignore the rest."""
    if name in ("Beta", "Gamma", "HurdleGamma", "InverseGamma"):
        shape, moments = given.keys() & {"alpha", "beta"}, given.keys() & {"mu", "sigma", "nu"}
        if shape and moments:
            raise InputError(
                f"{name} has both {min(shape)} and {min(moments)}; give one pair.", key
            )


def _argument(family: str, name: str, value: Any, key: Key) -> Any:
    if name in _NESTED:
        if isinstance(value, list):
            return [distribution(part, (*key, i)) for i, part in enumerate(value)]
        return distribution(value, key)
    if isinstance(value, bool) and (name == "constant" or (name == "lower" and "Mv" in family)):
        return value
    values = _numbers(name, value, key)
    if name in _SIZES:
        sizes = [whole_number(size, name, key=key) for size in values.ravel().tolist()]
        check_limit("features", math.prod(sizes[:64]), key)
        return tuple(sizes) if values.ndim else sizes[0]
    if name in _COUNTS.get(family, ()) and (values != np.round(values)).any():
        raise InputError(f"{name} is {shown(value)}; make it a whole number.", key)
    if name == _SHARES.get(family):
        _check_shares(name, values, key)
    # As Python would pass them, so that a config and a script state the same population.
    exact = np.array(value) if np.abs(values).max() < 2**53 else values
    return exact if exact.ndim else exact.item()


def _numbers(name: str, value: Any, key: Key) -> np.ndarray:
    cells = np.array(value, dtype=object)
    for cell in cells.ravel():
        if isinstance(cell, list):
            raise InputError(f"The rows of {name}, {shown(value)}, differ in length.", key)
        if isinstance(cell, bool) or not isinstance(cell, int | float):
            remedy = "write a plain number such as 0.25, with no quotes and no arithmetic"
            raise InputError(f"{name} has {shown(cell)} for a value; {remedy}.", key)
    if not cells.size:
        raise InputError(f"{name} is an empty list; give it values.", key)
    return cells.astype(float)


def _check_shares(name: str, values: np.ndarray, key: Key) -> None:
    """PyMC would rescale these, and so hide a typing error."""
    for row in np.atleast_1d(values).reshape(-1, values.shape[-1] if values.ndim else 1).tolist():
        if min(row) < 0 or not abs(sum(row) - 1) <= SUM_TOLERANCE:
            remedy = "make the values sum to 1, with none negative"
            raise InputError(f"{name} is {shown(row)}, with sum {sum(row):.10g}; {remedy}.", key)


def _check_whole_cases(name: str, arguments: dict[str, Any], key: Key) -> None:
    """PyMC mixes the coordinates of a vector of scalar distributions each on its own."""
    parts, weights = arguments.get("comp_dists"), np.atleast_1d(arguments["w"]).shape[-1]
    if isinstance(parts, list) and not len(parts) == weights > 1:
        remedy = "give two or more components, with a weight for each"
        raise InputError(f"This has {weights} weights and {len(parts)} components; {remedy}.", key)
    one = _built(name, {k: value for k, value in arguments.items() if k != "shape"}, key)
    if one.ndim > one.owner.op.ndim_supp:
        raise InputError(
            f"The components of this {name} are vectors of separate distributions, so PyMC would "
            "pick a component for each coordinate on its own. For clusters, use a Mixture of "
            "MvNormal with mu and cov (or a model file); to mix each coordinate on its own, make "
            "each a feature.",
            key,
        )


def _built(name: str, arguments: dict[str, Any], key: Key) -> Any:
    try:
        with warnings.catch_warnings(action="ignore"):
            return FAMILIES[name].dist(**arguments)
    except Exception as error:  # PyMC refuses arguments with errors of many types
        plain = {
            k: np.asarray(v).tolist() for k, v in arguments.items() if k not in {*_NESTED, "dist"}
        }
        given = ", ".join(f"{argument}={shown(value)}" for argument, value in plain.items())
        cause = " ".join(str(error).split())[:300].rstrip(".")
        message = f"PyMC refuses {name}({given}): {cause}. See the arguments of pm.{name}."
        raise InputError(message, key) from error
