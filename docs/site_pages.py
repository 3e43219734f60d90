"""MkDocs hooks that make the site's home page, its menu and its API reference.

The home page is the README, and the menu is the README's table of pages.
"""

import re
from pathlib import Path

from mkdocs.structure.files import File

import bayessim as bs

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text("utf-8")
REFERENCE = {"bayessim": bs, "bayessim.analysis": bs.analysis, "bayessim.plots": bs.plots}


def on_config(config):
    manual = README.partition("## Manual")[2]
    pages = re.findall(r"\[([^\]]+)\]\(docs/([^)]+\.md)\)", manual)
    config.nav = [
        {"Home": "index.md"},
        {"Manual": [{title: page} for title, page in pages]},
        {"API reference": [{name: f"api/{name}.md"} for name in REFERENCE]},
        {"Changelog": "changelog.md"},
    ]


def on_files(files, config):
    pages = {
        "index.md": README.replace("](docs/", "](").replace("](CHANGELOG.md", "](changelog.md"),
        "changelog.md": (ROOT / "CHANGELOG.md").read_text("utf-8").replace("](docs/", "]("),
        "LICENSE": (ROOT / "LICENSE").read_text("utf-8"),
    }
    for name, module in REFERENCE.items():
        pages[f"api/{name}.md"] = _reference(name, module)
    for path, content in pages.items():
        files.append(File.generated(config, path, content=content))


def _reference(name, module):
    entries = [f"# {name}", module.__doc__]
    for member in sorted(module.__all__, key=str.lower):
        if f"{name}.{member}" not in REFERENCE:
            definition = getattr(module, member)
            entries.append(f"::: {definition.__module__}.{definition.__qualname__}")
    return "\n\n".join(entries)
