"""The base of stages that compare pictures with DINOv2."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from PIL import Image

import mvrag_model
from mvrag.store import Task


@dataclass
class EmbeddingTask(Task):
    model: str
    runs_on = "one_process"

    def settings_key(self) -> str:
        return mvrag_model.model_revision(self.model)

    @cached_property
    def embedder(self) -> Any:
        return mvrag_model.ImageEmbedder.from_pretrained(self.model).to(*mvrag_model.best_device())

    def embed(self, images: Sequence[Image.Image], rough: bool = False) -> np.ndarray:
        """[images, width] unit vectors."""
        return self.embedder(list(images), rough).cpu().numpy()
