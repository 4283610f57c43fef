"""Captions from a vision-language model, as the paper makes them with Qwen-VL (A.9)."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL import Image

import mvrag_model
from mvrag.common.errors import Failed, MVRAGError
from mvrag.common.text import one_line
from mvrag.config.sources import CaptioningSettings
from mvrag.remote.llm import ChatModel, llm_credential
from mvrag.remote.network import NetworkTask
from mvrag.sources.photos.files import open_photo
from mvrag.store import Cost, Facts, Item, Job, Model, Needs, Photo, Store, Task, Work

INSTRUCTIONS = (
    "Describe the main object in the photo in one sentence: say exactly what it is, then its colours and shape. "
    "Answer with the sentence alone."
)
SIDE = 512
MODEL_FILES = ["*.json", "*.jinja", "*.txt", "*.safetensors"]


@dataclass
class _Describe(Task):
    settings: CaptioningSettings
    root: Path
    stage = "captions"

    def describe(self, image: Image.Image) -> str:
        raise NotImplementedError

    def compute(self, source: Photo, out: Path) -> Facts:
        image = open_photo(self.root, source, SIDE)
        image.thumbnail((SIDE, SIDE))
        if not (text := one_line(self.describe(image))):
            raise Failed(f"{self.settings.model} gave an empty caption.")
        return {"text": text}


def caption_endpoint(settings: CaptioningSettings) -> ChatModel:
    key_variable = "MVRAG_CAPTION_KEY" if settings.url else "OPENAI_API_KEY"
    return ChatModel(settings.model, "corpus.captioning.model", settings.url, key_variable)


class _AtEndpoint(_Describe, NetworkTask):
    @cached_property
    def chat(self) -> ChatModel:
        return caption_endpoint(self.settings)

    def settings_key(self) -> list[Any]:
        return [self.chat.cache_key(), INSTRUCTIONS]

    def describe(self, image: Image.Image) -> str:
        return self.chat.describe(INSTRUCTIONS, "Describe this photo.", [image])


class _OnThisMachine(_Describe):
    runs_on = "one_process"

    def settings_key(self) -> list[Any]:
        return [mvrag_model.model_revision(self.settings.model), self.settings.max_tokens, INSTRUCTIONS]

    @cached_property
    def loaded(self) -> tuple[Any, Any]:
        from transformers import AutoModelForImageTextToText, AutoProcessor

        from mvrag_model.sources import fetch

        folder = fetch(self.settings.model, MODEL_FILES)
        device, _ = mvrag_model.best_device()
        try:
            processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
            model = AutoModelForImageTextToText.from_pretrained(folder, use_safetensors=True, trust_remote_code=False)
        except (OSError, ValueError) as error:
            raise MVRAGError(
                f"{self.settings.model} is not a vision-language model that transformers loads. "
                "Check corpus.captioning.model."
            ) from error
        return processor, model.to(device)

    def describe(self, image: Image.Image) -> str:
        processor, model = self.loaded
        content = [{"type": "image", "image": image}, {"type": "text", "text": INSTRUCTIONS}]
        inputs = processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        ).to(model.device)
        tokens = model.generate(**inputs, max_new_tokens=self.settings.max_tokens, do_sample=False)
        return processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    def close(self) -> None:
        vars(self).pop("loaded", None)


def captioning_needs(settings: CaptioningSettings, photos: int) -> Needs:
    if settings.backend == "transformers":
        yield Model("corpus.captioning.model", settings.model)
    if settings.backend == "endpoint" and not settings.url:
        yield llm_credential("captioning", "corpus.captioning.url")
    if settings.backend != "none":
        yield Work(_Describe.stage, photos, Cost(serial=1.5))


def caption_photos(store: Store, settings: CaptioningSettings, photos: list[Item[Photo]]) -> list[Item[Photo]]:
    """The same rows, with a description after each caption. A model seldom knows a rare name, so the name stays."""
    if settings.backend == "none":
        return photos
    task = (_AtEndpoint if settings.backend == "endpoint" else _OnThisMachine)(settings, store.workspace.root)
    wanted = {
        index: photo
        for index, photo in enumerate(photos)
        if photo.usable and (settings.photos == "all" or not photo.facts["written"])
    }
    answers = store.map(task, (Job(photo.id, photo.key, photo.facts) for photo in wanted.values()))
    rows = list(photos)
    for (index, photo), answer in zip(wanted.items(), answers, strict=True):
        if answer.usable:
            caption = f"{photo.facts['caption'].rstrip('. ')}. {answer.facts['text']}".lstrip(". ")
            photo = photo.with_facts(
                {"caption": caption, "concept": photo.facts["concept"] or caption, "written": True}
            )
        rows[index] = photo if answer.state == "reused" else replace(photo, state=answer.state, reason=answer.reason)
    return rows
