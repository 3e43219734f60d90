"""Filling the HTML templates. Every value is escaped unless a template marks it safe."""

from typing import Any


def render(template: str, **fields: Any) -> str:
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader("bayessim.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template(template).render(fields)
