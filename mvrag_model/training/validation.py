"""A split of the training data that no step sees, and the loss on it."""

import math
from dataclasses import dataclass, field, replace
from zlib import crc32

import torch

from mvrag_model.training.batches import Batches, Modes, micro_batches
from mvrag_model.training.shards import TrainingData
from mvrag_model.training.trainer import Trainer

MAX_SET_ASIDE = 64
SAMPLES = 64


def split(data: TrainingData, share: float) -> tuple[TrainingData, TrainingData]:
    """What trains, and what validates. It goes by name, so that runs with other seeds validate alike."""

    def rank(name: str) -> int:
        return crc32(name.casefold().encode())

    def lowest(ranks: list[int]) -> set[int]:
        count = min(MAX_SET_ASIDE, int(share * len(ranks)))
        return set(sorted(range(len(ranks)), key=ranks.__getitem__)[:count])

    object_ranks = [rank(item.caption) for item in data.objects]
    objects = lowest(object_ranks)
    # The photos of an object that is set aside go first, or 2D steps would teach its look.
    taken = {object_ranks[row] for row in objects}
    classes = lowest([-1 if (place := rank(photos[0].concept)) in taken else place for photos in data.classes])

    def side(aside: bool) -> TrainingData:
        kept = [item for row, item in enumerate(data.objects) if (row in objects) == aside]
        return replace(
            data, objects=kept, classes=[p for row, p in enumerate(data.classes) if (row in classes) == aside]
        )

    return side(False), side(True)


@dataclass
class Validation:
    """Every measurement has the same samples and noise, so that only the weights move the loss."""

    batches: Batches
    losses: list[tuple[int, float]] = field(default_factory=list)

    @classmethod
    def of(cls, training: Batches, aside: TrainingData, micro_batch_size: int) -> "Validation | None":
        """On objects if it can be: views are what the model is for, and a photo's loss is mostly its background's."""
        if aside.objects and training.modes.period != 1:
            modes = Modes(0)
        elif aside.classes and training.modes.period:
            modes = Modes(1)
        else:
            return None
        settings = replace(training.settings, seed=0, condition_dropout=0, fewer_references=0)
        settings = replace(settings, batch_size=SAMPLES, micro_batch_size=micro_batch_size)
        return cls(replace(training, data=aside, modes=modes, settings=settings))

    @property
    def best_step(self) -> int:
        return min(self.losses, key=lambda point: point[1])[0]

    def is_due(self, step: int) -> bool:
        """A longer run measures more often in all, and still spends a smaller share of its time on it."""
        total = self.batches.settings.steps
        return step == total or step % (3 * math.isqrt(total)) == 0

    @torch.no_grad()
    def measure(self, trainer: Trainer, step: int) -> float:
        parts = micro_batches(self.batches.settings, 0, 1)
        with trainer.accelerator.autocast(), torch.compiler.set_stance("force_eager"):
            total = sum(trainer.objective(self.batches[0, slots]).sum().item() for slots in parts)
        self.losses.append((step, total / SAMPLES))
        return total / SAMPLES
