"""The shipped experiments, as files that work in any folder."""

import re
from pathlib import Path

from ruamel.yaml import YAML

from bayessim.core import InputError

_PACKAGE = Path(__file__).parents[1]
# A wheel carries `configs` and `experiments` within the package; a checkout has them beside it.
_HOME = _PACKAGE / "examples" if (_PACKAGE / "examples").is_dir() else _PACKAGE.parent
_NEEDED_FILE = re.compile(r"(?<=file: )[\w./-]+\.\w+")


def example_files(name: str) -> tuple[bytes, dict[str, bytes]]:
    """The config, and by name the files that it now expects beside it."""
    configs = {path.stem: path for path in sorted((_HOME / "configs").glob("*.yaml"))}
    if name not in configs:
        raise InputError(f"There is no example {name!r}. The examples are:\n{_listing(configs)}")
    text = configs[name].read_text(encoding="utf-8")
    needed = [configs[name].parent / path for path in _NEEDED_FILE.findall(text)]
    beside = _NEEDED_FILE.sub(lambda path: Path(path[0]).name, text)
    return beside.encode(), {path.name: path.read_bytes() for path in needed}


def _listing(configs: dict[str, Path]) -> str:
    reader, width = YAML(typ="safe", pure=True), max(map(len, configs))
    descriptions = {
        name: reader.load(path).get("description", "") for name, path in configs.items()
    }
    return "\n".join(f"  {name:<{width}}  {words.strip()}" for name, words in descriptions.items())
