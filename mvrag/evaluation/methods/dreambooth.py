"""The MVDreamBooth baseline (A.6.3): the base model, tuned afresh on each prompt's references."""

import re
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import mvrag_model
from mvrag.common import Rejected, concept_key
from mvrag.evaluation.methods.generators import Generator, Trial
from mvrag.generation.sampling import Generation, generate_views
from mvrag.store import Result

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


class DreamBooth(Generator):
    def identity(self) -> list[Any]:
        return [*super().identity(), self.config.evaluation.dreambooth.model_dump()]

    @cached_property
    def pipeline(self) -> Any:
        import torch

        # Steps of 2e-6 vanish in half precision.
        pipeline = mvrag_model.MVRAGPipeline.from_pretrained(self.source, adapter=self.adapter, dtype=torch.float32)
        pipeline.set_progress_bar_config(disable=True)
        return pipeline

    @cached_property
    def _untuned(self) -> dict[str, Any]:
        """Copied before the first tuning, and so in host memory."""
        return {name: value.clone() for name, value in self.pipeline.unet.state_dict().items()}

    def loaded(self, trial: Trial) -> Any:
        return self.pipeline

    def generate(self, generation: Generation, out: Path, class_name: str | None = None) -> Result:
        """Tunes on the references and writes a view folder. No generation affects the next."""
        from mvrag.evaluation.methods.personalization import Personalization
        from mvrag_model.memory import if_memory_runs_out

        if not generation.images:
            raise Rejected(f"MVDreamBooth has no references to learn {generation.prompt!r} from. Add photos of it.")
        pipeline, settings = self.pipeline, self.config.evaluation.dreambooth
        pipeline.unet.load_state_dict(self._untuned)
        named = generation.changed(prompt=f"{settings.identifier} {generation.prompt}")
        class_name = class_name or class_of(generation.prompt)
        with if_memory_runs_out("MVDreamBooth", "leave it out of evaluation.studies: it tunes the whole U-Net"):
            tuning = Personalization(pipeline, settings)
            losses = tuning.run(named, class_name)
        with tuning.autocast():
            [facts] = generate_views(pipeline, [named.changed(images=[])], [out])
        return facts | {"class": class_name, "tuning_steps": len(losses), "final_loss": losses[-1]}
