"""Commands that set up, run and inspect the pipeline."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from mvrag.cli.options import AsJson, Assignments, Workdir
from mvrag.common.errors import MVRAGError

if TYPE_CHECKING:
    from mvrag.store import Workspace

commands = Typer()


def open_workspace(workdir: Path | None) -> "Workspace":
    from mvrag.store import Workspace
    from mvrag.store.workspace import default_workdir

    return Workspace(workdir or default_workdir())


@commands.command()
def init(
    folder: Annotated[Path, Argument(metavar="[DIR]")] = Path(),
    profile: Annotated[str, Option(help="The profile whose values the file shows.")] = "demo",
) -> None:
    """Write a commented mvrag.yaml."""
    from mvrag.config.loading import CONFIG_FILE, commented_config

    path = folder / CONFIG_FILE
    if path.exists():
        raise MVRAGError(f"{path} already exists. Move it away first, or give another folder.")
    text = commented_config(profile)
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    print(path)


@commands.command()
def run(
    assets: Annotated[list[str] | None, Argument(metavar="[ASSET]...", help="Default: all.")] = None,
    profile: Annotated[str | None, Option(help="demo, finetune, paper or starter.  [default: demo]")] = None,
    config: Annotated[Path | None, Option(metavar="FILE", help="[default: MVRAG_CONFIG, or ./mvrag.yaml]")] = None,
    objects: Annotated[Path | None, Option(metavar="DIR", help="Your 3D files.")] = None,
    photos: Annotated[
        list[Path] | None, Option(metavar="DIR", help="Your photos: the corpus and, by folder, the classes.")
    ] = None,
    workdir: Workdir = None,
    assignments: Assignments = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what the run would do, and stop.")] = False,
) -> None:
    """Materialize these assets and what they need."""
    from mvrag.config.loading import default_config_file, load_config, parse_assignments
    from mvrag.runs.dry_run import describe
    from mvrag.runs.layout import launcher
    from mvrag.store import Workspace
    from mvrag.store.workspace import default_workdir

    flags: dict[str, Any] = {
        "profile": profile,
        "objects.folder": objects and str(objects),
        "corpus.folders": photos and [str(folder) for folder in photos],
    }
    overrides = {name: value for name, value in flags.items() if value} | parse_assignments(assignments or [])
    settings = load_config(config or default_config_file(), overrides)
    planned = launcher().planned_assets(assets or [])
    if dry_run:
        print("\n".join(describe(settings, planned, workdir or default_workdir())))
        return
    workspace = Workspace.create(workdir or default_workdir())
    launcher().materialize(assets or [], settings, workspace)
    if "eval_report" in planned:
        print(workspace.root / workspace.headers()["eval_report"]["facts"]["report"])


@commands.command()
def status(workdir: Workdir = None, as_json: AsJson = False) -> None:
    """Show what each asset's last run computed, reused, rejected and failed."""
    from mvrag.store.manifest import STATES

    counts = {asset: header["counts"] for asset, header in open_workspace(workdir).headers().items()}
    if as_json:
        print(json.dumps(counts, indent=2))
        return
    for asset, cells in {"asset": STATES, **{asset: row.values() for asset, row in counts.items()}}.items():
        print(f"{asset:18}", *(f"{cell:>9}" for cell in cells))


@commands.command()
def ui(
    workdir: Workdir = None,
    port: Annotated[int, Option(min=1, max=65534, help="On 127.0.0.1. The report takes the next one.")] = 3000,
) -> None:
    """Start the Dagster UI and its daemon on the work folder's instance."""
    from mvrag.runs.layout import launcher
    from mvrag.store import Workspace
    from mvrag.store.workspace import default_workdir

    launcher("ui").serve(Workspace.create(workdir or default_workdir()), port)
