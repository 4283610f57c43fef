"""The one resource that every asset uses: the run's settings and work folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import dagster as dg

from mvrag.common.errors import MVRAGError
from mvrag.config import Config
from mvrag.config.loading import default_config_file, load_config
from mvrag.store import Manifest, Store, Workspace
from mvrag.store.workspace import default_workdir
from mvrag_model.tuning import tuned_process

from .abandoned import fail_abandoned_runs, record_process
from .launchpad import run_config_schema


@dataclass(frozen=True)
class Project:
    config: Config
    workspace: Workspace

    @property
    def store(self) -> Store:
        return Store(self.workspace, self.config.compute)

    def read(self, asset: str) -> Manifest:
        return self.workspace.read_manifest(asset)


@contextmanager
def user_errors() -> Iterator[None]:
    """Shows an error that the user can fix as the step's failure message."""
    try:
        yield
    except MVRAGError as error:
        raise dg.Failure(str(error), allow_retries=False) from None
    except OSError as error:
        raise dg.Failure(f"{error}. Finished items are kept: mend this and run again.") from error


@dg.resource(config_schema=run_config_schema(), description="The run's settings and work folder.")
def project_resource(context: dg.InitResourceContext) -> Iterator[Project]:
    if context.instance and context.run:
        record_process(context.instance, context.run.run_id)
        fail_abandoned_runs(context.instance)
    overrides = dict(context.resource_config or {})
    workdir = Path(overrides.pop("workdir", None) or default_workdir())
    file = overrides.pop("config_file", default_config_file())
    with user_errors():
        project = Project(load_config(Path(file) if file else None, overrides), Workspace.create(workdir))
    with project.workspace.exclusive(), tuned_process():
        yield project
