"""Tiny checkpoints in the published layouts, with the outputs of their authors' code."""

from pathlib import Path

import torch

REFERENCE = Path(__file__).parents[1] / "fixtures" / "reference"
TINY_MVRAG, TINY_LGM = REFERENCE / "tiny_mvrag", REFERENCE / "tiny_lgm"


def full_size_tensors(name):
    """Every tensor of a published model, on the meta device."""
    rows = map(str.split, (REFERENCE / "tensor_names" / f"{name}.tsv").read_text().splitlines())
    return {key: torch.empty([*map(int, size.split("x"))], device="meta") for key, size in rows}
