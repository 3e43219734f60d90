"""A config file as a `Study`."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from bayessim.config import classes, classifiers, data, document
from bayessim.config.model_file import ModelFiles
from bayessim.config.placeholders import placeholders, varying
from bayessim.config.solving import with_solved_axis
from bayessim.core import InputError, Population, Problem
from bayessim.core.errors import suggest
from bayessim.core.sections import check_keys, mapping, text, under
from bayessim.study.design import Study

_SOURCES = ("classes", "model", "data")
_POPULATION = (*_SOURCES, "levels", "evidence")
_PROBLEM = (*_POPULATION, "costs")
_SETTINGS = ("classifiers", "training", "simulation", "sample_size", "analysis", "seed")
_KEYS = (*_PROBLEM, *_SETTINGS, "sweep", "name", "description")


def load_study(path: str | os.PathLike[str]) -> Study:
    """The study that a YAML or JSON file states, with every cell of its sweep built and checked."""
    with document.locating(Path(path)):
        study = _study(Path(path))
        study.cells  # noqa: B018  (a fault found here can be given its line)
        return study


def load_problem(path: str | os.PathLike[str], /, **values: Any) -> Problem:
    """The population and costs of a config. Keywords give values to the `$names` that they use.

    >>> load_problem("configs/two_normals.yaml").classes
    ('healthy', 'sick')
    """
    with document.locating(Path(path)):
        return _study(Path(path)).problem_at(values)


def _study(path: Path) -> Study:
    config = mapping(document.read(path), (), "the one that `bayessim init` writes")
    check_keys(config, _KEYS, ())
    # A heading with everything under it commented out is no setting.
    given = {key: section for key, section in config.items() if section is not None}
    models = ModelFiles(path.parent)
    problem = varying(
        {key: given[key] for key in _PROBLEM if key in given}, partial(_problem, models)
    )
    given = with_solved_axis(given, problem)
    _check_placeholders(given)
    plain = [key for key in _SETTINGS[2:] if key in given]
    return Study(
        problem,
        varying(given.get("classifiers"), classifiers.estimators),
        varying(_training_sections(given), partial(_training, models)),
        **{key: varying(given[key], lambda section: section) for key in plain},
        sweep=given.get("sweep", {}),
        name=text(given.get("name", path.stem), ("name",)),
        description=text(given.get("description", ""), ("description",)).strip(),
        config=config,
        sources=models.hashes,
    )


def _check_placeholders(config: dict[str, Any]) -> None:
    axes = mapping(config.get("sweep", {}), ("sweep",), "{shift: [2, 3, 4]}")
    used = dict(placeholders({key: config.get(key) for key in (*_PROBLEM, *_SETTINGS)}))
    for name, key in used.items():
        if name not in axes:
            remedy = suggest(name, axes) if axes else f"Add, say, sweep: {{{name}: [1, 2]}}."
            raise InputError(f"${name} is not an axis of the sweep. {remedy}", key)
    for name in axes:
        if name not in used:
            remedy = f"write ${name} in place of a whole value, with no sign or arithmetic"
            raise InputError(f"Nothing uses the axis {name!r}; {remedy}.", ("sweep", name))


def _problem(models: ModelFiles, sections: dict[str, Any]) -> Problem:
    population = _population(models, sections)
    with under(("costs",)):
        return Problem(population, sections.get("costs"))


def _population(models: ModelFiles, sections: dict[str, Any]) -> Population:
    if len(found := [key for key in _SOURCES if key in sections]) != 1:
        has = " and ".join(found) or "no population"
        raise InputError(f"This has {has}; give one of classes, model and data.", (*found[1:2],))
    if "classes" in sections:
        return classes.population(
            sections["classes"], sections.get("levels"), sections.get("evidence")
        )
    for key in sections.keys() & {"levels", "evidence"}:
        raise InputError(f"{key} goes with classes alone; remove it.", (key,))
    if "data" in sections:
        return data.population(sections["data"], models)
    return models.population(sections["model"])


def _training_sections(config: dict[str, Any]) -> dict[str, Any]:
    """Training under other priors also depends on the deployed population, and on its axes."""
    training = config.get("training")
    source = training.get("population") if isinstance(training, dict) else None
    needed = _POPULATION if isinstance(source, dict) and "priors" in source else ()
    return {key: config[key] for key in ("training", *needed) if key in config}


def _training(models: ModelFiles, sections: dict[str, Any]) -> Any:
    training, key = sections.get("training"), ("training", "population")
    if not isinstance(training, dict) or training.get("population") is None:
        return training
    source = mapping(training["population"], key, "{priors: {healthy: 0.5, sick: 0.5}}")
    check_keys(source, ["priors"] if "priors" in source else [*_POPULATION, "priors"], key)
    with under(key):
        population = _population(models, sections if "priors" in source else source)
        if "priors" in source:
            population = population.with_priors(source["priors"])
    return training | {"population": population}
