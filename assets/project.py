"""The one resource that every asset uses: the run's settings and work folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field, create_model

from mvrag.common import MVRAGError
from mvrag.config import Config
from mvrag.config.loading import default_config_file, load_config
from mvrag.config.schema import Setting, settings_tree
from mvrag.store import Store, Workspace
from mvrag_model.tuning import tuned_process

from .abandoned import fail_abandoned_runs, record_process

_TYPES = {"string": str, "integer": int, "number": float, "boolean": bool}


@dataclass
class Project:
    config: Config
    workspace: Workspace
    checked: bool = False

    def store(self, *reads: str) -> Store:
        return Store(self.workspace.limited_to(reads), self.config.compute)


@contextmanager
def user_errors() -> Iterator[None]:
    """Shows an error that the user can fix as the step's failure message."""
    try:
        yield
    except MVRAGError as error:
        raise dg.Failure(str(error), allow_retries=False) from None
    except OSError as error:
        raise dg.Failure(f"{error}. Finished items are kept: mend this and run again.") from error


def _type(schema: dict[str, Any]) -> Any:
    if schema.get("type") == "array":
        return list[_type(schema.get("items") or schema["prefixItems"][0])]  # type: ignore[misc]
    return _TYPES.get(schema.get("type", ""), Any)


def optional(description: str) -> Any:
    """A factory, so that Dagster sees no default: what is left out comes from the settings file and the profile."""
    return Field(default_factory=lambda: None, description=description)


def config_class(name: str, group: Setting, base: Any = dg.Config) -> Any:
    """The settings as Dagster run config, so that the launchpad completes, checks and explains them."""
    fields: dict[str, Any] = {}
    for key, one in group.children.items():
        fields[key] = config_class(key, one) if one.children else _type(one.schema) | None, optional(one.description)
    return create_model(name, __base__=base, **fields)


class ProjectResource(config_class("Settings", settings_tree(), dg.ConfigurableResource)):  # type: ignore[misc]
    """The run's settings and work folder."""

    workdir: str | None = optional("The work folder. Default: MVRAG_WORKDIR, or ./work.")
    config_file: str | None = optional("A settings file. Default: MVRAG_CONFIG, or ./mvrag.yaml.")

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Project]:
        if context.instance and context.run:
            record_process(context.instance, context.run.run_id)
            fail_abandoned_runs(context.instance)
        # Not from the fields, which cannot tell a null from a setting that was left out.
        overrides = dict(context.resource_config or {})
        workdir = overrides.pop("workdir", None)
        with user_errors():
            file = overrides.pop("config_file") if "config_file" in overrides else default_config_file()
            config = load_config(Path(file) if file else None, overrides)
            workspace = Workspace.create(Path(workdir) if workdir else None)
        with workspace.exclusive(), tuned_process():
            yield Project(config, workspace)
