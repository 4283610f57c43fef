"""Commands about the training data."""

import json
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Typer

from mvrag.cli.options import AsJson, Workdir, command
from mvrag.common import MVRAGError

commands = Typer()


@command(commands)
def credits(
    path: Annotated[Path | None, Argument(metavar="[CHECKPOINT|WORKDIR]", help="Default: the work folder.")] = None,
    workdir: Workdir = None,
    as_json: AsJson = False,
) -> None:
    """List the author and licence of everything that a model was trained on, as CSV."""
    from mvrag.common.text import write_csv
    from mvrag.store import Workspace
    from mvrag.store.workspace import MARKER
    from mvrag.training.credits import COLUMNS, read_credits
    from mvrag.training.stages import trained_model

    if path and workdir:
        raise MVRAGError("Give a checkpoint or --workdir, not both.")
    if path is None or (path / MARKER).exists():
        workspace = Workspace(path or workdir)
        if (model := trained_model(workspace)) is None:
            raise MVRAGError(f"{workspace.root} has trained no model yet. Run `mvrag run training_run` first.")
        path = Path(model)
    rows = read_credits(path)
    if as_json:
        print(json.dumps(rows, indent=2))
    else:
        write_csv(rows, sys.stdout, COLUMNS)
