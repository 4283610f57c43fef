"""The MVDreamBooth baseline (A.6.3): the base model, tuned afresh on each prompt's references."""

import re
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import mvrag_model
from mvrag.common.errors import Rejected
from mvrag.common.text import concept_key
from mvrag.config import GenerationSettings
from mvrag.config.baselines import DreamBoothSettings
from mvrag.generation.sampling import Order, generate_views
from mvrag.store import Facts

# What follows one of these describes the object, and is not its name.
_END_OF_NAME = re.compile(r"[,(]|\s(?:with|in|on|of|from|by|at|for)\s", re.IGNORECASE)


@cache
def _imagenet_names() -> frozenset[str]:
    from timm.data import ImageNetInfo

    synsets = ImageNetInfo("imagenet-21k-goog").label_descriptions()
    return frozenset(concept_key(name) for synset in synsets for name in synset.split(","))


def class_of(prompt: str) -> str:
    """The longest ImageNet class that ends the name and is not all of it: Bolognese dog → dog. Else the prompt."""
    words = concept_key(_END_OF_NAME.split(prompt)[0]).split()
    endings = (" ".join(words[start:]) for start in range(1, len(words)))
    return next((ending for ending in endings if ending in _imagenet_names()), prompt)


@dataclass
class DreamBooth:
    source: str
    settings: DreamBoothSettings

    @cached_property
    def _base(self) -> tuple[Any, dict[str, Any]]:
        """The pipeline, and a copy of its U-Net's weights in host memory."""
        import torch

        # Steps of 2e-6 vanish in half precision.
        pipeline = mvrag_model.MVRAGPipeline.from_pretrained(self.source, dtype=torch.float32)
        pipeline.set_progress_bar_config(disable=True)
        return pipeline, {name: value.clone() for name, value in pipeline.unet.state_dict().items()}

    @property
    def pipeline(self) -> Any:
        return self._base[0]

    def generate(self, order: Order, generation: GenerationSettings, class_name: str | None = None) -> Facts:
        """Tunes on the order's references and writes its view folder. No order affects the next."""
        from mvrag.evaluation.methods.personalization import Personalization

        if not order.references:
            raise Rejected(f"MVDreamBooth has no references to learn {order.prompt!r} from. Add photos of it.")
        pipeline, untuned = self._base
        pipeline.unet.load_state_dict(untuned)
        named = replace(order, prompt=f"{self.settings.identifier} {order.prompt}")
        class_name = class_name or class_of(order.prompt)
        tuning = Personalization(pipeline, self.settings)
        losses = tuning.run(named, class_name, generation)
        order.folder.mkdir(parents=True, exist_ok=True)
        with tuning.autocast():
            [facts] = generate_views(pipeline, [replace(named, references=[])], generation)
        return facts | {"class": class_name, "tuning_steps": len(losses), "final_loss": losses[-1]}
