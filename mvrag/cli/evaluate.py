"""Commands that evaluate a model, score other methods, build a benchmark, and run a user study."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from mvrag.cli.options import AsJson, Given, Workdir, command, open_workspace
from mvrag.common import MVRAGError

if TYPE_CHECKING:
    from mvrag.evaluation.report.tables import Table

commands = Typer()
benchmark_commands = Typer(help="Build a benchmark, or export one for other methods.", no_args_is_help=True)
ratings_commands = Typer(help="Run the paper's user study.", no_args_is_help=True)
commands.add_typer(benchmark_commands, name="benchmark")
commands.add_typer(ratings_commands, name="ratings")
log = logging.getLogger(__name__)


def _print(tables: Sequence[Table], as_json: bool) -> None:
    if as_json:
        found = {table.id: {row.name: row.cells for row in table.rows} for table in tables}
        missing = {name: reason for table in tables for reason, names in table.missing.items() for name in names}
        print(json.dumps(found | {"not_computed": missing, "note": tables[0].note}, indent=2))
        return
    for table in tables:
        print(f"{table.title}. {table.note}")
        width = max(len(row.name) for row in table.rows)
        for name, column in table.columns.items():
            for row in (row for row in table.rows if name in row.cells):
                cell, digits = row.cells[name], column.digits
                interval = "" if cell["low"] is None else f"{cell['low']:.{digits}f} to {cell['high']:.{digits}f}"
                sample = "".join(f", {cell[part]} {part}" for part in ("views", "photos") if part in cell)
                print(f"  {name:18}{row.name:{width}}{cell['value']:9.{digits}f}  {interval:18}n={cell['n']}{sample}")
    for reason, names in tables[0].missing.items():
        print(f"Not computed: {', '.join(names)}. {reason}")


def _only[Value](option: str, values: Sequence[Value] | None, remedy: str) -> Value | None:
    """The parser would keep the last in silence, and the report would pass for that of both."""
    if len(distinct := dict.fromkeys(values or [])) > 1:
        raise MVRAGError(f"{option} takes one value, and was given {' and '.join(map(str, distinct))}. {remedy}")
    return next(iter(distinct), None)


@command(commands)
def evaluate(
    given: Given,
    models: Annotated[
        list[str] | None, Option("--model", metavar="ID|PATH|starter", help="[default: the last training run]")
    ] = None,
    benchmarks: Annotated[
        list[Path] | None, Option("--benchmark", metavar="DIR", help="Photos to score against.")
    ] = None,
    studies: Annotated[
        list[str] | None, Option("--study", metavar="NAME", help="all, or one of evaluation.studies. Repeatable.")
    ] = None,
    views: Annotated[list[Path] | None, Option(metavar="DIR", help="Another method's views. Repeatable.")] = None,
    profile: Annotated[str | None, Option(help="[default: as for `mvrag run`]")] = None,
    workdir: Workdir = None,
) -> None:
    """Run the evaluate job, which does not train the model again, and print the report's path."""
    from mvrag.runs.launching import launcher

    model = _only("--model", models, "Evaluate one after the other: each report compares itself with the one before.")
    benchmark = _only("--benchmark", benchmarks, "Evaluate on one after the other.")
    model = str(Path(model).resolve()) if model and Path(model).exists() else model
    flags: dict[str, Any] = {"profile": profile, "evaluation.checkpoint": model, "benchmark.folder": benchmark}
    flags |= {"evaluation.studies": studies, "evaluation.views": views}
    settings, workspace = given.for_run(flags), open_workspace(workdir, create=True)
    if not given.load(flags).evaluation.checkpoint:
        workspace.read_manifest("training_run")
    launcher().materialize([], settings, workspace, "evaluate")
    print(workspace.root / workspace.summary("eval_report")["report"])


