"""Commands that look after a work folder."""

import logging
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from mvrag.cli.options import Workdir, command, open_workspace

commands = Typer()
log = logging.getLogger(__name__)


@command(commands)
def gc(
    workdir: Workdir = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would be freed, and stop.")] = False,
) -> None:
    """Delete the stored items that no last run, experiment, interrupted run or rating uses. Promoted models stay."""
    from mvrag.store.upkeep import collect_garbage

    freed = collect_garbage(open_workspace(workdir), dry_run=dry_run)
    for stage, (count, size) in sorted(freed.items()):
        print(f"{stage:20} {count:>9} items {size / 1e6:>10.1f} MB")
    log.info("%s %.1f MB", "Would free" if dry_run else "Freed", sum(size for _, size in freed.values()) / 1e6)


@command(commands)
def verify(workdir: Workdir = None) -> None:
    """Check every stored item against its checksums. The next run repairs what this finds."""
    from mvrag.store import upkeep
    from mvrag.store.promoted import serving
    from mvrag.store.workspace import model_source

    workspace = open_workspace(workdir)
    problems = upkeep.verify(workspace)
    for key, problem in problems.items():
        print(f"{key}: {problem}")
    log.info("Run the pipeline again to repair these." if problems else "Every stored item is whole.")
    if problems and (model := serving(workspace)):
        log.info("`mvrag generate` uses %s, which is whole.", model_source(workspace, model))
    raise Exit(bool(problems))


@command(commands)
def promote(
    name: Annotated[str | None, Argument(metavar="[NAME]", help="An experiment.")] = None, workdir: Workdir = None
) -> None:
    """Serve an experiment's model, or the last one that was trained without a name, whatever its verdict."""
    from mvrag.evaluation.report.promotion import show_promotions
    from mvrag.store.experiments import existing
    from mvrag.training.promotion import promote_by_hand

    workspace = open_workspace(workdir)
    print(promote_by_hand(existing(workspace, name)))
    show_promotions(workspace)


@command(commands)
def rollback(workdir: Workdir = None) -> None:
    """Go back to the model that served before the current one: an earlier promotion, or the starting checkpoint."""
    from mvrag.evaluation.report.promotion import show_promotions
    from mvrag.training.promotion import roll_back

    workspace = open_workspace(workdir)
    print(roll_back(workspace))
    show_promotions(workspace)
