"""The ImageDream baselines (A.6.3): four views from one segmented reference."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from mvrag.common import MVRAGError
from mvrag.evaluation.methods.generators import Generator, Trial
from mvrag.evaluation.pictures import CUTOUT_FILL, centred, segmentation_key, segmenter_for
from mvrag.generation.sampling import Generation, generate_views
from mvrag.store import Result

REFERENCE_FILE = "reference.png"
# MV-RAG's recipe never shows the text at full weight beside a reference. This is the weight that it trains with.
MVRAG_TEXT_WEIGHT = 0.5


@dataclass
class ImageDream(Generator):
    controller: Literal["pixel", "local"]

    def __post_init__(self) -> None:
        self.settings, self.segmentation = self.config.evaluation.imagedream, self.config.evaluation.segmentation

    def identity(self) -> list[Any]:
        cutting = self.settings.segment and segmentation_key(self.segmentation)
        return [self.revision, self.controller, self.settings.negative_prompt, cutting]

    def loaded(self, trial: Trial | None = None) -> Any:
        if self.settings.segment:
            _ = self.segmenter.detector, self.segmenter.segmenter
        return self.pipeline

    @cached_property
    def pipeline(self) -> Any:
        from mvrag.evaluation.methods.imagedream_pipeline import LocalController, PixelController
        from mvrag_model.devices import announce

        kind = PixelController if self.controller == "pixel" else LocalController
        pipeline = kind.from_pretrained(self.source, device="auto", reference_size=None)
        announce("ImageDream", pipeline.device, pipeline.precision)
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
        return segmenter_for(self.segmentation)

    def generate(self, generation: Generation, out: Path) -> Result:
        """Writes a view folder, or raises `Rejected` if the one reference does not show the object."""
        [photo] = generation.images
        cut = self.settings.segment
        reference = centred(self.segmenter.segment(photo, generation.prompt), CUTOUT_FILL) if cut else centred(photo, 1)
        reference.save(out / REFERENCE_FILE)
        fixed = generation.sampling.changed(alpha=self.pipeline.config.fusion_total - 1)
        given = generation.changed(images=[reference], sampling=fixed, negative_prompt=self.settings.negative_prompt)
        return generate_views(self.pipeline, [given], [out])[0]
