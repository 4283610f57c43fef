"""What Blender's importer would lose of a glTF's nodes: their visibility, and the last digits of far positions."""

from typing import Any

import numpy as np

VISIBILITY = "KHR_node_visibility"
# The importer turns a node's extras into properties of its object.
HIDDEN = "hidden_by_file"
# From here on, 32 bits no longer hold thousandths.
FAR = 1e4


def settle_nodes(tree: dict[str, Any]) -> None:
    nodes = tree.get("nodes", [])
    hidden = [node for node in nodes if node.get("extensions", {}).get(VISIBILITY, {}).get("visible") is False]
    while hidden:
        if (node := hidden.pop()).get("extras") != {HIDDEN: 1}:
            node["extras"] = {HIDDEN: 1}
            hidden += [nodes[child] for child in node.get("children", [])]
    tree["extensionsRequired"] = [name for name in tree.get("extensionsRequired", []) if name != VISIBILITY]

    for siblings in [node.get("children", []) for node in nodes] + [s.get("nodes", []) for s in tree.get("scenes", [])]:
        # Siblings that are all far off get a parent that holds the distance.
        if len(siblings) > 1 and all(np.abs(position(nodes[index])).max() > FAR for index in siblings):
            origin = position(nodes[siblings[0]]).astype(np.float32).astype(float)
            for node in (nodes[index] for index in siblings):
                move(node, (position(node) - origin).tolist())
            nodes.append({"translation": origin.tolist(), "children": siblings.copy()})
            siblings[:] = [len(nodes) - 1]


def position(node: dict[str, Any]) -> np.ndarray:
    return np.array(node["matrix"][12:15] if "matrix" in node else node.get("translation", [0, 0, 0]), float)


def move(node: dict[str, Any], to: list[float]) -> None:
    if "matrix" in node:
        node["matrix"][12:15] = to
    else:
        node["translation"] = to