@command(commands)
def score(
    given: Given,
    views: Annotated[Path, Argument(metavar="VIEWS_DIR", help="A folder of four views for each prompt.")],
    benchmark: Annotated[Path, Option(metavar="DIR", help="Photos or true views of each prompt, or a work folder.")],
    in_3d: Annotated[bool, Option("--3d", help="Also reconstruct, and score 18 novel views.")] = False,
    profile: Annotated[
        str | None, Option(help="[default: mvrag.yaml's; or finetune, and demo for views under 256 px]")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Score any method's views, beside the trivial baselines."""
    from platformdirs import user_cache_path

    from mvrag.benchmark.cases import choose_cases
    from mvrag.evaluation.outside import score_folder, suitable_profile
    from mvrag.store import Manifest, Store, Workspace
    from mvrag.store.workspace import MARKER

    views = views.expanduser().resolve()
    flags: dict[str, Any] = {"profile": profile, "evaluation.studies": ["metrics"], "benchmark.folder": benchmark}
    # Nothing is retrieved, so every photo can be scored against.
    flags |= {"benchmark.references": "corpus", "benchmark.max_cases": 10**6}
    settings = given.load(flags, suitable_profile(views))
    is_workdir = (benchmark / MARKER).exists()
    workspace = Workspace.create(benchmark if is_workdir else user_cache_path("mvrag") / "scores")
    store = Store(workspace, settings.compute)
    with workspace.exclusive():
        cases = workspace.read_manifest("benchmark") if is_workdir else choose_cases(store, settings, Manifest([]))
        tables, dropped = score_folder(store, settings, views, cases, in_3d)
    for row in cases.dropped + dropped:
        log.warning("Left out %s: %s", row.id, row.reason)
    _print(tables, as_json)


@command(commands)
def report(
    source: Annotated[Path, Argument(metavar="REPORT|WORKDIR", help="A report's folder, or a work folder.")],
    out: Annotated[Path, Option(metavar="DIR", help="A new folder.")],
    compare_with: Annotated[Path | None, Option(metavar="REPORT|WORKDIR", help="An earlier run.")] = None,
) -> None:
    """Build a report again from its own record, without any model."""
    from mvrag.evaluation.report.files import rebuild

    print(rebuild(source, out, compare_with))


@command(benchmark_commands)
def build(
    given: Given,
    out: Annotated[Path, Argument(metavar="DIR", help="A new folder.")],
    count: Annotated[int, Option(min=1, max=5000, help="Most concepts.")] = 196,
    topic: Annotated[str | None, Option(help="What kinds of object the LLM is to name.")] = None,
    names: Annotated[
        list[str] | None, Option("--name", help="Your own name, in place of the LLM's. Repeatable.")
    ] = None,
    workdir: Workdir = None,
) -> None:
    """Make a benchmark of rare objects: names from an LLM, photos from Wikimedia Commons, and captions."""
    from mvrag.benchmark.builder import TOPIC, build_benchmark
    from mvrag.store import Store

    settings, workspace = given.load(), open_workspace(workdir, create=True)
    if settings.corpus.captioning.backend == "none":
        log.info("Captions will be Commons' titles. For a model's, set corpus.captioning.backend.")
    with workspace.exclusive():
        found = build_benchmark(Store(workspace, settings.compute), settings, out, names or [], topic or TOPIC, count)
    log.info("%d concepts. Look through their photos: a search also finds other things.", found)
    print(out)


@command(benchmark_commands, "export")
def export_benchmark(
    out: Annotated[Path, Argument(metavar="DIR", help="A new folder.")], workdir: Workdir = None
) -> None:
    """Write each case's prompt, cameras and references, as the input of another method."""
    from mvrag.evaluation.outside import export_inputs

    export_inputs(open_workspace(workdir), out)
    print(out)


@command(ratings_commands, "export")
def export_ratings(
    out: Annotated[Path, Argument(metavar="FILE.html")],
    methods: Annotated[
        list[str] | None, Option("--method", help="Repeatable.  [default: all but the controls]")
    ] = None,
    count: Annotated[int, Option(min=1, max=100, help="Objects to rate.")] = 8,
    seed: Annotated[int, Option(help="Draws the objects.")] = 0,
    workdir: Workdir = None,
) -> None:
    """Write a blinded, shuffled page on which people rate the last run's views."""
    from mvrag.evaluation.report.ratings import export_study

    export_study(open_workspace(workdir), out, methods or [], count, seed)
    print(out)


@command(ratings_commands, "import")
def import_ratings(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="The files that the raters saved.")],
    workdir: Workdir = None,
    as_json: AsJson = False,
) -> None:
    """Print the mean opinion scores, and keep the answers for the next report."""
    from mvrag.evaluation.report.ratings import import_answers
    from mvrag.evaluation.report.tables import ratings_table

    _print([ratings_table(study, study["study"]) for study in import_answers(open_workspace(workdir), files)], as_json)
