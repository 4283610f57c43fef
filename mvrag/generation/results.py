"""The folders that `mvrag generate` writes. Each holds all that is needed to make it again."""

import itertools
import json
import logging
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

from pydantic import ValidationError

import mvrag_model
from mvrag.common import MVRAGError, Rejected, fold
from mvrag.common.images import contact_sheet, load_image
from mvrag.common.layout import VERSION
from mvrag.common.text import write_csv
from mvrag.config import ReconstructionSettings
from mvrag.generation.sampling import Generation, generate_views, load_pipeline, within_reach
from mvrag.retrieval.library import CREDITS, described
from mvrag.store import Facts
from mvrag.views import CAMERAS_FILE, four_views
from mvrag_model import BUNDLED
from mvrag_model.placement import chosen_precision, placed

RECORD, CREDITS_FILE = "record.json", "credits.csv"
log = logging.getLogger(__name__)


class RecordedGeneration(Generation):
    """With the model that makes it, as record.json has it."""

    model: str
    untuned: bool = False
    """Whether the model is a work folder's starting checkpoint."""
    adapter: str | None = None
    """That of a starting checkpoint, where it takes one from elsewhere."""
    model_revision: str | None = None
    fast: bool
    alpha: float | None = None
    device: str | None = None
    precision: str | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        path = path / RECORD if path.is_dir() else path
        try:
            stored = cls.model_validate_json(path.read_bytes())
        except (OSError, ValidationError) as error:
            raise MVRAGError(f"{path} is not the record.json of a result of `mvrag generate`.") from error
        copies = [load_image(path.parent / _reference_name(index)) for index in range(len(stored.references))]
        # Measured again, α could differ with the machine's precision.
        return stored.changed(sampling=stored.sampling.changed(alpha=stored.alpha), images=copies)


def _reference_name(index: int) -> str:
    return f"reference_{index}.png"


def produce(
    wanted: Sequence[RecordedGeneration], out: Path, batch_size: int, in_3d: ReconstructionSettings | None
) -> Iterator[Path]:
    """Yields each new folder once it is complete. They differ only in prompt, references and seed."""
    if not in_3d:
        yield from _view_folders(wanted, out, batch_size)
        return
    from mvrag.reconstruction.builder import AssetBuilder

    builder, shapeless = AssetBuilder(in_3d), 0
    folders = list(_view_folders(wanted, out, batch_size))
    from mvrag_model.memory import release

    # All views come first, since a small card cannot hold the diffusion model and LGM together.
    release()
    for one, folder in zip(wanted, folders, strict=True):
        try:
            log.info("Reconstructed by %s", builder.build(folder, folder, title=one.prompt)["method"])
        except Rejected as error:
            log.error("%s", error)
            shapeless += 1
        yield folder
    if shapeless:
        raise MVRAGError(f"{shapeless} of the {len(wanted)} results have views but no 3D asset.")


def _view_folders(wanted: Sequence[RecordedGeneration], out: Path, batch_size: int) -> Iterator[Path]:
    first = wanted[0]
    out.mkdir(parents=True, exist_ok=True)
    # Before torch is imported, so that a wrong name or an unreachable hub fails at once.
    try:
        revision = mvrag_model.model_revision(first.model)
    except MVRAGError as error:
        raise MVRAGError(f"{error}. The toy-sized --model starter needs no download.") from error
    if first.model_revision not in (None, revision):
        log.warning("%s has changed since the record was made, so the views will differ.", first.model)
    # A record's precision may be slow on another kind of device.
    again = first.device == str(mvrag_model.best_device()[0]) and not chosen_precision()
    with placed(None, first.precision if again else None):
        pipeline = load_pipeline(first.model, first.adapter, half_on_cpu=True)
    if first.fast:
        pipeline.use_fast_preset()
    if pipeline.config.toy:
        remedy = "For real objects: --model yosepyossi/mvrag"
        log.warning("This is a toy-sized model that knows only the demo's world. %s", remedy)
    if first.untuned:
        text_only = "" if pipeline.resampler is not None else ", from the text alone, as it has no adapter"
        log.warning("No model is promoted, so the starting checkpoint serves%s. See `mvrag promote`.", text_only)
        wanted = [within_reach(pipeline, one) for one in wanted]
    for start in range(0, len(wanted), batch_size):
        # Copies, so that the decoded references go with their batch.
        batch = [one.model_copy() for one in wanted[start : start + batch_size]]
        with tempfile.TemporaryDirectory(dir=out, prefix=".generating-") as scratch:
            drafts, finished = [Path(scratch, str(index)) for index in range(len(batch))], []
            for one, draft, used in zip(batch, drafts, generate_views(pipeline, batch, drafts), strict=True):
                _describe(one, draft, {**used, "model_revision": revision, "device": str(pipeline.device)})
                finished.append(_move_to_new_folder(draft, out, one))
        yield from finished


def _describe(generation: RecordedGeneration, folder: Path, used: Facts) -> None:
    for index, photo in enumerate(generation.images):
        photo.save(folder / _reference_name(index), compress_level=1)
    views = four_views(folder)
    rows = [generation.images, views] if generation.images else [views]
    contact_sheet(rows, max(128, views[0].width)).save(folder / "contact_sheet.png")
    model, local = generation.model, Path(generation.model).expanduser()
    record = generation.model_dump(mode="json") | used
    record["model"] = str(local.resolve()) if model not in BUNDLED and local.exists() else model
    record["references"] = references = [described(photo, "file") for photo in generation.references]
    credited = [one | {"file": _reference_name(index)} for index, one in enumerate(references) if one.keys() & CREDITS]
    if credited:
        with (folder / CREDITS_FILE).open("w", encoding="utf-8-sig", newline="") as file:
            write_csv(credited, file, ("file", *CREDITS))
    record |= {"cameras": json.loads((folder / CAMERAS_FILE).read_bytes())["views"], "mvrag_version": VERSION}
    (folder / RECORD).write_text(json.dumps(record, indent=2))


def _move_to_new_folder(made: Path, out: Path, generation: Generation) -> Path:
    slug = "-".join(re.findall(r"[^\W_]+", fold(generation.prompt)))[:50].strip("-") or "result"
    for number in itertools.count(1):
        folder = out / f"{slug}-seed{generation.seed}{f'-{number}' if number > 1 else ''}"
        with suppress(FileExistsError):
            folder.mkdir()
            break
    for file in made.iterdir():
        shutil.move(file, folder)
    return folder
