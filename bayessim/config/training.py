"""The `training` and `sample_size` sections, with their populations and measures built."""

from typing import Any

from bayessim.config import populations
from bayessim.config.files import ConfigFiles
from bayessim.core.sections import check_keys, mapping, under


def sections_used(config: dict[str, Any]) -> dict[str, Any]:
    """Training under other priors or gaps also depends on the deployed population's sections."""
    training = config.get("training")
    source = training.get("population") if isinstance(training, dict) else None
    needed = populations.KEYS if _varies_deployed(source) else ()
    return {key: config[key] for key in ("training", *needed) if key in config}


def settings(files: ConfigFiles, sections: dict[str, Any]) -> Any:
    """The `training` section as `Study` takes it, from those that `sections_used` gives."""
    training = _with_own_measures(sections.get("training"), ("training", "measures"), files)
    if not isinstance(training, dict) or training.get("population") is None:
        return training
    key = ("training", "population")
    source = mapping(training["population"], key, "{priors: {healthy: 0.5, sick: 0.5}}")
    if _varies_deployed(source):
        check_keys(source, ["priors", "missing"], key)
        stated = sections | source
    else:
        check_keys(source, [*populations.KEYS, "priors"], key)
        stated = source
    with under(key):
        population = populations.population(stated, files)
        if "priors" in source:
            population = population.with_priors(source["priors"])
    return training | {"population": population}


def goal(files: ConfigFiles, section: Any) -> Any:
    """The `sample_size` section as `Study` takes it."""
    return _with_own_measures(section, ("sample_size", "measure"), files)


def _varies_deployed(source: Any) -> bool:
    """True for a training population that is the deployed one with other priors or other gaps."""
    if not isinstance(source, dict):
        return False
    return "priors" in source or source.keys() == {"missing"}


def _with_own_measures(section: Any, key: tuple[str, str], files: ConfigFiles) -> Any:
    """The section, with the function for each `{file: ..., function: ...}` listed at `key`."""
    _, field = key
    if not isinstance(section, dict) or section.get(field) is None:
        return section
    entries = section[field] if isinstance(section[field], list) else [section[field]]
    measures = [
        files.function(entry, (*key, index)) if isinstance(entry, dict) else entry
        for index, entry in enumerate(entries)
    ]
    return section | {field: measures if isinstance(section[field], list) else measures[0]}
