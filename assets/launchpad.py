"""The settings as Dagster run config, so that the launchpad completes, checks and explains them."""

from typing import Any

import dagster as dg

from mvrag.config.schema import Setting, settings_tree

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}


def _type(schema: dict[str, Any]) -> Any:
    if schema.get("type") == "array":
        return [_type(schema.get("items") or schema["prefixItems"][0])]
    return _TYPES.get(schema.get("type", ""), dg.Any)


def _field(setting: Setting) -> dg.Field:
    # No defaults here: what is left out comes from the settings file and the profile.
    kind = _fields(setting) if setting.children else _type(setting.schema)
    return dg.Field(dg.Noneable(kind) if setting.nullable else kind, is_required=False, description=setting.description)


def _fields(group: Setting) -> dict[str, dg.Field]:
    return {name: _field(child) for name, child in group.children.items()}


def run_config_schema() -> dict[str, dg.Field]:
    return {
        "workdir": dg.Field(str, is_required=False, description="The work folder. Default: MVRAG_WORKDIR, or ./work."),
        "config_file": dg.Field(
            dg.Noneable(str),
            is_required=False,
            description="A settings file. Default: MVRAG_CONFIG, or ./mvrag.yaml.",
        ),
        **_fields(settings_tree()),
    }
