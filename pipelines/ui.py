"""Starts the Dagster UI and daemon for `mvrag ui`, beside a server for the reports that the UI links to."""

import os
import runpy
import sys
import threading
import warnings
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import mvrag
from mvrag.common import MVRAGError
from mvrag.runs.instance import LOOPBACK, REPORT_URL, dagster_home, report_url
from mvrag.store import Workspace

from . import assets
from .history import open_instance


def serve(workspace: Workspace, port: int) -> None:
    handler = partial(SimpleHTTPRequestHandler, directory=str(workspace.root / "reports"))
    try:
        reports = ThreadingHTTPServer((LOOPBACK, port + 1), handler)
    except OSError as error:
        raise MVRAGError(
            f"The UI needs ports {port} and {port + 1} ({error.strerror}). Give another --port."
        ) from error
    threading.Thread(target=reports.serve_forever, daemon=True).start()
    home = str(dagster_home(workspace))
    os.environ.update({"MVRAG_WORKDIR": str(workspace.root), "DAGSTER_HOME": home})
    os.environ.setdefault(REPORT_URL, report_url(port))
    with open_instance(workspace) as instance:
        assets.fail_abandoned_runs(instance)
    # Dagster searches its working directory first, where a user's own assets.py might lie.
    location = ["-m", f"{__package__}.definitions", "-d", str(Path(mvrag.__file__).parents[1])]
    sys.argv = ["dagster", "dev", *location, "--host", LOOPBACK, "--port", str(port)]
    # `dg dev` supersedes it, but needs a project folder, which an installed wheel does not have.
    warnings.filterwarnings("ignore", "Function `dev_command` is superseded")
    runpy.run_module("dagster", run_name="__main__")
