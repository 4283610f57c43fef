"""The networks behind the metrics: those that can be had, and the reason for each of the others."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import mvrag_model
from mvrag.config import Config
from mvrag.config.evaluation import ALEXNET_URL, INCEPTION_URL
from mvrag.evaluation.scoring.metrics import load_lpips
from mvrag.models.availability import Availability
from mvrag.models.encoders import CLIP, DINOv2, Encoder, Inception, InstanceRetrieval, SigLIP
from mvrag.store import Facts, Store

# Name → its setting, and what to give there.
_OPTIONAL = {
    "clip": ("clip_model", "a CLIP in open_clip's layout"),
    "siglip": ("siglip_model", "a SigLIP"),
    "ir": ("ir_weights", "the weights file of the Kaggle data set louieshao/guieweights0732"),
    "inception": ("inception_weights", INCEPTION_URL),
    "lpips": ("alexnet_weights", ALEXNET_URL),
}


def confirmed(availability: Availability, encoder: Encoder) -> Encoder:
    availability.confirm([type(encoder).__name__, encoder.revision()], copy(encoder).load)
    return encoder


@dataclass
class ScoringModels:
    encoders: dict[str, Encoder]
    alexnet: Path | None = None
    used: dict[str, Facts] = field(default_factory=dict)
    """Name → the `source` and `revision` of each model that is there."""
    missing: dict[str, str] = field(default_factory=dict)

    @classmethod
    def find(cls, store: Store, config: Config) -> "ScoringModels":
        settings, availability = config.evaluation, Availability(store, config)
        models = cls({"dinov2": DINOv2(settings.dinov2_model)}, missing=availability.reasons)
        models._note("dinov2", settings.dinov2_model, settings.dinov2_model)
        for name, (setting, wanted) in _OPTIONAL.items():
            source = getattr(settings, setting)
            if not settings.runs("metrics"):
                models.missing[name] = "Not asked for. Add `metrics` to evaluation.studies."
            elif not source:
                models.missing[name] = f"evaluation.{setting} is not set. Give {wanted}"
            else:
                availability.attempt(name, [source], partial(models._load, availability, name, str(source)))
        return models

    def _load(self, availability: Availability, name: str, source: str) -> None:
        weights = str(availability.weights_file(source)) if name in ("inception", "lpips") else source
        if name == "lpips":
            availability.confirm([name, mvrag_model.model_revision(weights)], partial(load_lpips, Path(weights)))
            self.alexnet = Path(weights)
        else:
            kinds: dict[str, Callable[[str], Encoder]]
            kinds = {"clip": CLIP, "siglip": SigLIP, "ir": InstanceRetrieval, "inception": Inception}
            self.encoders[name] = confirmed(availability, kinds[name](weights))
        self._note(name, source, weights)

    def _note(self, name: str, source: str, weights: str) -> None:
        shown = Path(source).name if Path(source).is_absolute() else source
        self.used[name] = {"source": shown, "revision": mvrag_model.model_revision(weights)}
