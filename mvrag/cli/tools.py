"""Commands that run one stage on its own."""

import json
import logging
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from mvrag.cli.options import AsJson, Assignments, Count, MinCoverage, Photos, Workdir
from mvrag.cli.pipeline import open_workspace
from mvrag.common.errors import MVRAGError

if TYPE_CHECKING:
    from mvrag.retrieval.library import Library

commands = Typer()
log = logging.getLogger(__name__)


def open_library(photos: Path | None, workdir: Path | None, count: int | None, coverage: float | None) -> "Library":
    from mvrag.retrieval.library import Library

    gate = {name: value for name, value in (("references", count), ("min_coverage", coverage)) if value is not None}
    return Library.of_folder(photos, **gate) if photos else Library.of_workdir(open_workspace(workdir), **gate)


@commands.command()
def search(
    prompt: str,
    photos: Photos = None,
    workdir: Workdir = None,
    count: Count = None,
    min_coverage: MinCoverage = None,
    as_json: AsJson = False,
) -> None:
    """List the photos that pass the gate for a prompt."""
    from mvrag.sources.photos.folder import photo_path

    library = open_library(photos, workdir, count, min_coverage)
    hits = [
        {"path": photo_path(library.retriever.root, hit), "caption": hit["caption"], "score": hit["score"]}
        for hit in library.retriever.references(prompt)
    ]
    if not hits:
        log.info("%s", library.why_nothing(prompt))
    if as_json:
        print(json.dumps(hits, indent=2))
    else:
        for hit in hits:
            print(f"{hit['score']:.2f}\t{hit['path']}\t{hit['caption']}")


@commands.command()
def render(
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="3D files, or folders of them.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets a folder of views for each file.")],
    size: Annotated[int, Option(help="Side of each view, in pixels.")] = 256,
    assignments: Assignments = None,
) -> None:
    """Render four orthogonal and a few random RGBA views of each file, with cameras.json."""
    from mvrag.config.loading import load_config, parse_assignments
    from mvrag.runs.render_files import render_files

    overrides = {"profile": "paper", "render.size": size, "render.azimuth_start": [0, 0]}
    config = load_config(overrides=overrides | parse_assignments(assignments or []))
    results = render_files(paths, out, config)
    for item in results.items:
        print(out / item.id)
        if item.id != Path(item.facts["file"]).stem:
            log.info("%s shows %s", out / item.id, item.facts["file"])
    for item in results.dropped:
        log.error("Error in %s: %s", Path(item.facts["file"]).parent, item.reason)
    if devices := {item.facts["device"] for item in results.items}:
        log.info("Rendered %d of %d on %s", len(results.items), len(results.rows), ", ".join(sorted(devices)))
    raise Exit(bool(results.dropped))


@commands.command()
def reconstruct(
    views: Annotated[Path, Argument(metavar="VIEWS_DIR", help="From `mvrag generate` or `mvrag render`.")],
    out: Annotated[Path, Option(metavar="FILE.glb", help="The Gaussians, turntable, viewer and views go beside it.")],
    assignments: Assignments = None,
) -> None:
    """Turn four views into a textured mesh, Gaussians, a turntable and a viewer page."""
    from mvrag.config.loading import load_config, parse_assignments
    from mvrag.views import read_cameras

    if out.suffix.lower() != ".glb" or out.is_dir():
        raise MVRAGError(f"--out must name a .glb file, not {out}.")
    config = load_config(overrides={"profile": "paper"} | parse_assignments(assignments or []))
    # Before the slow imports, so that a wrong path fails at once.
    read_cameras(views)
    out.parent.mkdir(parents=True, exist_ok=True)

    from mvrag.reconstruction.reconstructor import Reconstructor

    with tempfile.TemporaryDirectory() as scratch:
        facts = Reconstructor(config.reconstruction).reconstruct(views, Path(scratch), title=out.stem)
        print(shutil.move(Path(scratch, "model.glb"), out))
        for made in sorted(Path(scratch).iterdir()):
            target = out.with_name(f"{out.stem}.{made.name}")
            print(shutil.copytree(made, target, dirs_exist_ok=True) if made.is_dir() else shutil.copyfile(made, target))
    log.info("Reconstructed by %(method)s: %(faces)d faces, outline IoU %(input_iou).2f with the four views", facts)
