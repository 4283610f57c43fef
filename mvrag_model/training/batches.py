"""Samples as a pure function of (seed, step, slot).

So a run resumes exactly, and neither the number of workers nor of processes changes what it sees.
"""

import math
import multiprocessing
import pickle
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from types import ModuleType
from typing import NamedTuple, Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.utils.data import DataLoader, Dataset
from torchvision.transforms.v2 import functional as transforms

from mvrag_model.backgrounds import on_background
from mvrag_model.errors import MVRAGError
from mvrag_model.pixels import as_uint8, pad_to_square
from mvrag_model.training.augment import augment, random_grey
from mvrag_model.training.settings import AugmentSettings, LoopSettings, Mode, ScratchSettings, TrainingSettings
from mvrag_model.training.shards import Renders, ShardImage, TrainingData

REFERENCE_COUNT = 4
# Room for the batches that one worker has ready, with other processes' workers beside it.
SHARED_BYTES = 2**29
CPU = torch.device("cpu")
_ORDER, _CHOICES, _NOISE = range(3)


class OnGrey(NamedTuple):
    view: ShardImage
    grey: tuple[int, int, int]

    def open(self) -> Image.Image:
        return on_background(self.view.open("RGBA"), self.grey)


class Augmented(NamedTuple):
    view: ShardImage
    settings: AugmentSettings
    seed: int

    def open(self) -> Image.Image:
        return augment(self.view.open("RGBA"), self.settings, np.random.default_rng(self.seed))


Picture = ShardImage | OnGrey | Augmented


def _drawn(renders: Renders, random: np.random.Generator) -> tuple[Sequence[Picture], Sequence[Picture]]:
    """New targets and references. Every view is used before any is used twice."""
    grey = random_grey(random, *renders.augment.grey)
    order = np.resize(random.permutation(len(renders.unposed)), REFERENCE_COUNT - len(renders.variations))
    references = [Augmented(renders.unposed[view], renders.augment, int(random.integers(2**62))) for view in order]
    return [OnGrey(view, grey) for view in renders.posed], [*references, *renders.variations]


class ImageReader(Protocol):
    def target(self, member: Picture) -> Tensor: ...
    def reference(self, member: Picture) -> Tensor: ...


@dataclass(frozen=True)
class Pixels:
    """uint8 images. Normalising them is left to the accelerator."""

    target_size: int
    reference_size: int

    def target(self, member: Picture) -> Tensor:
        image = transforms.resize(as_uint8(member.open(), CPU), [self.target_size])
        return transforms.center_crop(image, [self.target_size])

    def reference(self, member: Picture) -> Tensor:
        return transforms.resize(pad_to_square(as_uint8(member.open(), CPU)), [self.reference_size] * 2)


@dataclass(frozen=True)
class Modes:
    """Which steps are 2D: the last of every `period`. With period 1 all are, and with 0 none."""

    period: int

    @classmethod
    def choose(cls, data: TrainingData, settings: TrainingSettings | ScratchSettings) -> "Modes":
        use_3d, use_2d, period = True, True, 2
        if isinstance(settings, TrainingSettings):
            use_3d, use_2d = settings.use_3d_mode, settings.use_2d_mode
        else:
            period = settings.photo_step_every
        if use_3d and not data.objects:
            raise MVRAGError("The multiview shards hold no object to train on: add objects")
        if not use_3d and not data.classes:
            raise MVRAGError("3D mode is off and no class has two photos: add photos, or switch 3D mode on")
        return cls(1 if not use_3d else period if use_2d and data.classes else 0)

    def at(self, step: int) -> tuple[Mode, int]:
        """The step's mode, and how many steps of that mode came before it."""
        if not self.period:
            return "3d", step
        cycles, phase = divmod(step, self.period)
        return ("2d", cycles) if phase == self.period - 1 else ("3d", step - cycles)


class Example(NamedTuple):
    caption: str
    cameras: np.ndarray | None
    targets: Sequence[Picture]
    references: Sequence[Picture]
    dropped: bool


class Batch(NamedTuple):
    """B samples of one mode, with V targets each. Images are uint8, and cached encodings are floats."""

    captions: Sequence[str]
    dropped: Sequence[bool]
    """The samples that get the unconditional inputs."""
    cameras: Tensor | None
    """[B, V, 4, 4], or None in 2D mode."""
    targets: Tensor
    """[B × V, ...]."""
    references: Tensor | None
    """[R, ...]: only those in use."""
    slots: Tensor
    """[B, 4]: 1 + the index in `references`, 0 for the unconditional image, and −1 for padding."""
    noise: Tensor
    """[B × V, channels, height, width]."""
    draws: Tensor
    """[B, DRAWS] uniform numbers, for the objective's own choices."""
    encoder_noise: Tensor | None
    """Like `noise`, for the autoencoder's sample of the targets."""


DRAWS = 24


