"""The Dagster instance of a work folder."""

import os
from pathlib import Path

from mvrag.common.layout import PROJECT_ROOT
from mvrag.store import Workspace
from mvrag.store.workspace import atomic_text

LOOPBACK = "127.0.0.1"
REPORT_URL = "MVRAG_REPORT_URL"


def report_url(ui_port: int = 3000) -> str:
    """Where `mvrag ui` serves the report. A page may not link to a file."""
    return os.environ.get(REPORT_URL) or f"http://{LOOPBACK}:{ui_port + 1}/latest/"


def dagster_home(workspace: Workspace) -> Path:
    """DAGSTER_HOME, or else a folder in the work folder. A dagster.yaml that is already there is kept."""
    home = Path(os.environ.get("DAGSTER_HOME") or workspace.root / "dagster").expanduser().resolve()
    if not (home / "dagster.yaml").exists():
        # Whole or not at all: an empty file would switch telemetry on.
        with atomic_text(home / "dagster.yaml") as file:
            file.write((PROJECT_ROOT / "dagster.yaml").read_text(encoding="utf-8"))
    return home
