"""Commands that run one stage on its own."""

import json
import logging
import shutil
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

from mvrag.cli.options import AsJson, Count, Given, MinCoverage, Photos, Workdir, command, open_workspace
from mvrag.common import MVRAGError

if TYPE_CHECKING:
    from mvrag.config import Config
    from mvrag.retrieval.library import Library

commands = Typer()
log = logging.getLogger(__name__)


def open_library(photos: Path | None, workdir: Path | None, config: Config) -> Library:
    from mvrag.retrieval.library import Library

    gate = config.retrieval.model_dump(exclude_unset=True)
    return Library.of_folder(photos, **gate) if photos else Library.of_workdir(open_workspace(workdir), **gate)


@command(commands)
def search(
    given: Given,
    prompt: str,
    photos: Photos = None,
    workdir: Workdir = None,
    count: Count = None,
    min_coverage: MinCoverage = None,
    as_json: AsJson = False,
) -> None:
    """List the photos that pass the gate for a prompt."""
    from mvrag.sources.photos.files import photo_path

    config = given.load({"retrieval.references": count, "retrieval.min_coverage": min_coverage}, start={})
    retriever = open_library(photos, workdir, config).retriever
    root, found = retriever.root, retriever.references(prompt)
    hits = [{"path": photo_path(root, one), "caption": one["caption"], "score": one["score"]} for one in found]
    if not hits:
        log.info("%s", retriever.why_nothing(prompt))
    if as_json:
        print(json.dumps(hits, indent=2))
    else:
        for hit in hits:
            print(f"{hit['score']:.2f}\t{hit['path']}\t{hit['caption']}")


@command(commands)
def render(
    given: Given,
    paths: Annotated[list[Path], Argument(metavar="PATH...", help="3D files, or folders of them.")],
    out: Annotated[Path, Option(metavar="DIR", help="Gets a folder of views for each file.")],
    size: Annotated[int | None, Option(help="Side of each view, in pixels.  [default: 256]")] = None,
) -> None:
    """Render four orthogonal and a few random RGBA views of each file, with cameras.json."""
    from mvrag.runs.render_files import render_files

    results = render_files(paths, out, given.load({"render.size": size}, start={"render.azimuth_start": 0}))
    for file, item in results.items():
        if not item.usable:
            log.error("Error in %s: %s", file.parent, item.reason)
            continue
        print(out / item.id)
        if item.id != file.stem:
            log.info("%s shows %s", out / item.id, file)
    if devices := [str(item.facts["device"]) for item in results.values() if item.usable]:
        log.info("Rendered %d of %d on %s", len(devices), len(results), ", ".join(sorted(set(devices))))
    raise Exit(len(devices) < len(results))


@command(commands)
def reconstruct(
    given: Given,
    views: Annotated[Path, Argument(metavar="VIEWS_DIR", help="From `mvrag generate` or `mvrag render`.")],
    out: Annotated[Path, Option(metavar="FILE.glb", help="The Gaussians, turntable, viewer and views go beside it.")],
) -> None:
    """Turn four views into a textured mesh, Gaussians, a turntable and a viewer page."""
    from mvrag.views import read_cameras

    if out.suffix.lower() != ".glb" or out.is_dir():
        raise MVRAGError(f"--out must name a .glb file, not {out}.")
    config = given.load(start={})
    # Before the slow imports, so that a wrong path fails at once.
    read_cameras(views)
    out.parent.mkdir(parents=True, exist_ok=True)

    from mvrag.reconstruction.builder import AssetBuilder

    with tempfile.TemporaryDirectory() as scratch:
        facts = AssetBuilder(config.reconstruction).build(views, Path(scratch), title=out.stem)
        print(shutil.move(Path(scratch, "model.glb"), out))
        for made in sorted(Path(scratch).iterdir()):
            target = out.with_name(f"{out.stem}.{made.name}")
            print(shutil.copytree(made, target, dirs_exist_ok=True) if made.is_dir() else shutil.copyfile(made, target))
    log.info("Reconstructed by %(method)s: %(faces)d faces, outline IoU %(input_iou).2f with the four views", facts)
