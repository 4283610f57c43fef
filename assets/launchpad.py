"""The settings as Dagster run config, so that the launchpad completes, checks and explains them."""

from typing import Any

import dagster as dg
from pydantic import Field, create_model

from mvrag.config.schema import Setting

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}


def _type(schema: dict[str, Any]) -> Any:
    if schema.get("type") == "array":
        return list[_type(schema.get("items") or schema["prefixItems"][0])]  # type: ignore[misc]
    return _TYPES.get(schema.get("type", ""), Any)


def optional(description: str) -> Any:
    """A factory, so that Dagster sees no default: what is left out comes from the settings file and the profile."""
    return Field(default_factory=lambda: None, description=description)


def config_class(name: str, group: Setting, base: Any = dg.Config) -> Any:
    fields: dict[str, Any] = {
        key: (config_class(key, one) if one.children else _type(one.schema) | None, optional(one.description))
        for key, one in group.children.items()
    }
    return create_model(name, __base__=base, **fields)