@lru_cache(maxsize=4)
def _epoch_order(seed: int, count: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([_ORDER, seed, epoch]).permutation(count)


@dataclass(frozen=True)
class Batches(Dataset[Batch]):
    data: TrainingData
    modes: Modes
    settings: LoopSettings
    source: ImageReader
    latent_shape: tuple[int, int, int]
    reference_share: float = 1.0
    fresh: bool = True
    """Whether objects get new references and a new grey each time, where their shard has the renders."""

    def sample(self, step: int, slot: int) -> Example:
        settings = self.settings
        mode, earlier = self.modes.at(step)
        count = len(self.data.objects if mode == "3d" else self.data.classes)
        epoch, position = divmod(earlier * settings.batch_size + slot, count)
        index = _epoch_order(settings.seed, count, epoch)[position]
        random = np.random.default_rng([_CHOICES, settings.seed, step, slot])
        if mode == "3d":
            item = self.data.objects[index]
            caption, cameras = item.caption, item.cameras
            targets, pool = (
                _drawn(item.renders, random) if item.renders and self.fresh else (item.targets, item.references)
            )
            references = [pool[each] for each in random.permutation(len(pool))]
        else:
            photos = self.data.classes[index]
            chosen = random.choice(len(photos), min(len(photos), 1 + REFERENCE_COUNT), replace=False)
            held_out, *others = (photos[each] for each in chosen)
            caption, cameras, targets = held_out.caption, None, [held_out.image]
            references = [photo.image for photo in others]
        kept = REFERENCE_COUNT
        if random.random() < settings.fewer_references:
            kept = int(random.integers(1, REFERENCE_COUNT))
        if random.random() >= self.reference_share:
            kept = 0
        dropped = bool(random.random() < settings.condition_dropout)
        return Example(caption, cameras, targets, references[:kept], dropped)

    def __getitem__(self, part: tuple[int, range]) -> Batch:
        step, slots = part
        samples = [self.sample(step, slot) for slot in slots]
        references: list[Tensor] = []
        indices = np.full((len(samples), REFERENCE_COUNT), -1)
        for row, sample in enumerate(samples):
            if sample.dropped:
                # As at inference: one blank stands for all references, and none for none.
                indices[row, 0] = 0 if sample.references else -1
                continue
            for column, member in enumerate(sample.references):
                references.append(self.source.reference(member))
                indices[row, column] = len(references)
        randoms = [np.random.default_rng([_NOISE, self.settings.seed, step, slot]) for slot in slots]
        shape = (len(samples[0].targets), *self.latent_shape)
        cameras = [sample.cameras for sample in samples if sample.cameras is not None]

        def normal() -> Tensor:
            return torch.from_numpy(np.concatenate([random.standard_normal(shape, np.float32) for random in randoms]))

        return Batch(
            captions=[sample.caption for sample in samples],
            dropped=[sample.dropped for sample in samples],
            cameras=torch.from_numpy(np.stack(cameras)) if cameras else None,
            targets=torch.stack([self.source.target(each) for sample in samples for each in sample.targets]),
            references=torch.stack(references) if references else None,
            slots=torch.from_numpy(indices),
            noise=normal(),
            draws=torch.from_numpy(np.stack([r.random(DRAWS, np.float32) for r in randoms])),
            encoder_noise=normal(),
        )

    def load(self, steps: range, parts: Sequence[range], workers: int, pin: bool = False) -> Iterator[Batch]:
        """For each step in turn, a batch for each of the slot ranges."""
        # A plain fork hangs in a process where Java has started. The server imports torch once for all.
        context = multiprocessing.get_context("forkserver")
        if workers:
            context.set_forkserver_preload([__name__])
        # Tensors travel through shared memory, of which a container has 64 MB. Bytes go through a pipe.
        piped = workers > 0 and sys.platform == "linux" and shutil.disk_usage("/dev/shm").free < workers * SHARED_BYTES
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=((step, slots) for step in steps for slots in parts),
            num_workers=workers,
            collate_fn=pickle.dumps if piped else None,
            pin_memory=pin,
            multiprocessing_context=context if workers else None,
            # Spares the global generator, from which the loader would draw seeds that we do not use.
            generator=torch.Generator(),
        )
        with _script_hidden():
            batches = iter(loader)
        return map(pickle.loads, batches) if piped else batches


@contextmanager
def _script_hidden() -> Iterator[None]:
    """A new worker would run the user's script again, and needs nothing of it."""
    script, sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    try:
        yield
    finally:
        sys.modules["__main__"] = script


def micro_batches(settings: LoopSettings, process: int, processes: int) -> list[range]:
    """The slots of a step that fall to one process."""
    if settings.batch_size < processes:
        raise MVRAGError(f"batch_size {settings.batch_size} is less than the {processes} processes: raise it")
    mine = range(process, settings.batch_size, processes)
    # As even as the limit allows, so that a compiled step sees few shapes.
    size = math.ceil(len(mine) / math.ceil(len(mine) / (settings.micro_batch_size or len(mine))))
    return [mine[start : start + size] for start in range(0, len(mine), size)]
