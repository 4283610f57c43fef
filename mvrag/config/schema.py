"""The settings as a tree with help texts, from which mvrag.yaml and the launchpad are made."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic import create_model

from mvrag.config import Config
from mvrag.config.base import Settings
from mvrag_model.training.settings import LoopSettings


@dataclass(frozen=True)
class Setting:
    description: str
    schema: dict[str, Any]
    """JSON Schema of a value other than null."""
    nullable: bool
    children: dict[str, Setting]

    @property
    def holds_paths(self) -> bool:
        return self.schema.get("items", self.schema).get("format") == "path"

    def walk(self, prefix: str = "") -> Iterator[tuple[str, Setting]]:
        for name, child in self.children.items():
            yield prefix + name, child
            yield from child.walk(f"{prefix}{name}.")


@cache
def settings_tree() -> Setting:
    whole = Config.model_json_schema()
    # pydantic finds no docstring for a field that a dataclass inherits.
    loop = create_model("Holder", __base__=Settings, loop=LoopSettings).model_json_schema()["$defs"]["LoopSettings"]
    for kind in LoopSettings.__subclasses__():
        for name, field in loop["properties"].items():
            whole["$defs"][kind.__name__]["properties"][name].setdefault("description", field["description"])

    def node(field: dict[str, Any]) -> Setting:
        options = [option for option in field.get("anyOf", [field]) if option.get("type") != "null"]
        schema = options[0] if len(options) == 1 else {}
        if "$ref" in schema:
            schema = whole["$defs"][schema["$ref"].rpartition("/")[2]]
        children = {name: node(child) for name, child in schema.get("properties", {}).items()}
        description = " ".join(field.get("description", "").split())
        return Setting(description, schema, {"type": "null"} in field.get("anyOf", []), children)

    return node(whole)
