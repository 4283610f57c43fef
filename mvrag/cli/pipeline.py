"""Commands that set up, run and inspect the pipeline."""

import json
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from mvrag.cli.options import AsJson, Given, Workdir, command, open_workspace
from mvrag.common import MVRAGError

commands = Typer()


@command(commands)
def init(
    given: Given,
    folder: Annotated[Path, Argument(metavar="[DIR]")] = Path(),
    profile: Annotated[str | None, Option(help="The profile to name, whose values the file shows.")] = None,
    everything: Annotated[bool, Option("--all", help="Every setting, and not only the first few.")] = False,
) -> None:
    """Write a commented mvrag.yaml, or the file of --config, with the values of --set."""
    from mvrag.config.loading import CONFIG_FILE, commented_config, given_values

    path = given.file or folder / CONFIG_FILE
    if path.exists():
        raise MVRAGError(f"{path} already exists. Move it away first, or give another folder.")
    text = commented_config(given_values(None, given.overrides({"profile": profile})), everything=everything)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    print(path)


@command(commands)
def run(
    given: Given,
    assets: Annotated[list[str] | None, Argument(metavar="[ASSET]...", help="Default: all.")] = None,
    profile: Annotated[
        str | None,
        Option(help="demo, finetune, paper or starter.  [default: the work folder's; finetune with your data; demo]"),
    ] = None,
    objects: Annotated[Path | None, Option(metavar="DIR", help="Your 3D files.")] = None,
    photos: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Your photos: the corpus and, by folder, the classes.")
    ] = None,
    name: Annotated[
        str | None,
        Option(
            "--name", metavar="NAME", help="Run an experiment, which keeps its report and model and serves neither."
        ),
    ] = None,
    workdir: Workdir = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what the run would do, and stop.")] = False,
) -> None:
    """Materialize these assets and what they need."""
    from mvrag.runs.dry_run import describe
    from mvrag.runs.launching import launcher
    from mvrag.store.experiments import checked_name, for_run

    name = None if name is None else checked_name(name)
    settings = given.for_run({"profile": profile, "objects.folder": objects, "corpus.folders": photos})
    planned = launcher().planned_assets(assets or [], experiment=bool(name))
    if dry_run:
        print("\n".join(describe(settings, planned, workdir, name)))
        return
    workspace = for_run(open_workspace(workdir, create=True), name)
    launcher().materialize(assets or [], settings, workspace)
    if "eval_report" in planned:
        print(workspace.root / workspace.summary("eval_report")["report"])


@command(commands)
def status(workdir: Workdir = None, as_json: AsJson = False) -> None:
    """Show what each asset's last run computed, reused, rejected and failed, and the files that it skipped."""
    from mvrag.sources.ledger import other_counts, skipped_lines
    from mvrag.store.manifest import STATES

    headers = open_workspace(workdir).headers()
    counts = {asset: header["counts"] | other_counts(header["facts"]) for asset, header in headers.items()}
    if as_json:
        print(json.dumps(counts, indent=2))
        return
    columns = (*STATES, "side_files", "skipped")
    for asset, cells in {"asset": columns, **{asset: row.values() for asset, row in counts.items()}}.items():
        print(f"{asset:18}", *(f"{cell:>10}" for cell in cells))
    for asset, header in headers.items():
        for line in skipped_lines(header["facts"]):
            print(f"{asset}: {line}")


@command(commands)
def ui(
    given: Given,
    workdir: Workdir = None,
    port: Annotated[int, Option(min=1, max=65534, help="On 127.0.0.1. The report takes the next one.")] = 3000,
) -> None:
    """Start the Dagster UI and its daemon on the work folder's instance."""
    from mvrag.config.loading import UI_SETTINGS, given_values
    from mvrag.runs.launching import launcher

    if any(given):
        given.load()
        os.environ[UI_SETTINGS] = json.dumps(given_values(None, given.overrides({})))
    if given.file:
        os.environ["MVRAG_CONFIG"] = str(given.file.expanduser().resolve())
    launcher().serve(open_workspace(workdir, create=True), port)
