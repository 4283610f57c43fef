"""The folders that `mvrag generate` writes. Each holds all that is needed to make it again."""

import itertools
import json
import logging
import re
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

import mvrag_model
from mvrag.common.errors import MVRAGError, Rejected
from mvrag.common.images import contact_sheet, load_image, read_rgba
from mvrag.common.text import fold
from mvrag.config import GenerationSettings
from mvrag.generation.sampling import Order, generate_views, load_pipeline, reference_image
from mvrag.sources.photos.folder import photo_path
from mvrag.store import Facts
from mvrag.views import CAMERAS_FILE, view_path
from mvrag_model.cameras import VIEW_COUNT

RECORD = "record.json"
log = logging.getLogger(__name__)


class Recipe(BaseModel):
    prompt: str
    references: list[Facts]
    seed: int
    model: str
    model_revision: str | None = None
    sampling: GenerationSettings
    azimuth: float
    negative_prompt: str
    fast: bool

    @classmethod
    def read(cls, path: Path) -> "Recipe":
        path = path / RECORD if path.is_dir() else path
        try:
            recipe = cls.model_validate_json(path.read_bytes())
        except (OSError, ValidationError) as error:
            raise MVRAGError(f"{path} is not the record.json of a result of `mvrag generate`.") from error
        for index, photo in enumerate(recipe.references):
            photo["copy"] = str(path.resolve().parent / _reference_name(index))
        return recipe


def _reference_name(index: int) -> str:
    return f"reference_{index}.png"


def produce(recipes: Sequence[Recipe], out: Path, *, device: str, batch_size: int, in_3d: bool) -> Iterator[Path]:
    """Yields each new folder once it is complete. The recipes differ only in prompt, references and seed."""
    first = recipes[0]
    out.mkdir(parents=True, exist_ok=True)
    # Before torch is imported, so that a wrong name or an unreachable hub fails at once.
    revision = mvrag_model.model_revision(first.model)
    if first.model_revision not in (None, revision):
        log.warning("%s has changed since the record was made, so the views will differ.", first.model)
    pipeline = load_pipeline(first.model, device)
    pipeline.set_progress_bar_config(disable=None, leave=False)
    if first.fast:
        pipeline.use_fast_preset()
    if pipeline.config.toy:
        log.warning(
            "This is a toy-sized model that knows only the demo's world. For real objects: --model yosepyossi/mvrag"
        )
    reconstructor = _reconstructor() if in_3d else None
    shapeless = 0
    for start in range(0, len(recipes), batch_size):
        batch = recipes[start : start + batch_size]
        with tempfile.TemporaryDirectory(dir=out, prefix=".generating-") as scratch:
            orders = [_order(recipe, Path(scratch, str(index))) for index, recipe in enumerate(batch)]
            used = generate_views(pipeline, orders, first.sampling, negative_prompt=first.negative_prompt)
            finished = []
            for recipe, order, facts in zip(batch, orders, used, strict=True):
                _describe(recipe, order, facts | {"model_revision": revision, "device": str(pipeline.device)})
                finished.append(_move_to_new_folder(order.folder, out, recipe))
        for recipe, folder in zip(batch, finished, strict=True):
            if reconstructor:
                try:
                    method = reconstructor.reconstruct(folder, folder, title=recipe.prompt)["method"]
                    log.info("Reconstructed by %s", method)
                except Rejected as error:
                    log.error("%s", error)
                    shapeless += 1
            yield folder
    if shapeless:
        raise MVRAGError(f"{shapeless} of the {len(recipes)} results have views but no 3D asset.")


def _reconstructor() -> Any:
    from mvrag.config import ReconstructionSettings
    from mvrag.reconstruction.reconstructor import Reconstructor

    return Reconstructor(ReconstructionSettings())


def _order(recipe: Recipe, folder: Path) -> Order:
    folder.mkdir()
    photos = [
        load_image(photo["copy"]) if "copy" in photo else reference_image(Path(), photo) for photo in recipe.references
    ]
    return Order(recipe.prompt, photos, recipe.seed, recipe.sampling.elevation, recipe.azimuth, folder)


def _describe(recipe: Recipe, order: Order, used: Facts) -> None:
    for index, photo in enumerate(order.references):
        photo.save(order.folder / _reference_name(index), compress_level=1)
    views = [read_rgba(view_path(order.folder, index)) for index in range(VIEW_COUNT)]
    rows = [order.references, views] if order.references else [views]
    contact_sheet(rows, max(128, views[0].width)).save(order.folder / "contact_sheet.png")
    local = Path(recipe.model).expanduser()
    record = recipe.model_dump(mode="json") | used
    record |= {
        "model": str(local.resolve()) if recipe.model != "starter" and local.exists() else recipe.model,
        "references": [
            {"file": photo_path(Path(), photo), "caption": photo["caption"], "score": photo["score"]}
            for photo in recipe.references
        ],
        "cameras": json.loads((order.folder / CAMERAS_FILE).read_bytes())["views"],
        "mvrag_version": version("mvrag"),
    }
    (order.folder / RECORD).write_text(json.dumps(record, indent=2))


def _move_to_new_folder(made: Path, out: Path, recipe: Recipe) -> Path:
    slug = "-".join(re.findall(r"[^\W_]+", fold(recipe.prompt)))[:50].strip("-") or "result"
    for number in itertools.count(1):
        folder = out / f"{slug}-seed{recipe.seed}{f'-{number}' if number > 1 else ''}"
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        break
    for file in made.iterdir():
        shutil.move(file, folder)
    return folder
