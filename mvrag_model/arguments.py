"""Checks the arguments of one pipeline call, and gives each prompt its own."""

from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from mvrag_model.errors import MVRAGError

Reference = Image.Image | Tensor


@dataclass(frozen=True)
class PromptArguments:
    """One prompt's share of the arguments of a call."""

    prompt: str
    references: Sequence[Reference]
    negative_prompt: str
    alpha: float | None
    elevation: float
    azimuth_start: float
    generator: torch.Generator | None

    def __post_init__(self) -> None:
        for text in (self.prompt, self.negative_prompt):
            if not isinstance(text, str):
                raise MVRAGError(f"A prompt must be text, not {text!r}")
        for image in self.references:
            if not (isinstance(image, Image.Image) or (isinstance(image, Tensor) and image.shape[:-2] == (3,))):
                raise MVRAGError(
                    f"A reference must be a PIL image or a [3, H, W] tensor, not {type(image).__name__}: "
                    "open files with mvrag.load_image"
                )
        if self.alpha is not None:
            check_range("alpha", self.alpha, 0, 1)
        check_range("elevation", self.elevation, -90, 90)
        check_range("azimuth_start", self.azimuth_start, -360, 720)


def check_range(name: str, value: Any, low: float, high: float, kind: type = Real) -> None:
    if not (isinstance(value, kind) and low <= value <= high):  # type: ignore[operator]
        number = "a number" if kind is Real else "a whole number"
        raise MVRAGError(f"{name} must be {number} from {low} to {high}, not {value!r}")


def split_by_prompt(prompt: str | Sequence[str], images: Any, **settings: Any) -> list[PromptArguments]:
    """Each setting is one value for all prompts, or a list with a value for each."""
    if isinstance(prompt, str):
        prompt, images = [prompt], [images]
    if not isinstance(prompt, Sequence) or not prompt:
        raise MVRAGError(f"prompt must be a text or a list of texts, not {prompt!r}")
    if images is None or (isinstance(images, Sequence) and not images):
        images = [None] * len(prompt)
    columns = {"images": images, **settings}
    for name, values in columns.items():
        if not isinstance(values, list | tuple):
            columns[name] = [values] * len(prompt)
        elif len(values) != len(prompt):
            raise MVRAGError(f"{name} has {len(values)} entries for {len(prompt)} prompts: give one for each")
    references = [_as_list(group) for group in columns.pop("images")]
    return [
        PromptArguments(text, references[row], **{name: values[row] for name, values in columns.items()})
        for row, text in enumerate(prompt)
    ]


def _as_list(group: Any) -> list[Any]:
    if group is None:
        return []
    several = isinstance(group, list | tuple) or (isinstance(group, Tensor) and group.ndim == 4)
    return list(group) if several else [group]
