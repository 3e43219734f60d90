"""The public names are visible to editors, load lazily, and are documented."""

import inspect
import re
import subprocess
import sys

import pytest

import bayessim as bs

PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in (bs, bs.analysis, bs.plots)
    for name in module.__all__
}
FUNCTIONS = {name: each for name, each in PUBLIC.items() if inspect.isfunction(each)}
CLASSES = {name: each for name, each in PUBLIC.items() if inspect.isclass(each)}


def documented_parameters(definition):
    headings = re.findall(r"^(\S.*?) :(?: |$)", inspect.getdoc(definition), re.MULTILINE)
    return {name.lstrip("*") for heading in headings for name in heading.split(", ")}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_documents_each_parameter_its_result_and_an_example(name):
    function = FUNCTIONS[name]
    assert set(inspect.signature(function).parameters) <= documented_parameters(function)
    assert "Returns\n---" in inspect.getdoc(function)
    assert "Examples\n---" in inspect.getdoc(function)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_no_function_hides_its_keywords(name):
    parameters = inspect.signature(FUNCTIONS[name]).parameters.values()
    assert "options" not in [p.name for p in parameters if p.kind is p.VAR_KEYWORD]


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_has_an_example(name):
    assert "Examples\n---" in inspect.getdoc(CLASSES[name])


def test_the_import_loads_no_heavy_library():
    code = "import sys, bayessim; print({'numpy', 'pymc', 'sklearn'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_an_unknown_name_is_an_attribute_error():
    with pytest.raises(AttributeError, match="riskk"):
        bs.riskk  # noqa: B018
