"""Commands that list, compare and publish the runs of a work folder."""

import json
import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from mvrag.cli.options import AsJson, Workdir, command, open_workspace

commands = Typer()
log = logging.getLogger(__name__)
_Run = Annotated[str, Argument(metavar="NAME", help="An experiment, latest or previous.")]


@command(commands)
def runs(
    delete: Annotated[
        list[str] | None, Option(metavar="NAME", help="Delete this experiment and its report. Repeatable.")
    ] = None,
    workdir: Workdir = None,
    as_json: AsJson = False,
) -> None:
    """List the experiments beside the work folder's own run, with their scores and the settings that differ."""
    from mvrag.runs.experiment import delete_experiments
    from mvrag.runs.listing import list_runs, run_lines

    workspace = open_workspace(workdir)
    if delete:
        delete_experiments(workspace, delete)
        log.info("`mvrag gc` frees what no other run uses.")
    found = list_runs(workspace)
    if as_json:
        print(json.dumps(found, indent=2))
    elif found:
        print("\n".join(run_lines(found)))
    else:
        log.info("%s has no runs yet. `mvrag run --name NAME` starts an experiment.", workspace.root)


@command(commands)
def compare(first: _Run, second: _Run, workdir: Workdir = None, as_json: AsJson = False) -> None:
    """Show the settings that differ, the second run's paired differences from the first, and the cases that moved."""
    from mvrag.runs.comparing import compare_runs, comparison_lines
    from mvrag.runs.listing import scored_run

    workspace = open_workspace(workdir)
    result = compare_runs(scored_run(workspace, first), scored_run(workspace, second))
    print(json.dumps(result, indent=2) if as_json else "\n".join(comparison_lines(result)))


@command(commands)
def export(
    out: Annotated[Path, Argument(metavar="DIR", help="A new folder.")],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="An experiment, or latest.  [default: the promoted model]")
    ] = None,
    workdir: Workdir = None,
) -> None:
    """Write a model, its card and its credits as a folder for `hf upload`."""
    from mvrag.runs.export import export_model

    export_model(open_workspace(workdir), name, out.expanduser())
    log.info("The card names no licence for the weights. Read its credits, and add one before you upload it.")
    print(out)
