"""Commands that look after a work folder."""

import logging
from typing import Annotated

from typer import Exit, Option, Typer

from mvrag.cli.options import Workdir, command, open_workspace

commands = Typer()
log = logging.getLogger(__name__)


@command(commands)
def gc(
    workdir: Workdir = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Say what would be freed, and stop.")] = False,
) -> None:
    """Delete the stored items that neither an asset's last run nor a promoted model uses."""
    from mvrag.store.upkeep import collect_garbage

    freed = collect_garbage(open_workspace(workdir), dry_run=dry_run)
    for stage, (count, size) in sorted(freed.items()):
        print(f"{stage:20} {count:>9} items {size / 1e6:>10.1f} MB")
    log.info("%s %.1f MB", "Would free" if dry_run else "Freed", sum(size for _, size in freed.values()) / 1e6)


@command(commands)
def verify(workdir: Workdir = None) -> None:
    """Check every stored item against its checksums. The next run repairs what this finds."""
    from mvrag.store import upkeep

    problems = upkeep.verify(open_workspace(workdir))
    for key, problem in problems.items():
        print(f"store/{key}: {problem}")
    log.info("Run the pipeline again to repair these." if problems else "Every stored item is whole.")
    raise Exit(bool(problems))


@command(commands)
def rollback(workdir: Workdir = None) -> None:
    """Go back to the model that was promoted before the current one."""
    from mvrag.training.promotion import roll_back

    print(roll_back(open_workspace(workdir)))
