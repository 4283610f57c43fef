"""Random access to WebDataset tars. One pass over the headers finds each member."""

import hashlib
import io
import json
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from mvrag_model.cameras import VIEW_COUNT
from mvrag_model.errors import MVRAGError
from mvrag_model.files import index_tar
from mvrag_model.training.settings import AugmentSettings

_REMEDY = "Build the shards again."


class ShardImage(NamedTuple):
    """Where one image lies."""

    shard: Path
    offset: int
    size: int

    def open(self, mode: str = "RGB") -> Image.Image:
        try:
            with self.shard.open("rb") as file:
                file.seek(self.offset)
                return Image.open(io.BytesIO(file.read(self.size))).convert(mode)
        except OSError as error:
            raise MVRAGError(f"Cannot read the image at byte {self.offset} of {self.shard}. {_REMEDY}") from error


class Renders(NamedTuple):
    """What an object's fixed targets and references were made from, so that training can draw others."""

    posed: list[ShardImage]
    unposed: list[ShardImage]
    variations: list[ShardImage]
    augment: AugmentSettings


@dataclass(frozen=True, slots=True)
class Rendered:
    caption: str
    cameras: np.ndarray
    targets: list[ShardImage]
    references: list[ShardImage]
    renders: Renders | None = None


@dataclass(frozen=True, slots=True)
class CaptionedImage:
    caption: str
    image: ShardImage
    concept: str


@dataclass(frozen=True)
class TrainingData:
    objects: list[Rendered]
    classes: list[list[CaptionedImage]]
    digest: str
    """Covers every label, and each image's name and length, but no path: a folder can move."""

    def captions(self) -> list[str]:
        return [item.caption for item in self.objects] + [p.caption for photos in self.classes for p in photos]

    def summary(self) -> dict[str, Any]:
        counts = {"objects": len(self.objects), "classes": len(self.classes)}
        return {**counts, "photos": sum(map(len, self.classes)), "digest": self.digest}


def index_shards(multiview_shards: Sequence[Path], class_shards: Sequence[Path]) -> TrainingData:
    objects = []
    classes = defaultdict(list)
    digest = hashlib.sha256()
    for shard, is_multiview in [(s, True) for s in multiview_shards] + [(s, False) for s in class_shards]:
        try:
            for label, images in _samples(Path(shard)):
                digest.update(json.dumps([label, {name: m.size for name, m in images.items()}]).encode())
                if is_multiview:
                    objects.append(_rendered(label, images))
                else:
                    classes[label["class"]].append(CaptionedImage(label["caption"], images["jpg"], label["class"]))
        except KeyError as error:
            kind = "multiview" if is_multiview else "class"
            raise MVRAGError(f"{shard} is not a {kind} shard: a sample lacks {error}. {_REMEDY}") from error
        except (OSError, tarfile.TarError, ValueError) as error:
            raise MVRAGError(f"Cannot read the shard {shard} ({error}). {_REMEDY}") from error
    # A photo alone in its class has no references to be predicted from.
    usable = [photos for photos in classes.values() if len(photos) > 1]
    return TrainingData(objects, usable, digest.hexdigest()[:32])


def _rendered(label: dict[str, Any], images: dict[str, ShardImage]) -> Rendered:
    cameras = np.array(label["cameras"], np.float32).reshape(VIEW_COUNT, 4, 4)
    targets = [images[f"target_{view}.png"] for view in range(VIEW_COUNT)]
    references = [member for name, member in images.items() if name.startswith("reference_")]
    if not references:
        raise KeyError("reference_0.jpg")
    if "augment" not in label:
        return Rendered(label["caption"], cameras, targets, references)
    views = [images[f"view_{view}.png"] for view in range(label["views"])]
    variations = references[len(references) - label["variations"] :]
    augment = AugmentSettings(**label["augment"] | {"grey": tuple(label["augment"]["grey"])})
    renders = Renders(views[:VIEW_COUNT], views[VIEW_COUNT:] or views, variations, augment)
    return Rendered(label["caption"], cameras, targets, references, renders)


def _samples(shard: Path) -> Iterator[tuple[dict[str, Any], dict[str, ShardImage]]]:
    samples: dict[str, dict[str, ShardImage]] = defaultdict(dict)
    for member in index_tar(shard):
        key, _, suffix = member.name.partition(".")
        samples[key][suffix] = ShardImage(shard, member.offset, member.size)
    with shard.open("rb") as file:
        for members in samples.values():
            label = members.pop("json")
            file.seek(label.offset)
            yield json.loads(file.read(label.size)), members
