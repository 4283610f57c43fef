"""Commands that run one stage on its own."""

import json
import logging
import tempfile
from pathlib import Path
from typing import Annotated, get_args

from typer import Argument, Exit, Option, Typer

from mvrag.cli.options import (
    AsJson,
    Count,
    Excluded,
    Given,
    MinCoverage,
    Photos,
    Pinned,
    Web,
    Workdir,
    command,
    open_workspace,
)
from mvrag.common import MVRAGError, one_line

commands = Typer()
log = logging.getLogger(__name__)


@command(commands)
def search(
    given: Given,
    prompt: str,
    photos: Photos = None,
    workdir: Workdir = None,
    web: Web = None,
    pinned: Pinned = None,
    exclude: Excluded = None,
    count: Count = None,
    min_coverage: MinCoverage = None,
    as_json: AsJson = False,
) -> None:
    """List the photos that `generate` would use for a prompt."""
    from mvrag.generation.serving import open_photos
    from mvrag.retrieval.library import WEB_OFFER, described, find_references
    from mvrag.store.workspace import default_workdir

    flags = {"retrieval.references": count, "retrieval.min_coverage": min_coverage, "retrieval.web": web}
    config = given.load(flags, start={})
    if not (photos or workdir or pinned or config.retrieval.web) and not (workdir := default_workdir()).exists():
        raise MVRAGError(f"There is nothing to search for {prompt!r}: give --photos or --workdir. {WEB_OFFER}")
    library, online = open_photos(photos, open_workspace(workdir) if workdir and not photos else None, config)
    found, why_nothing = find_references(prompt, library, pinned or [], exclude or [], online)
    if not found:
        log.info("%s", why_nothing)
    hits = [described(photo, "path") for photo in found]
    if as_json:
        print(json.dumps(hits, indent=2))
        return
    for hit in hits:
        credit = ", ".join(filter(None, map(hit.get, ("author", "licence", "url"))))
        notes = filter(None, [hit.get("near") and f"only near: {hit['near']}", credit])
        score = "-" if hit["score"] is None else f"{hit['score']:.2f}"
        print(score, hit["path"], *map(one_line, [hit["caption"], *notes]), sep="\t")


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
    views: Annotated[Path, Argument(metavar="VIEWS", help="A folder of views, or one picture that holds four.")],
    out: Annotated[Path, Option(metavar="FILE", help="A .glb, .usdz, .fbx, .obj or .stl. The rest goes beside it.")],
) -> None:
    """Turn views into a textured mesh, Gaussians, a turntable and a viewer page."""
    from mvrag.config.reconstruction import MeshFormat
    from mvrag.reconstruction.delivery import Delivery
    from mvrag.view_files import read_views

    if out.suffix.lower()[1:] not in get_args(MeshFormat) or out.is_dir():
        raise MVRAGError(f"--out must name a .glb, .usdz, .fbx, .obj or .stl file, not {out}.")
    config = given.load(start={})
    # Before the slow imports, so that a wrong path fails at once.
    read_views(views, config.reconstruction.elevation)
    delivery = Delivery(out.parent, receipt=out.with_suffix(".novel") / "written.json")
    delivery.check([Path(out.name)])
    out.parent.mkdir(parents=True, exist_ok=True)

    from mvrag.reconstruction.builder import AssetBuilder

    with tempfile.TemporaryDirectory(dir=out.parent, prefix=".reconstructing-") as scratch:
        facts = AssetBuilder(config.reconstruction).build(views, Path(scratch), title=out.stem, file=out.name)
        beside = sorted(out.with_name(made.name) for made in Path(scratch).iterdir() if made.name != out.name)
        delivery.take(Path(scratch))
    print(out, *beside, sep="\n")
    log.info("Reconstructed by %(method)s: %(faces)d faces, outline IoU %(input_iou).2f with the views", facts)
