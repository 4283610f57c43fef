"""The pipeline, run from Python."""

import multiprocessing
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from mvrag.common.errors import MVRAGError
from mvrag.config.loading import default_config_file, load_config
from mvrag.runs.layout import launcher
from mvrag.store import Workspace
from mvrag.store.workspace import default_workdir
from mvrag_model.tuning import tuned_process


def run(
    *assets: str,
    workdir: str | Path | None = None,
    config: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Workspace:
    """Materialize these assets and what they need, as `mvrag run` does. `settings` are nested, or have dotted names."""
    # Set while a worker imports the user's script. It would wait for ever on the lock that its parent holds.
    if getattr(multiprocessing.current_process(), "_inheriting", False):
        raise MVRAGError('Call mvrag.run under `if __name__ == "__main__":`, since its workers import your script.')
    values = load_config(Path(config) if config else default_config_file(), settings)
    workspace = Workspace.create(Path(workdir or default_workdir()))
    with tuned_process():
        launcher().materialize(assets, values, workspace)
    return workspace
