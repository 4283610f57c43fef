"""The one resource that every asset uses: the run's settings and work folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import dagster as dg
from pydantic import Field, create_model

from mvrag.common import MVRAGError
from mvrag.config import Config
from mvrag.config.loading import default_config_file
from mvrag.config.schema import Setting, settings_tree
from mvrag.runs.experiment import check_settings, pin_upstream
from mvrag.runs.settings import Asked, RunSettings, run_settings
from mvrag.runs.steps import Step, upstream_of
from mvrag.store import Store, Workspace
from mvrag.store.experiments import for_run
from mvrag.store.workspace import MARKER
from mvrag_model.tuning import tuned_process

from .abandoned import fail_abandoned_runs, interrupt_if_terminated, polling, record_process
from .history import EXPERIMENT_TAG, last_workdir, record_workdir, steps_of

# YAML reads 1e-4 as text, which Dagster would refuse as a float. Our own loader checks those.
_TYPES = {"string": str, "integer": int, "boolean": bool}
STEPS: dict[str, Step] = {}


@dataclass
class Project:
    workspace: Workspace
    assets: list[str]
    """Those of this run."""
    read_settings: Callable[[], RunSettings]
    checked: bool = False

    @cached_property
    def settings(self) -> RunSettings:
        """Read by the first step, whose failure the UI shows more plainly than a resource's."""
        from mvrag.runs.preflight import settled

        with user_errors():
            settings = self.read_settings()
            settings = settings._replace(config=settled(settings.config, self.workspace))
            check_settings(self.workspace, settings.config)
            pin_upstream(self.workspace, upstream_of(self.assets, STEPS))
            return settings

    @property
    def config(self) -> Config:
        return self.settings.config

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

    workdir: str | None = optional("The work folder. Default: that of the upstream assets, MVRAG_WORKDIR, or ./work.")
    config_file: str | None = optional("A settings file. Default: MVRAG_CONFIG, or ./mvrag.yaml.")
    name: str | None = optional("Makes this an experiment, which changes nothing that the work folder serves.")

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Project]:
        instance, run = context.instance, context.run
        assert instance and run
        record_process(instance, run.run_id)
        fail_abandoned_runs(instance)
        # Not from the fields, which cannot tell a null from a setting that was left out.
        options = dict(context.resource_config or {})
        experiment = options.pop("name", None)
        assets = [name for name in steps_of(instance, run) if name in STEPS]
        assets = [name for name in assets if not (experiment and STEPS[name].serves)]
        # Checks that run alone may look at any asset.
        upstream = upstream_of(assets, STEPS) if assets else list(STEPS)
        again = not options and (len(assets) == 1 or bool(upstream and run.asset_selection))
        workdir = options.pop("workdir", None)
        with user_errors():
            if not workdir and (again or upstream) and run.tags.get("dagster/from_ui"):
                workdir = _existing(last_workdir(instance, [*upstream, *assets] if again else upstream))
            default_file = None if "config_file" in options else default_config_file()
            file = options.pop("config_file", None)
            workspace = for_run(Workspace.create(Path(workdir) if workdir else None), experiment)
        record_workdir(instance, run.run_id, workspace.root)
        # A re-execution starts with its parent's tags, and may have lost the name.
        if workspace.experiment or EXPERIMENT_TAG in run.tags:
            instance.add_run_tags(run.run_id, {EXPERIMENT_TAG: workspace.experiment or ""})
        asked = Asked(Path(file) if file else None, options)
        read = partial(
            run_settings, asked, workspace, assets=assets, upstream=upstream, again=again, default_file=default_file
        )
        with polling(partial(interrupt_if_terminated, instance, run.run_id)), workspace.exclusive(), tuned_process():
            yield Project(workspace, assets, read)


def _existing(workdir: Path | None) -> Path | None:
    if workdir and not (workdir / MARKER).exists():
        remedy = "Put it back, or give its new place as `workdir` in the launchpad."
        raise MVRAGError(f"What this run builds on was made in {workdir}, which is gone. {remedy}")
    return workdir
