"""The networks behind the metrics: those that can be had, and the reason for each of the others."""

from collections.abc import Collection
from functools import partial
from typing import Any, NamedTuple

from mvrag.common import shown_name
from mvrag.config import Config
from mvrag.config.evaluation import ALEXNET_URL, INCEPTION_URL
from mvrag.evaluation.pictures import Vectors
from mvrag.models.availability import Availability
from mvrag.models.encoders import CLIP, IR_WEIGHTS, LPIPS, DINOv2, Encoder, Inception, InstanceRetrieval, SigLIP
from mvrag.store import Store


class Network(NamedTuple):
    encoder: type[Encoder]
    setting: str
    wanted: str
    """What to give in that setting."""


NETWORKS = {
    "dinov2": Network(DINOv2, "dinov2_model", "a DINOv2"),
    "clip": Network(CLIP, "clip_model", "a CLIP in open_clip's layout"),
    "siglip": Network(SigLIP, "siglip_model", "a SigLIP"),
    "ir": Network(InstanceRetrieval, "ir_weights", IR_WEIGHTS),
    "inception": Network(Inception, "inception_weights", INCEPTION_URL),
    "lpips": Network(LPIPS, "alexnet_weights", ALEXNET_URL),
}
REQUIRED = "dinov2"
"""Any other that cannot be had only leaves a gap in the report."""


class Networks:
    def __init__(self, store: Store, config: Config, asked_for: Collection[str | None]) -> None:
        self._availability = Availability(store, config)
        self.encoders: dict[str, Any] = {}
        self.vectors: dict[str, Vectors] = {}
        self.used: dict[str, dict[str, str]] = {}
        """The `source` and `revision` of each that is there."""
        self.missing = self._availability.reasons
        for name, network in NETWORKS.items():
            if name not in asked_for:
                self.missing[name] = "Not asked for. Add `metrics` to evaluation.studies."
            elif not (source := getattr(config.evaluation, network.setting)):
                self.missing[name] = f"evaluation.{network.setting} is not set. Give {network.wanted}"
            elif name == REQUIRED:
                self._add(name, source)
            else:
                self._availability.attempt(name, [source], partial(self._add, name, str(source)))

    def _add(self, name: str, source: str) -> None:
        is_file = name in ("inception", "lpips")
        encoder = NETWORKS[name].encoder(str(self._availability.weights_file(source)) if is_file else source)
        self.encoders[name] = encoder if name == REQUIRED else self._availability.confirmed(encoder)
        self.used[name] = {"source": shown_name(source), "revision": encoder.revision()}
