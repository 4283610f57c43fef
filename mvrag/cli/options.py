"""Options that several commands share, and the settings that every command takes."""

from collections.abc import Callable
from functools import partial, wraps
from inspect import Parameter, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option, Typer

if TYPE_CHECKING:
    from mvrag.config import Config
    from mvrag.runs.settings import Asked
    from mvrag.store import Workspace

Workdir = Annotated[Path | None, Option(metavar="DIR", help="The work folder.  [default: MVRAG_WORKDIR, or ./work]")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Photos = Annotated[Path | None, Option(metavar="DIR", help="Photos or parquet lists, indexed on first use.")]
Count = Annotated[int | None, Option("--count", "-k", min=1, max=16, help="Most references.  [default: 4]")]
MinCoverage = Annotated[
    float | None, Option(min=0, max=1, help="1 takes only the very thing, 0.7 also near matches, and 0 any BM25 hit.")
]
Web = Annotated[
    bool | None, Option("--web/--no-web", help="Send the prompt to Wikimedia Commons and Openverse for photos.")
]
Pinned = Annotated[
    list[Path] | None, Option("--image", "--pin", metavar="FILE", help="Always use this photo. Repeatable.")
]
Excluded = Annotated[list[Path] | None, Option(metavar="FILE", help="Never use this photo. Repeatable.")]
ServingWorkdir = Annotated[Path | None, Option(metavar="DIR", help="Use this work folder's index and model.")]
ModelName = Annotated[
    str | None, Option(metavar="ID|PATH|starter", help="[default: the work folder's, or yosepyossi/mvrag]")
]
ResultsFolder = Annotated[Path, Option(metavar="DIR", help="Gets a new folder for each result.")]
Fast = Annotated[bool, Option("--fast", help="Fewer steps, at some cost in accuracy.")]
Device = Annotated[str | None, Option(help="cuda, cuda:1, mps or cpu.  [default: the best]")]
Precision = Annotated[str | None, Option(help="float32, bfloat16 or float16.  [default: the fastest]")]
_File = Annotated[Path | None, Option(metavar="FILE", help="The settings.  [default: MVRAG_CONFIG, or ./mvrag.yaml]")]
_Assignments = Annotated[
    list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting, such as training.steps=100.")
]


class Given(NamedTuple):
    """A command's --config and --set."""

    file: Path | None
    assignments: list[str]

    def overrides(self, flags: dict[str, Any]) -> dict[str, Any]:
        """`flags` are the settings that the command's other options stand for."""
        from mvrag.config.loading import parse_assignments

        chosen = {name: value for name, value in flags.items() if value not in (None, [])}
        return chosen | parse_assignments(self.assignments)

    def for_run(self, flags: dict[str, Any]) -> Asked:
        """Checked, but not yet joined with what the work folder keeps."""
        from mvrag.config.loading import default_config_file
        from mvrag.runs.settings import Asked

        self.load(flags)
        return Asked(self.file or default_config_file(), self.overrides(flags))

    def load(self, flags: dict[str, Any] | None = None, start: str | dict[str, Any] = "demo") -> Config:
        from mvrag.config.loading import default_config_file, load_config

        return load_config(self.file or default_config_file(), self.overrides(flags or {}), start=start)


def command(group: Typer, name: str | None = None) -> Callable[[Callable[..., None]], None]:
    """Adds --config and --set, for the function's parameter `given`."""

    def register(function: Callable[..., None]) -> None:
        parameters = dict(signature(function).parameters)
        uses_settings = parameters.pop("given", None)

        @wraps(function)
        def call(config: Path | None, assignments: list[str] | None, **arguments: Any) -> None:
            given = Given(config, assignments or [])
            if uses_settings:
                arguments["given"] = given
            elif any(given):
                given.load()  # No setting changes this command, but a mistake is still named.
            function(**arguments)

        option = partial(Parameter, kind=Parameter.KEYWORD_ONLY, default=None)
        added = [option("config", annotation=_File), option("assignments", annotation=_Assignments)]
        vars(call)["__signature__"] = signature(function).replace(parameters=[*parameters.values(), *added])
        group.command(name)(call)

    return register


def open_workspace(workdir: Path | None, *, create: bool = False) -> Workspace:
    from mvrag.store import Workspace

    return Workspace.create(workdir) if create else Workspace(workdir)
