"""The `network` section: a Bayesian network from a file."""

from typing import Any

from bayessim.config.files import ConfigFiles
from bayessim.core import Population
from bayessim.core.sections import check_keys, mapping, names, text, under
from bayessim.models import from_network

_KEY = ("network",)


def population(section: Any, files: ConfigFiles) -> Population:
    section = mapping(section, _KEY, "{file: clinic.bif, label: Disease}")
    check_keys(section, ("file", "label", "features"), _KEY, required=["file", "label"])
    path = files.path(section, _KEY)
    label = text(section["label"], (*_KEY, "label"))
    features = names(section["features"], (*_KEY, "features")) if "features" in section else None
    with under(_KEY):
        return from_network(path, label, features)
