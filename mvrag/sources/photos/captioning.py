"""Captions from a vision-language model, as the paper makes them with Qwen-VL (A.9)."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from PIL import Image

import mvrag_model
from mvrag.common import Failed, MVRAGError, one_line
from mvrag.config.sources import CaptioningSettings
from mvrag.models.files import TRANSFORMERS_FILES
from mvrag.remote.llm import ChatModel, llm_credential
from mvrag.remote.network import NetworkTask
from mvrag.sources.photos.files import open_photo
from mvrag.store import Cost, Facts, Item, Job, Model, Needs, Photo, Store, Task, Work

INSTRUCTIONS = (
    "Describe the main object in the photo in one sentence: say exactly what it is, then its colours and shape. "
    "Answer with the sentence alone."
)
STAGE, SIDE = "captions", 512
MODEL_FILES = ["*.json", "*.jinja", "*.txt", "*.safetensors"]


def _local_describer(settings: CaptioningSettings) -> Callable[[Image.Image], str]:
    from transformers import AutoModelForImageTextToText, AutoProcessor

    from mvrag_model.devices import announce, best_device
    from mvrag_model.sources import fetch

    folder = fetch(settings.model, MODEL_FILES)
    try:
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        model = AutoModelForImageTextToText.from_pretrained(folder, use_safetensors=True, trust_remote_code=False)
    except (OSError, ValueError) as error:
        raise MVRAGError(
            f"{settings.model} is not a vision-language model that transformers loads. Check corpus.captioning.model."
        ) from error
    announce("Captioning", device := best_device()[0], model.dtype)
    model.to(device)

    def describe(image: Image.Image) -> str:
        content = [{"type": "image", "image": image}, {"type": "text", "text": INSTRUCTIONS}]
        options = {"add_generation_prompt": True, "tokenize": True, "return_dict": True, "return_tensors": "pt"}
        inputs = processor.apply_chat_template([{"role": "user", "content": content}], **options).to(model.device)
        tokens = model.generate(**inputs, max_new_tokens=settings.max_tokens, do_sample=False)
        return processor.decode(tokens[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)

    return describe


def _chat_model(settings: CaptioningSettings) -> ChatModel:
    key_variable = "MVRAG_CAPTION_KEY" if settings.url else "OPENAI_API_KEY"
    return ChatModel(settings.model, "corpus.captioning.model", settings.url, key_variable)


def _ask(chat: ChatModel, image: Image.Image) -> str:
    return chat.describe(INSTRUCTIONS, "Describe this photo.", [image])


def _task(settings: CaptioningSettings, root: Path) -> Task[Facts]:
    chat = _chat_model(settings)
    local, remote = cache(partial(_local_describer, settings)), settings.backend == "endpoint"

    def caption(photo: Photo, out: Path) -> Facts:
        image = open_photo(root, photo, SIDE)
        image.thumbnail((SIDE, SIDE))
        text = one_line(_ask(chat, image) if remote else local()(image))
        if not text:
            raise Failed(f"{settings.model} gave an empty caption.")
        return {"text": text}

    if remote:
        return NetworkTask(STAGE, caption, [chat.cache_key(), INSTRUCTIONS])
    return Task(STAGE, caption, [mvrag_model.model_revision(settings.model), settings.max_tokens, INSTRUCTIONS])


def captioning_needs(settings: CaptioningSettings, photos: int) -> Needs:
    if settings.backend == "transformers":
        yield Model("corpus.captioning.model", settings.model, files=TRANSFORMERS_FILES)
    if settings.backend == "endpoint" and not settings.url:
        yield llm_credential("captioning", "corpus.captioning.url")
    if settings.backend == "endpoint":
        chat = _chat_model(settings)
        yield chat.early_check(lambda: _ask(chat, Image.radial_gradient("L").convert("RGB")))
    if settings.backend != "none":
        yield Work(STAGE, photos, Cost(serial=1.5))


def caption_photos(store: Store, settings: CaptioningSettings, photos: list[Item[Photo]]) -> list[Item[Photo]]:
    """The same rows, with a description after each caption. A model seldom knows a rare name, so the name stays."""
    if settings.backend == "none":
        return photos
    task = _task(settings, store.workspace.root)
    usable = {index: photo for index, photo in enumerate(photos) if photo.usable}
    wanted = {index: one for index, one in usable.items() if settings.photos == "all" or not one.facts["written"]}
    answers = store.map(task, (Job(photo.id, photo.key, photo.facts) for photo in wanted.values()))
    rows = list(photos)
    for (index, photo), answer in zip(wanted.items(), answers, strict=True):
        if answer.usable:
            caption = f"{photo.facts['caption'].rstrip('. ')}. {answer.facts['text']}".lstrip(". ")
            concept = photo.facts["concept"] or caption
            photo = photo.with_facts({"caption": caption, "concept": concept, "written": True})
        rows[index] = photo if answer.state == "reused" else replace(photo, state=answer.state, reason=answer.reason)
    return rows
