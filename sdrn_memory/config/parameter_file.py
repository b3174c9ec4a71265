"""Reads a ROS 2 parameter file as ROS does, so that one file serves node and command line."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from sdrn_memory.config.declaration import suggestion
from sdrn_memory.config.keys import GENERAL
from sdrn_memory.config.settings import is_foreign

MAX_FILE_BYTES = 1_000_000
_MARKER = "ros__parameters"
_DEFAULT_NODE = "sdrn_memory"
_BOOLEANS = {
    spelling: truth
    for truth, words in ((True, "y yes true on"), (False, "n no false off"))
    for word in words.split()
    for spelling in (word, word.title(), word.upper())
}


class NodeParameters(NamedTuple):
    """A node's full name, and its parameters by dotted key."""

    node: str
    parameters: dict[str, Any]


def read_parameters(path: Path, node: str | None = None, needed: bool = True) -> NodeParameters:
    """The parameters that the file gives to `node`: by default, to its only memory node.

    `needed=False` is for one of a running node's files. It may have nothing for that node, and
    all that ROS would refuse in it is refused with its line.
    """
    try:
        sections = _read_sections(path, strict=not needed)
        node = "/" + node.strip("/") if node else _only_memory_node(sections)
        matching = {name: section for name, section in sections.items() if _matches(name, node)}
        if needed and not matching:
            raise ValueError(f"nothing is set for {node}, only for {', '.join(sections)}")
        for name, section in matching.items():
            if not name.endswith("*") and (key := next(filter(is_foreign, section), None)):
                raise ValueError(f"{key[:200]!r} is not a setting{suggestion(key, GENERAL)}")
    except (yaml.YAMLError, ValueError) as error:
        raise ValueError(f"{path}: {' '.join(str(error).split())}") from None
    except RecursionError:
        raise ValueError(f"{path}: it is nested too deeply") from None
    given = {key: value for section in matching.values() for key, value in section.items()}
    return NodeParameters(node, given)


def _read_sections(path: Path, strict: bool) -> dict[str, dict[str, Any]]:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise ValueError(f"a parameter file may have at most {MAX_FILE_BYTES} bytes")
    sections: dict[str, dict[str, Any]] = {}
    with path.open("rb") as file:
        roots = [root for root in yaml.compose_all(file, yaml.SafeLoader) if root.value]
    for keys, leaf in (each for root in roots for each in _leaves(root, (), set())):
        where = f"line {leaf.start_mark.line + 1}"
        if _MARKER not in keys[:-1]:
            hint = next(filter(None, (suggestion(key, [_MARKER]) for key in keys[:-1])), "")
            raise ValueError(f"{where}: settings go under '/**:' and then '{_MARKER}:'{hint}")
        split = keys.index(_MARKER)
        name = "/" + "/".join(key.strip("/") for key in keys[:split])
        section, key = sections.setdefault(name, {}), ".".join(keys[split + 1 :])
        if key in section and not is_foreign(key):  # ROS lets the later one win.
            raise ValueError(f"{where}: {key} is set twice")
        section[key] = _value(leaf, f"{where}: {key}", strict)
    if not sections:
        raise ValueError("it holds no settings")
    return sections


def _leaves(
    node: yaml.Node, keys: tuple[str, ...], seen: set[int]
) -> Iterator[tuple[tuple[str, ...], yaml.Node]]:
    where = f"line {node.start_mark.line + 1}"
    if id(node) in seen:
        raise ValueError(f"{where}: ROS does not allow YAML aliases")
    seen.add(id(node))
    if not (isinstance(node, yaml.MappingNode) and node.value):
        yield keys, node
        return
    for key, child in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise ValueError(f"{where}: a key must be plain text")
        yield from _leaves(child, (*keys, key.value), seen)


def _value(node: yaml.Node, where: str, strict: bool = False) -> Any:
    """ROS types values itself, unlike YAML 1.1: 1e-3 is a number and y is true."""
    if isinstance(node, yaml.SequenceNode):
        if not all(isinstance(item, yaml.ScalarNode) for item in node.value):
            raise ValueError(f"{where}: a list may hold only numbers or text")
        items = [_value(item, where) for item in node.value]
        kinds = set(map(type, items))
        if len(kinds) > 1 and strict:
            raise ValueError(
                f"{where}: ROS wants a list's items to be of one type: write 1.0 for 1 among "
                'fractions, and "y", "n" or digits in quotes among text'
            )
        return items
    if isinstance(node, yaml.ScalarNode) and node.style:
        return node.value
    if not node.value:
        raise ValueError(f"{where} has no value")
    for number in (int, float):
        try:
            return number(node.value)
        except ValueError:
            continue
    return _BOOLEANS.get(node.value, node.value)


def _only_memory_node(sections: dict[str, dict[str, Any]]) -> str:
    """The node that the file is about. It may hold other nodes too, as Nav2's does."""
    names = [
        name
        for name, section in sections.items()
        if name.endswith(f"/{_DEFAULT_NODE}") or any(key.startswith("channels.") for key in section)
    ]
    named = [name for name in names if "*" not in name]
    if len(named) > 1:
        raise ValueError(f"it sets up {' and '.join(named)}: choose one with --node")
    pattern = (named or names or list(sections))[0]
    return re.sub(r"/\*+$", f"/{_DEFAULT_NODE}", pattern).replace("/**", "")


def _matches(pattern: str, node: str) -> bool:
    """In a ROS node name, * stands for one part and ** for any number of them."""
    parts = node.split("/")
    reached = {0}
    for wanted in pattern.split("/"):
        if wanted == "**" and reached:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {at + 1 for at in reached if at < len(parts) and wanted in ("*", parts[at])}
    return len(parts) in reached
