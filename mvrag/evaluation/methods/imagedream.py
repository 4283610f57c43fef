"""The ImageDream baselines (A.6.3): four views from one segmented reference."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from mvrag.common.errors import MVRAGError
from mvrag.config import GenerationSettings
from mvrag.config.baselines import ImageDreamSettings
from mvrag.config.reconstruction import SegmentationSettings
from mvrag.evaluation.pictures import CUTOUT_FILL, centred
from mvrag.generation.sampling import Order, generate_views
from mvrag.store import Facts

REFERENCE_FILE = "reference.png"
# MV-RAG's recipe never shows the text at full weight beside a reference. This is the weight that it trains with.
MVRAG_TEXT_WEIGHT = 0.5


@dataclass
class ImageDream:
    source: str
    controller: Literal["pixel", "local"]
    settings: ImageDreamSettings
    segmentation: SegmentationSettings

    @cached_property
    def pipeline(self) -> Any:
        from mvrag.evaluation.methods.imagedream_pipeline import LocalController, PixelController

        kind = PixelController if self.controller == "pixel" else LocalController
        pipeline = kind.from_pretrained(self.source, device="auto", reference_size=None)
        if pipeline.resampler is None:
            raise MVRAGError(f"'{self.source}' is text-only. Give ImageDream's weights.")
        if pipeline.config.mvrag_recipe and kind is PixelController:
            raise MVRAGError(f"'{self.source}' was trained without a fifth view. Give ImageDream's weights.")
        # The reference always has weight 1.
        pipeline.register_to_config(fusion_total=1 + (MVRAG_TEXT_WEIGHT if pipeline.config.mvrag_recipe else 1))
        pipeline.set_progress_bar_config(disable=True)
        return pipeline

    @cached_property
    def segmenter(self) -> Any:
        from mvrag.reconstruction.segmentation import Segmenter

        return Segmenter(self.segmentation)

    def generate(self, order: Order, generation: GenerationSettings) -> Facts:
        """Writes the order's view folder, or raises `Rejected` if its reference does not show the object."""
        [photo] = order.references
        cut = self.settings.segment
        reference = centred(self.segmenter.segment(photo, order.prompt), CUTOUT_FILL) if cut else centred(photo, 1)
        reference.save(order.folder / REFERENCE_FILE)
        fixed = generation.model_copy(update={"alpha": self.pipeline.config.fusion_total - 1})
        orders = [replace(order, references=[reference])]
        return generate_views(self.pipeline, orders, fixed, negative_prompt=self.settings.negative_prompt)[0]
