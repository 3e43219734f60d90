"""A config file as a `Study`."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from bayessim.config import classifiers, document, populations, training
from bayessim.config.files import ConfigFiles
from bayessim.config.placeholders import axes_used, placeholders, varying
from bayessim.config.solving import Goal
from bayessim.core import InputError, Problem
from bayessim.core.errors import suggest
from bayessim.core.sections import check_keys, mapping, text, under
from bayessim.study.design import Study

_PROBLEM = (*populations.KEYS, "costs")
_PASSED_AS_WRITTEN = ("simulation", "analysis", "seed")
_SETTINGS = ("classifiers", "rules", "training", "sample_size", *_PASSED_AS_WRITTEN)
_KEYS = (*_PROBLEM, *_SETTINGS, "sweep", "name", "description")


def load_study(path: str | os.PathLike[str]) -> Study:
    """Read the study that a config states, and build and check every cell of its sweep.

    Parameters
    ----------
    path : str or path
        A YAML or JSON file. Paths inside it start at its folder.

    Returns
    -------
    Study
        Ready for `run`. A fault raises `InputError` with its file, line and key.

    Examples
    --------
    >>> import bayessim as bs
    >>> list(bs.load_study("configs/two_normals.yaml").cells[0].classifiers)
    ['lda', 'qda', 'naive_bayes', 'logistic', 'knn']
    """
    with document.locating(Path(path)):
        study = _study(Path(path))
        study.cells  # noqa: B018  (a fault found here can be given its line)
        return study


def load_problem(path: str | os.PathLike[str], /, **values: Any) -> Problem:
    """Read the population and costs that a config states.

    Parameters
    ----------
    path : str or path
        A YAML or JSON file.
    **values : any
        A value for each `$name` that the population or costs use, on the sweep's grid or off it.
        An axis with a single value needs none.

    Returns
    -------
    Problem

    Examples
    --------
    >>> import bayessim as bs
    >>> bs.load_problem("configs/two_normals.yaml").classes
    ('healthy', 'sick')
    """
    with document.locating(Path(path)):
        return _study(Path(path)).problem_at(values)


def _study(path: Path) -> Study:
    config = mapping(document.read(path), (), "the one that `bayessim init` writes")
    check_keys(config, _KEYS, ())
    # A heading with everything under it commented out is no setting.
    given = {key: section for key, section in config.items() if section is not None}
    files = ConfigFiles(path.parent)
    problem_sections = {key: given[key] for key in _PROBLEM if key in given}
    sweep = mapping(given.get("sweep", {}), ("sweep",), "{shift: [2, 3, 4]}")
    swept = partial(varying, sweep=sweep)
    problem = swept(problem_sections, partial(_problem, files))
    goal = Goal.of(given, problem)
    _check_placeholders(given, sweep if goal is None else {goal.parameter: [], **sweep})
    if goal is not None:
        given, problem = goal.as_an_axis(given)
        for name, key in placeholders({key: given.get(key) for key in _SETTINGS}):
            if name not in given["sweep"]:
                message = f"${name} is solved anew in each cell, so only the problem can use it."
                raise InputError(message, key)
    settings = {
        key: swept(given[key], lambda section: section)
        for key in _PASSED_AS_WRITTEN
        if key in given
    }
    if "rules" in given:
        settings["rules"] = swept(given["rules"], partial(_rules, files))
    if "sample_size" in given:
        settings["sample_size"] = swept(given["sample_size"], partial(training.goal, files))
    return Study(
        problem,
        swept(given.get("classifiers"), classifiers.estimators),
        swept(training.sections_used(given), partial(training.settings, files)),
        **settings,
        sweep=given.get("sweep", {}),
        name=text(given.get("name", path.stem), ("name",)),
        description=text(given.get("description", ""), ("description",)).strip(),
        config=config,
        sources=files.hashes,
    )


def _check_placeholders(config: dict[str, Any], axes: dict[str, Any]) -> None:
    sections = {key: config.get(key) for key in (*_PROBLEM, *_SETTINGS)}
    for name, key in placeholders(sections):
        if name not in axes:
            remedy = suggest(name, axes) if axes else f"Add, say, sweep: {{{name}: [1, 2]}}."
            raise InputError(f"${name} is not an axis of the sweep. {remedy}", key)
    used = axes_used(sections, axes)
    for name in axes:
        if name not in used:
            remedy = f"write ${name} in place of a whole value, with no sign or arithmetic"
            raise InputError(f"Nothing uses the axis {name!r}; {remedy}.", ("sweep", name))


def _problem(files: ConfigFiles, sections: dict[str, Any]) -> Problem:
    population = populations.population(sections, files)
    with under(("costs",)):
        return Problem(population, sections.get("costs"))


def _rules(files: ConfigFiles, section: Any) -> dict[str, Any]:
    """Each rule's function, with any `args` fixed as its further keywords."""
    example = "{file: rules.py, function: two_of_three}"
    rules = {}
    for name, entry in mapping(section, ("rules",), f"{{score: {example}}}").items():
        key = ("rules", name)
        source = dict(mapping(entry, key, example))
        check_keys(source, ("file", "function", "args"), key)
        arguments = mapping(source.pop("args", None) or {}, (*key, "args"), "{cutoff: 2}")
        function = files.function(source, key)
        rules[name] = partial(function, **arguments) if arguments else function
    return rules
