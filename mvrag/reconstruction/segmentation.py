"""Grounded-SAM (paper, A.6.3): Grounding DINO finds the named object in a photo, and SAM cuts it out."""

from functools import cached_property
from typing import Any

import torch
from PIL import Image
from transformers import AutoModelForZeroShotObjectDetection, AutoProcessor, SamModel

from mvrag.common import Failed, Rejected
from mvrag.config.reconstruction import SegmentationSettings
from mvrag_model.devices import best_device, on_best_device


class Segmenter:
    def __init__(self, settings: SegmentationSettings) -> None:
        self.settings = settings
        self.device = best_device()[0]

    @cached_property
    def detector(self) -> tuple[Any, Any]:
        return self.load(AutoModelForZeroShotObjectDetection, "detector")

    @cached_property
    def segmenter(self) -> tuple[Any, Any]:
        return self.load(SamModel, "segmenter")

    def load(self, model_class: Any, setting: str) -> tuple[Any, Any]:
        source = getattr(self.settings, setting)
        try:
            processor = AutoProcessor.from_pretrained(source, trust_remote_code=False)
            model = model_class.from_pretrained(source, use_safetensors=True, trust_remote_code=False)
        except (OSError, ValueError) as error:
            remedy = f"Check the connection, or set `{setting}` to a folder that holds the model."
            raise Failed(f"Cannot load the {setting} {source!r} ({type(error).__name__}). {remedy}") from error
        return processor, on_best_device(f"The {setting}", model)

    @torch.inference_mode()
    def locate(self, photo: Image.Image, subject: str) -> list[float]:
        """The box (left, top, right, bottom) of the most confident detection."""
        processor, model = self.detector
        # A period ends a phrase for Grounding DINO, so "St. Bernard" would be two objects.
        phrase = " ".join(subject.lower().replace(".", " ").split()) + "."
        limit = model.config.max_text_len
        inputs = processor(images=photo, text=phrase, truncation=True, max_length=limit, return_tensors="pt")
        inputs = inputs.to(self.device)
        [found] = processor.post_process_grounded_object_detection(
            model(**inputs), inputs.input_ids, threshold=self.settings.threshold, target_sizes=[photo.size[::-1]]
        )
        if not len(found["scores"]):
            raise Rejected(f"No {subject!r} was found in the photo. Lower `threshold`, or use another photo.")
        box = found["boxes"][found["scores"].argmax()]
        return box.clamp(min=0).minimum(box.new_tensor(photo.size * 2)).tolist()

    @torch.inference_mode()
    def segment(self, photo: Image.Image, subject: str) -> Image.Image:
        """The photo as RGBA, transparent outside the subject."""
        photo = photo.convert("RGB")
        box = self.locate(photo, subject)
        processor, model = self.segmenter
        inputs = processor(images=photo, input_boxes=[[box]], return_tensors="pt").to(self.device)
        output = model(pixel_values=inputs.pixel_values, input_boxes=inputs.input_boxes)
        masks = processor.post_process_masks(output.pred_masks, inputs.original_sizes, inputs.reshaped_input_sizes)
        mask = masks[0][0, output.iou_scores.argmax()]
        if not mask.any():
            raise Rejected(f"The {subject!r} in the photo could not be outlined. Use another photo.")
        photo.putalpha(Image.fromarray(mask.cpu().numpy()))
        return photo
