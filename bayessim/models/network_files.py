"""Reading a discrete Bayesian network from a file, with pgmpy.

pgmpy's parsers expect the layout that pgmpy itself writes. So each kind of file is first put in
that layout, and each table that comes back is checked.
"""

import gzip
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote, unquote
from xml.etree import ElementTree

import numpy as np

from bayessim.core import InputError
from bayessim.core.limits import LIMITS, check_limit
from bayessim.numerics.arrays import Floats

_SIZE_LIMIT = "bytes in a network file"
_ROUNDING = 0.011  # of a sum of probabilities that were written to two decimals


class Node(NamedTuple):
    states: tuple[str, ...]
    parents: tuple[str, ...]
    table: Floats  # P(state | parents): an axis for each parent, and then the node's own


def read_network(path: Path) -> dict[str, Node]:
    """The nodes by name, in the file's order."""
    is_compressed = path.suffix.lower() == ".gz"
    suffix = (path.with_suffix("") if is_compressed else path).suffix.lower()
    if suffix not in _READERS:
        raise InputError(
            f"{path} is not a network file; its name must end in {', '.join(_READERS)}."
        )
    try:
        from pgmpy import readwrite
    except ImportError:
        raise InputError(
            "Reading a network needs pgmpy; install bayessim with its `networks` extra."
        ) from None
    try:
        with gzip.open(path) if is_compressed else path.open("rb") as file:
            content = file.read(LIMITS[_SIZE_LIMIT] + 1)
        check_limit(_SIZE_LIMIT, len(content))
        network = _READERS[suffix](readwrite, content)
        if not network.nodes:
            raise InputError("It declares no variables.")
        return {name: _node(network, name) for name in network.nodes}
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as that.") from None
    except KeyError as error:
        raise InputError(f"{path} uses {error}, which it does not declare.") from error
    except Exception as error:  # the parsers raise whatever a malformed file happens to cause
        kind = suffix[1:].upper()
        raise InputError(f"{path} cannot be read as {kind}: {error}") from error


def _node(network: Any, name: str) -> Node:
    distribution = next((each for each in network.cpds if each.variable == name), None)
    if distribution is None:
        raise InputError(f"{name!r} has no table of probabilities.")
    states = tuple(distribution.state_names[name])
    parents = tuple(distribution.variables[1:])
    table = np.moveaxis(np.array(distribution.values, dtype=float), 0, -1)
    totals = table.sum(axis=-1)
    is_valid = (abs(totals - 1) <= _ROUNDING) & (table >= 0).all(axis=-1)
    if not is_valid.all():
        row = np.unravel_index(is_valid.argmin(), is_valid.shape)
        conditions = [
            f"{parent} = {distribution.state_names[parent][state]}"
            for parent, state in zip(parents, row, strict=True)
        ]
        given = f" given {', '.join(conditions)}" if conditions else ""
        raise InputError(
            f"The probabilities of {name!r}{given} are {table[row].tolist()}; they must sum to 1."
        )
    return Node(states, parents, table / totals[..., None])


def _text(content: bytes) -> str:
    """With one spelling of each accented letter, and plain spaces and line ends."""
    text = unicodedata.normalize("NFC", content.decode("utf-8-sig")).replace("\xa0", " ")
    return "\n".join(text.splitlines()) + "\n"


def _read_bif(readwrite: Any, content: bytes) -> Any:
    # A block must end its line. The brace that closes a list of states has a semicolon after it.
    text = re.sub(r"\}(?!\s*;)", "}\n", _text(content))
    return readwrite.BIFReader(string=text).get_model()


def _read_net(readwrite: Any, content: bytes) -> Any:
    """Hugin's format. Comments go, and quoted text is escaped, so that a state may have spaces."""

    def tidied(match: re.Match[str]) -> str:
        quoted = match.group("quoted")
        return "" if quoted is None else f'"{quote(quoted, safe="")}" '

    text = re.sub(r'"(?P<quoted>(?:[^"\\]|\\.)*)"|%.*', tidied, _text(content))
    if re.search(r"\b(continuous|function)\s+node\b|^\s*(decision|utility)\s+\w+\s*\{", text, re.M):
        raise InputError("Only discrete chance nodes can be read; write other models in PyMC.")
    return readwrite.NETReader(string=re.sub(r"\s+", " ", text)).get_model(unquote)


def _read_xdsl(readwrite: Any, content: bytes) -> Any:
    """GeNIe's format. pgmpy would skip any node that is not a plain table."""
    root = _xml(content)
    for node in root.iterfind("nodes/*"):
        if node.tag == "deterministic":
            states = [state.get("id") for state in node.iterfind("state")]
            results = node.findtext("resultingstates", "").split()
            ones = (str(int(state == result)) for result in results for state in states)
            ElementTree.SubElement(node, "probabilities").text = " ".join(ones)
            node.tag = "cpt"
        if node.tag != "cpt":
            raise InputError(
                f"{node.get('id')!r} is a {node.tag} node; save it as a general chance node."
            )
    return readwrite.XDSLReader(string=ElementTree.tostring(root, "unicode")).get_model()


def _read_xmlbif(readwrite: Any, content: bytes) -> Any:
    root = _xml(content)
    for variable in root.iter("VARIABLE"):
        for note in variable.findall("PROPERTY"):  # free text, which pgmpy tries to parse
            variable.remove(note)
    return readwrite.XMLBIFReader(string=ElementTree.tostring(root, "unicode")).get_model()


def _xml(content: bytes) -> ElementTree.Element:
    """The document, with single spaces between the words of each element."""
    root = ElementTree.fromstring(content)
    for element in root.iter():
        element.text = " ".join((element.text or "").split())
    return root


_READERS: dict[str, Callable[[Any, bytes], Any]] = {
    ".bif": _read_bif,
    ".net": _read_net,
    ".xdsl": _read_xdsl,
    ".xmlbif": _read_xmlbif,
}
