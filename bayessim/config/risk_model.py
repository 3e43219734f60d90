"""The `risk_model` section: a logistic outcome on distributions, or on the rows of a table."""

from typing import Any

from bayessim.config.arrays import SHORTHANDS, array
from bayessim.config.distributions import distribution
from bayessim.config.files import ConfigFiles
from bayessim.config.table_file import READING_KEYS, reading_options
from bayessim.core import InputError, Population
from bayessim.core.limits import check_limit
from bayessim.core.sections import check_keys, mapping, names, under
from bayessim.models import from_risk_model

_KEY = ("risk_model",)
_TARGETS = ("prevalence", "auc", "intercept")
_EXAMPLE = "{predictors: {age: {dist: Normal}}, coefficients: [1], prevalence: 0.2, auc: 0.8}"


def population(section: Any, files: ConfigFiles) -> Population:
    section = mapping(section, _KEY, _EXAMPLE)
    given = {key: value for key, value in section.items() if value is not None}
    known = ("predictors", "coefficients", *_TARGETS, "correlation", "classes")
    check_keys(given, known, _KEY, required=["predictors", "coefficients"])
    coefficients = _coefficients(given["coefficients"], given["predictors"])
    named = list(coefficients) if isinstance(coefficients, dict) else None
    predictors = _predictors(given["predictors"], named, files)
    options = {key: given[key] for key in _TARGETS if key in given}
    if "correlation" in given:
        options["correlation"] = array(given["correlation"], "correlation", (*_KEY, "correlation"))
    if "classes" in given:
        options["classes"] = names(given["classes"], (*_KEY, "classes"))
    with under(_KEY):
        return from_risk_model(predictors, coefficients, **options)


def _coefficients(value: Any, predictors: Any) -> Any:
    """By name, or as a vector. A predictor may be named like a shorthand, as `repeat` is."""
    key = (*_KEY, "coefficients")
    shorthands = SHORTHANDS.keys() - (predictors if isinstance(predictors, dict) else ())
    if isinstance(value, dict) and not value.keys() & shorthands:
        return {name: array(each, name, (*key, name)) for name, each in value.items()}
    return array(value, "coefficients", key)


def _predictors(section: Any, named: list[str] | None, files: ConfigFiles) -> Any:
    key = (*_KEY, "predictors")
    section = mapping(section, key, "{age: {dist: Normal, mu: 60, sigma: 9}} or {file: cohort.csv}")
    if isinstance(section.get("dist"), str):
        return distribution(section, key)
    if isinstance(section.get("file"), str):
        return _table(section, named, files)
    if not section:
        raise InputError("Name at least one predictor.", key)
    check_limit("features", len(section), key)
    return {name: distribution(spec, (*key, name)) for name, spec in section.items()}


def _table(section: dict[str, Any], named: list[str] | None, files: ConfigFiles) -> Any:
    from bayessim.data.reading import read_table

    key = (*_KEY, "predictors")
    check_keys(section, ("file", "columns", *READING_KEYS), key)
    path = files.path(section, key)
    columns = names(section["columns"], (*key, "columns")) if "columns" in section else named
    reading = reading_options(section, key)
    with under(key):
        table = read_table(path, columns=columns, **reading)
    # Listed coefficients follow the order of `columns`, and not that of the file.
    return table[columns] if columns and set(columns) == set(table.columns) else table
