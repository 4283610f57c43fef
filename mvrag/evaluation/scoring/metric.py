"""The base of every metric, and what it is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from PIL import Image

from mvrag.common.images import read_rgba
from mvrag.config import EvaluationSettings
from mvrag.evaluation.pictures import Picture
from mvrag.store import Cost
from mvrag.store.parts import Part
from mvrag_model.backgrounds import on_background


@dataclass
class Sample:
    """One method's views of one case."""

    prompt: str
    views: list[Picture]
    photos: list[Picture]
    """Held out. A case may have none."""
    true_views: list[Picture]
    """From the cameras of the four views. A case may have none."""

    @cached_property
    def pixels(self) -> tuple[Any, Any]:
        """The views and the true views as tensors in 0..1, at the truth's size.

        The truth lies on the views' own background grey, which is random in training and so no error.
        """
        import torch

        true_views = [read_rgba(one.root / str(one.place)) for one in self.true_views]
        made = np.array([view.open().resize(true_views[0].size, Image.Resampling.BICUBIC) for view in self.views])
        level = round(float(np.median(np.concatenate([made[:, [0, -1]].ravel(), made[:, :, [0, -1]].ravel()]))))
        truth = np.array([on_background(view, (level, level, level)) for view in true_views])
        ours, theirs = (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255 for pixels in (made, truth))
        return ours, theirs


class Metric(Part):
    """A subclass writes `score`."""

    label = ""
    meaning = "your own metric"
    digits = 2
    higher_is_better = True
    against: Literal["photos", "true_views"] | None = None
    """Cases that have none of these get no score."""
    cost = Cost(serial=0.1)
    """Of one sample."""

    def __init__(self, settings: EvaluationSettings) -> None:
        self.settings = settings

    def score(self, sample: Sample) -> float | None:
        raise NotImplementedError

    def applies_to(self, sample: Sample) -> bool:
        return bool(sample.views and (not self.against or getattr(sample, self.against)))


class Column(NamedTuple):
    """How a score is shown."""

    label: str
    meaning: str = ""
    model: str | None = None
    digits: int = 2
    higher_is_better: bool = True

    @classmethod
    def of(cls, metric: type[Metric], model: str | None) -> Column:
        return cls(metric.label or metric.__name__, metric.meaning, model, metric.digits, metric.higher_is_better)
