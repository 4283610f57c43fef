"""A GPU's memory: how much is left, giving it back, and what to do when it runs out."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from mvrag_model.cpu import return_freed_memory
from mvrag_model.errors import MVRAGError

GIB = 2**30


def room(device: torch.device) -> float:
    """The bytes that new tensors could take, beside other programs and within this process's share."""
    free, total = torch.cuda.mem_get_info(device)
    allowed = total * torch.cuda.get_per_process_memory_fraction(device)
    return min(allowed, free + torch.cuda.memory_reserved(device)) - torch.cuda.memory_allocated(device)


def release() -> None:
    """For after a model is dropped. A compiled one refers to itself, and other processes may want its memory."""
    gc.collect()
    return_freed_memory(torch.device("cpu"))
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()


def is_out_of_memory(error: BaseException) -> bool:
    """MPS, cuDNN and cuBLAS raise a plain RuntimeError."""
    return isinstance(error, RuntimeError) and any(word in str(error) for word in ("out of memory", "ALLOC_FAILED"))


@contextmanager
def if_memory_runs_out(work: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise MVRAGError(
            f"The GPU ran out of memory in {work}: close other programs that use it, or {remedy}"
        ) from error
