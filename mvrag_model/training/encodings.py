"""A disk cache of the frozen encoders' outputs. It pays when a run passes over its data many times."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from safetensors import safe_open
from safetensors.torch import save_file
from torch import Tensor

from mvrag_model.files import replacing
from mvrag_model.training.batches import Picture, Pixels
from mvrag_model.training.shards import ShardImage, TrainingData

if TYPE_CHECKING:
    from mvrag_model.pipeline import MVRAGPipeline

IMAGES_PER_FILE = 32


@dataclass(frozen=True)
class Encodings:
    folder: Path
    targets: dict[ShardImage, int]
    references: dict[ShardImage, int]

    @classmethod
    def of(cls, data: TrainingData, folder: Path) -> "Encodings":
        photos = [photo.image for photos in data.classes for photo in photos]
        targets = [member for item in data.objects for member in item.targets] + photos
        references = [member for item in data.objects for member in item.references] + photos
        return cls(folder, *({member: row for row, member in enumerate(each)} for each in (targets, references)))

    def target(self, member: Picture) -> Tensor:
        assert isinstance(member, ShardImage)
        return self._read("targets", self.targets[member])

    def reference(self, member: Picture) -> Tensor:
        assert isinstance(member, ShardImage)
        return self._read("references", self.references[member])

    def _path(self, kind: str, row: int) -> Path:
        return self.folder / f"{kind}-{row // IMAGES_PER_FILE}.safetensors"

    def _read(self, kind: str, row: int) -> Tensor:
        with safe_open(self._path(kind, row), "pt") as file:
            return file.get_slice(kind)[row % IMAGES_PER_FILE]

    @torch.no_grad()
    def fill(self, pipe: "MVRAGPipeline", pixels: Pixels, process: int, processes: int) -> None:
        """Write this process's share of the files that are missing."""
        for kind, members in (("targets", list(self.targets)), ("references", list(self.references))):
            for start in range(0, len(members), IMAGES_PER_FILE)[process::processes]:
                if self._path(kind, start).exists():
                    continue
                chunk = members[start : start + IMAGES_PER_FILE]
                if kind == "targets":
                    images = torch.stack([pixels.target(member) for member in chunk])
                    encoded = pipe.encode_latents(images, torch.Generator().manual_seed(start))
                else:
                    images = torch.stack([pixels.reference(member) for member in chunk])
                    encoded = pipe.patch_features(pipe.preprocess_references(images))
                with replacing(self._path(kind, start)) as draft:
                    save_file({kind: encoded.contiguous()}, draft)
