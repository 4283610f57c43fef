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
from typing import TYPE_CHECKING, Any, Self

from pydantic import ValidationError

import mvrag_model
from mvrag.common import MVRAGError, Rejected, fold
from mvrag.common.images import contact_sheet, load_image
from mvrag.common.layout import VERSION
from mvrag.common.text import write_csv
from mvrag.config import ReconstructionSettings
from mvrag.generation.sampling import Generation, OnStep, generate_views, load_pipeline, within_reach
from mvrag.generation.serving import ServedModel, revision_of
from mvrag.retrieval.library import CREDITS, described
from mvrag.store import Facts
from mvrag.views import CAMERAS_FILE, four_views
from mvrag_model import BUNDLED
from mvrag_model.placement import chosen_precision, placed

if TYPE_CHECKING:
    from mvrag.reconstruction.builder import AssetBuilder

RECORD, CREDITS_FILE = "record.json", "credits.csv"
CONTACT_SHEET = "contact_sheet.png"
# All that a result has before its mesh.
VIEW_FILES = ("view_?.png", CAMERAS_FILE, "reference_*.png", CONTACT_SHEET, CREDITS_FILE, RECORD)
log = logging.getLogger(__name__)


class RecordedGeneration(ServedModel, Generation):
    """With the model that makes it, as record.json has it."""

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
        copies = [load_image(path.parent / reference_name(index)) for index in range(len(stored.references))]
        # Measured again, α could differ with the machine's precision.
        return stored.changed(sampling=stored.sampling.changed(alpha=stored.alpha), images=copies)


def reference_name(index: int) -> str:
    return f"reference_{index}.png"


class ResultMaker:
    """Turns generations into result folders, and keeps its models loaded in between. For one thread at a time."""

    def __init__(self) -> None:
        self._pipeline: Any = None
        self._loaded_as: tuple[object, ...] | None = None
        self._revision = ""
        self._builder: AssetBuilder | None = None

    def load(self, like: RecordedGeneration) -> None:
        """Replaces the loaded model, unless it is the one that `like` needs."""
        needed = (like.model, like.adapter, like.fast, like.device, like.precision)
        if needed == self._loaded_as:
            return
        # Before torch is imported, so that a wrong name or an unreachable hub fails at once.
        revision = revision_of(like.model)
        if like.model_revision not in (None, revision):
            log.warning("%s has changed since the record was made, so the views will differ.", like.model)
        self.unload()
        # A record's precision may be slow on another kind of device.
        again = like.device == str(mvrag_model.best_device()[0]) and not chosen_precision()
        with placed(None, like.precision if again else None):
            pipeline = load_pipeline(like.model, like.adapter, half_on_cpu=True)
        if like.fast:
            pipeline.use_fast_preset()
        if pipeline.config.toy:
            remedy = "For real objects: --model yosepyossi/mvrag"
            log.warning("This is a toy-sized model that knows only the demo's world. %s", remedy)
        if like.untuned:
            text_only = "" if pipeline.resampler is not None else ", from the text alone, as it has no adapter"
            log.warning("No model is promoted, so the starting checkpoint serves%s. See `mvrag promote`.", text_only)
        self._pipeline, self._loaded_as, self._revision = pipeline, needed, revision

    def unload(self) -> None:
        """For before `add_3d` on a small card, which cannot hold the diffusion model and LGM together."""
        if self._loaded_as:
            from mvrag_model.memory import release

            self._pipeline = self._loaded_as = None
            release()

    def views(self, batch: Sequence[RecordedGeneration], out: Path, on_step: OnStep | None = None) -> list[Path]:
        """A new folder in `out` for each, computed together. They differ only in prompt, references and seed.

        `on_step` may raise to cancel, which leaves nothing behind.
        """
        self.load(batch[0])
        pipeline = self._pipeline
        # Copies, so that the decoded references go with their batch.
        batch = [within_reach(pipeline, one.model_copy()) if one.untuned else one.model_copy() for one in batch]
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out, prefix=".generating-") as scratch:
            drafts, finished = [Path(scratch, str(index)) for index in range(len(batch))], []
            for one, draft, used in zip(batch, drafts, generate_views(pipeline, batch, drafts, on_step), strict=True):
                _describe(one, draft, {**used, "model_revision": self._revision, "device": str(pipeline.device)})
                finished.append(_move_to_new_folder(draft, out, one))
        return finished

    def builder(self, settings: ReconstructionSettings) -> AssetBuilder:
        """Raises if the settings name no known method."""
        from mvrag.reconstruction.builder import AssetBuilder

        # The height only scales the mesh, so the reconstructor stays loaded.
        if self._builder is None or self._builder.settings.changed(height=settings.height) != settings:
            self._builder = AssetBuilder(settings)
        self._builder.settings = settings
        return self._builder

    def add_3d(self, folder: Path, settings: ReconstructionSettings) -> Facts:
        """Adds the mesh and all that goes with it to a result. Raises Rejected if its views yield no shape."""
        record = json.loads((folder / RECORD).read_bytes())
        facts = self.builder(settings).build(folder, folder, title=record["prompt"])
        (folder / RECORD).write_text(json.dumps(record | {"reconstruction": facts}, indent=2))
        return facts


def produce(
    wanted: Sequence[RecordedGeneration], out: Path, batch_size: int, in_3d: ReconstructionSettings | None
) -> Iterator[Path]:
    """Yields each new folder once it is complete."""
    maker, shapeless = ResultMaker(), 0
    out.mkdir(parents=True, exist_ok=True)
    made = (
        folder for batch in itertools.batched(wanted, batch_size, strict=False) for folder in maker.views(batch, out)
    )
    if not in_3d:
        yield from made
        return
    maker.builder(in_3d)
    folders = list(made)
    maker.unload()
    for folder in folders:
        try:
            log.info("Reconstructed by %s", maker.add_3d(folder, in_3d)["method"])
        except Rejected as error:
            log.error("%s", error)
            shapeless += 1
        yield folder
    if shapeless:
        raise MVRAGError(f"{shapeless} of the {len(wanted)} results have views but no 3D asset.")


def _describe(generation: RecordedGeneration, folder: Path, used: Facts) -> None:
    for index, photo in enumerate(generation.images):
        photo.save(folder / reference_name(index), compress_level=1)
    views = four_views(folder)
    rows = [generation.images, views] if generation.images else [views]
    contact_sheet(rows, max(128, views[0].width)).save(folder / CONTACT_SHEET)
    model, local = generation.model, Path(generation.model).expanduser()
    record = generation.model_dump(mode="json") | used
    record["model"] = str(local.resolve()) if model not in BUNDLED and local.exists() else model
    record["references"] = references = [described(photo, "file") for photo in generation.references]
    credited = [one | {"file": reference_name(index)} for index, one in enumerate(references) if one.keys() & CREDITS]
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
