"""The `data` section: a population fitted to a table."""

from typing import Any

from bayessim.config.files import ConfigFiles
from bayessim.config.model import built_model
from bayessim.config.table_file import READING_KEYS, reading_options
from bayessim.core import Population
from bayessim.core.sections import check_keys, mapping, names, text, under

_KEY = ("data",)
_COLUMNS = ("label", "features", "ignore", "categorical")
_FITTING = ("family", "components", "priors")


def population(section: Any, files: ConfigFiles) -> Population:
    from bayessim.data.reading import open_table
    from bayessim.fitting import from_data  # loads scikit-learn

    section = mapping(section, _KEY, "{file: patients.csv, label: diagnosis, family: gaussian}")
    known = ("file", *_COLUMNS, "model", *_FITTING, *READING_KEYS)
    check_keys(section, known, _KEY, required=["file", "label"])
    given = {key: value for key, value in section.items() if value is not None}
    path = files.path(section, _KEY)
    label = text(section["label"], (*_KEY, "label"))
    features = names(given.get("features", []), (*_KEY, "features"))
    ignore = names(given.get("ignore", []), (*_KEY, "ignore"))
    categorical = names(given.get("categorical", []), (*_KEY, "categorical"))
    reading = reading_options(given, _KEY)
    fitting = {key: given[key] for key in _FITTING if key in given}
    with under(_KEY):
        if "model" in given:
            fitting["model"] = built_model(given["model"], files)
        table = open_table(path, **reading)
        return from_data(
            table,
            label,
            features=features or None,
            ignore=ignore,
            categorical=categorical,
            **fitting,
        )
