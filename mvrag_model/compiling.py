"""Whether torch.compile works here. It needs a C compiler, Python's headers, and on a GPU also Triton."""

import logging
from functools import cache

import torch

from mvrag_model.errors import first_line

logger = logging.getLogger(__name__)


def compile_problem(device: torch.device) -> str | None:
    try:
        torch.compile(lambda values: (values * values).sin(), dynamic=False)(torch.ones(8, device=device))
    except Exception as error:  # Each missing piece raises another kind.
        return first_line(error)
    return None


@cache
def can_compile(device: torch.device) -> bool:
    if problem := compile_problem(device):
        logger.warning("torch.compile cannot start (%s), so the plain path runs. See `mvrag doctor`.", problem)
    return not problem
