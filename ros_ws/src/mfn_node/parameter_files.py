"""Whom a parameter file addresses. rclpy merges a file's sections, and does not say."""

import re
import sys
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError
from ruamel.yaml.nodes import MappingNode, Node

from mfn_pipeline.errors import MfnError

DEFAULT_NAME = "mfn_node"
_SECTION = "ros__parameters"


def wildcard_parameters(node_name: str) -> set[str]:
    """The names that this process's files give to any node, under a section such as `/**`.

    `node_name` is fully qualified. Raises `MfnError` if a file is meant for this node under another
    name or namespace, since ROS would skip that file, and its masks with it.
    """
    names: set[str] = set()
    for path in (Path(b) for a, b in pairwise(sys.argv) if a == "--params-file"):
        entries = list(_entries(path))
        # This is rclpy's rule: `/*` stands for one part of a name, and `/**` for any number.
        ours = [e for e in entries if re.fullmatch(e[0].replace("/*", r"(/\w+)"), node_name)]
        names |= {name for section, name in ours if section.endswith("*")}
        for section, _ in () if ours else entries:
            if section.rpartition("/")[2] in (DEFAULT_NAME, node_name.rpartition("/")[2]):
                raise MfnError(
                    f"{path} has parameters for {section} and none for this node, {node_name}; "
                    f"name the section {node_name} or /**"
                )
    return names


def _entries(path: Path) -> Iterator[tuple[str, str]]:
    """The section and the name of each parameter. Both may be nested, and may repeat."""
    try:
        documents = list(YAML(typ="safe").compose_all(path.read_bytes()))
    except YAMLError as error:
        raise MfnError(f"{path} is not YAML: {error}") from error
    for keys in (keys for document in documents for keys in _leaves(document)):
        if _SECTION in keys:
            depth = keys.index(_SECTION)
            yield "/" + "/".join(keys[:depth]).lstrip("/"), ".".join(keys[depth + 1 :])


def _leaves(tree: Node, *keys: str) -> Iterator[tuple[str, ...]]:
    if isinstance(tree, MappingNode):
        for key, branch in tree.value:
            yield from _leaves(branch, *keys, key.value)
    else:
        yield keys
