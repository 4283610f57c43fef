"""How many samples the GPU holds at once."""

import logging
from dataclasses import replace

import torch

from mvrag_model.memory import GIB, release, room
from mvrag_model.training.batches import Batches
from mvrag_model.training.trainer import Trainer

logger = logging.getLogger(__name__)

# The rest is for the backward pass, and for the gaps between the allocator's blocks.
USABLE_SHARE = 0.8
# A gradient, and AdamW's two moments.
COPIES_OF_TRAINED = 3


def micro_batch_size(trainer: Trainer, batches: Batches) -> int | None:
    """The setting or, on CUDA, what fits by the memory of one sample and of two. None is the whole batch."""
    settings, device = trainer.settings, trainer.accelerator.device
    if settings.micro_batch_size or device.type != "cuda":
        return settings.micro_batch_size
    # Step 0 is in 3D mode if any step is, and these samples have all of their references.
    heaviest = replace(batches, settings=replace(settings, condition_dropout=0, fewer_references=0), reference_share=1)
    try:
        one, two = (_forward_bytes(trainer, heaviest, count) for count in (1, 2))
    except torch.OutOfMemoryError:
        return 1
    finally:
        release()
    usable = USABLE_SHARE * (room(device) - COPIES_OF_TRAINED * sum(each.nbytes for each in trainer.parameters))
    size = max(1, 1 + int((usable - one) // max(two - one, 1)))
    if size < settings.batch_size / trainer.accelerator.num_processes:
        logger.info("%.1f GiB of the GPU are free, so it takes up to %d samples at once", room(device) / GIB, size)
    return size


def _forward_bytes(trainer: Trainer, batches: Batches, count: int) -> int:
    device = trainer.accelerator.device
    torch.cuda.reset_peak_memory_stats(device)
    before = torch.cuda.memory_allocated(device)
    with trainer.accelerator.autocast(), torch.compiler.set_stance("force_eager"):
        trainer.objective(batches[0, range(count)])
    return torch.cuda.max_memory_allocated(device) - before
