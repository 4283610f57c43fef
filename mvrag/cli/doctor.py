"""The `doctor` command."""

from itertools import chain
from typing import Annotated

from typer import Exit, Option, Typer

from mvrag.cli.options import AsJson, Workdir, command

commands = Typer()


@command(commands)
def doctor(
    workdir: Workdir = None,
    as_json: AsJson = False,
    benchmark: Annotated[
        bool, Option("--benchmark", help="Also time generation and training at full size, with no download.")
    ] = False,
) -> None:
    """Check the device, driver, memory, compiler, Blender, Java, disk and cached models. Downloads nothing."""
    from mvrag.runs.installation import installation
    from mvrag_model.checkup.findings import report
    from mvrag_model.checkup.hardware import hardware
    from mvrag_model.checkup.speed import speed

    raise Exit(not report(chain(hardware(), installation(workdir), speed() if benchmark else ()), as_json))
