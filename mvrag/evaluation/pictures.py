"""The pictures that are scored, each named by its content, and their vectors."""

import json
from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache, partial
from itertools import count, takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

import mvrag_model
from mvrag.common import MVRAGError
from mvrag.common.images import GREY, read_rgba
from mvrag.config import Config
from mvrag.config.reconstruction import SegmentationSettings
from mvrag.models.encoders import Encoder
from mvrag.models.vectors import Embed, read_vectors
from mvrag.sources.photos.files import open_photo
from mvrag.store import Case, Facts, Item, Job, Photo, Store, Task
from mvrag.store.cache import CHECKSUMS
from mvrag.store.chunks import Slot, map_in_chunks
from mvrag.views import view_path
from mvrag_model.backgrounds import on_background
from mvrag_model.cameras import VIEW_COUNT

CUTOUT = "cutout.png"
DECODED_SIDE = 1024


class Picture(NamedTuple):
    key: str
    root: Path
    place: str | Photo
    """The path of a view inside the work folder `root`, or a photo."""

    def open(self) -> Image.Image:
        """In RGB. A transparent view lies on grey."""
        if isinstance(self.place, str):
            return on_background(read_rgba(self.root / self.place), GREY)
        image = open_photo(self.root, self.place, DECODED_SIDE)
        return image.reduce(max(1, min(image.size) // DECODED_SIDE))


def _stored(store: Store, key: str) -> dict[str, Picture]:
    files = json.loads((store.workspace.folder(key) / CHECKSUMS).read_bytes())
    return {name: Picture(content, store.workspace.root, f"store/{key}/{name}") for name, content in files.items()}


def all_views_of(store: Store, key: str) -> list[Picture]:
    """The four orthogonal views, then any from random cameras."""
    files = _stored(store, key)
    return [files[name] for name in takewhile(files.__contains__, (view_path(Path(), n).name for n in count()))]


def views_of(store: Store, key: str) -> list[Picture]:
    return all_views_of(store, key)[:VIEW_COUNT]


def novel_views_of(store: Store, key: str) -> list[Picture]:
    return [picture for name, picture in _stored(store, key).items() if name.startswith("novel/view_")]


def photos_of(store: Store, photos: Iterable[Photo]) -> list[Picture]:
    return [Picture(photo["key"], store.workspace.root, photo) for photo in photos]


@dataclass(frozen=True)
class Vectors:
    slots: dict[str, Slot]

    def of(self, keys: Sequence[str]) -> np.ndarray:
        return read_vectors([self.slots[key] for key in keys])


def embed(store: Store, encoder: Encoder, pictures: Iterable[Picture], texts: Iterable[str] = ()) -> Vectors:
    """Vectors by picture key and by text."""
    # A copy, so that the weights are freed before the next encoder loads.
    task = Embed(copy(encoder), [encoder.name, encoder.revision()])
    slots: dict[str, Slot] = {}
    kinds: dict[str, dict[str, Any]] = {"picture": {one.key: one for one in pictures}, "text": {t: t for t in texts}}
    for kind, sources in kinds.items():
        if sources:
            jobs = (Job(key, [kind, key], source) for key, source in sources.items())
            slots.update(zip(sources, map_in_chunks(store, task, jobs), strict=True))
    return Vectors(slots)


def keys_of(pictures: Iterable[Picture]) -> list[str]:
    return [picture.key for picture in pictures]


def segmentation_key(settings: SegmentationSettings) -> list[Any]:
    return [*map(mvrag_model.model_revision, (settings.detector, settings.segmenter)), settings.threshold]


def segmenter_for(settings: SegmentationSettings) -> Any:
    from mvrag.reconstruction.segmentation import Segmenter

    return Segmenter(settings)


def cut_out(store: Store, settings: SegmentationSettings, photos: Sequence[tuple[Picture, str]]) -> list[Picture]:
    """Each photo's subject, centred on grey. A photo in which it is not found stays whole."""
    segmenter = cache(partial(segmenter_for, settings))

    def compute(source: tuple[Picture, str], out: Path) -> Facts:
        centred(segmenter().segment(source[0].open(), source[1]), CUTOUT_FILL).save(out / CUTOUT)
        return {}

    jobs = (Job(subject, [photo.key, subject], (photo, subject)) for photo, subject in photos)
    items = store.map(Task("photo_cutouts", compute, segmentation_key(settings)), jobs)
    if failed := next((item for item in items if item.state == "failed"), None):
        raise MVRAGError(f"{failed.reason} Or score against whole photos: evaluation.segment_photos=false.")
    pairs = zip(items, photos, strict=True)
    return [_stored(store, item.key)[CUTOUT] if item.usable else photo for item, (photo, _) in pairs]


class Truth(NamedTuple):
    photos: list[Picture]
    views: list[Picture]


def ground_truth(store: Store, config: Config, cases: Sequence[Item[Case]]) -> dict[str, Truth]:
    photos = [(photo, case.facts["caption"]) for case in cases for photo in photos_of(store, case.facts["photos"])]
    cut = config.evaluation.segment_photos and photos
    pictures = iter(cut_out(store, config.evaluation.segmentation, photos) if cut else [photo for photo, _ in photos])
    truths = {}
    for case in cases:
        views = views_of(store, case.facts["true_views"]) if case.facts["true_views"] else []
        truths[case.id] = Truth([next(pictures) for _ in case.facts["photos"]], views)
    return truths


# ImageDream was trained on renders, where the object is centred and clear of the frame.
CUTOUT_FILL = 0.8


def centred(picture: Image.Image, fill: float) -> Image.Image:
    """The picture's opaque part in the middle of a grey square, spanning this share of its side."""
    picture = picture.crop(picture.convert("RGBA").getbbox())
    side = round(max(picture.size) / fill)
    square = Image.new("RGBA", (side, side))
    square.paste(picture, ((side - picture.width) // 2, (side - picture.height) // 2))
    return on_background(square, GREY)
