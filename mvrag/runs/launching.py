"""The pipeline, run from Python, and the Dagster instance of its work folder."""

import multiprocessing
import os
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from mvrag.common import MVRAGError
from mvrag.common.layout import PIPELINES, PROJECT_ROOT
from mvrag.config.loading import default_config_file, load_config
from mvrag.runs.settings import Asked
from mvrag.runs.steps import Step
from mvrag.store import Workspace
from mvrag.store.experiments import checked_name, for_run
from mvrag.store.workspace import atomic_text
from mvrag_model.tuning import rare_collections


def dagster_home(workspace: Workspace) -> Path:
    """DAGSTER_HOME, or else a folder in the work folder. A dagster.yaml that is already there is kept."""
    home = Path(os.environ.get("DAGSTER_HOME") or workspace.root / "dagster").expanduser().resolve()
    if not (home / "dagster.yaml").exists():
        # Whole or not at all: an empty file would switch telemetry on.
        with atomic_text(home / "dagster.yaml") as file:
            file.write((PROJECT_ROOT / "dagster.yaml").read_text(encoding="utf-8"))
    return home


class Launcher(Protocol):
    def planned_assets(self, names: Sequence[str], *, experiment: bool = ...) -> dict[str, Step]: ...

    def materialize(self, names: Sequence[str], asked: Asked, workspace: Workspace, job: str = ...) -> None: ...

    def serve(self, workspace: Workspace, port: int) -> None: ...


def launcher() -> Launcher:
    """The one way up to the orchestration, which has another name in a wheel than in a checkout."""
    return import_module(f"{PIPELINES}.launch")


def run(
    *assets: str,
    workdir: str | Path | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    name: str | None = None,
) -> Workspace:
    """Materialize these assets and what they need, as `mvrag run` does. `settings` are nested, or have dotted names."""
    # Set while a worker imports the user's script. It would wait for ever on the lock that its parent holds.
    if getattr(multiprocessing.current_process(), "_inheriting", False):
        raise MVRAGError('Call mvrag.run under `if __name__ == "__main__":`, since its workers import your script.')
    asked = Asked(Path(config) if config else default_config_file(), settings or {})
    load_config(*asked)  # A mistake in them leaves no work folder.
    name = None if name is None else checked_name(name)
    workspace = for_run(Workspace.create(Path(workdir) if workdir else None), name)
    with rare_collections():
        launcher().materialize(assets, asked, workspace)
    return workspace
