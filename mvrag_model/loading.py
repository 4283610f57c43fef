"""Tells the kinds of checkpoint apart, and loads the pipeline's components from each. Runs no remote code."""

import logging
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from transformers import CLIPImageProcessor

from mvrag_model import STARTER_BASE, published, sources
from mvrag_model.errors import MVRAGError
from mvrag_model.sources import ADAPTER_PARTS, COMPONENTS, IMAGE_PARTS, HubOptions, fetch, pipeline_files, read_json
from mvrag_model.weights import Weights, load_pretrained, reading

logger = logging.getLogger(__name__)

VOCABULARY_FILES = ("tokenizer.json", "vocab.json", "vocab.txt")
TRUSTED_PACKAGES = ("diffusers", "transformers", "mvrag_model")


def load_components(
    source: str | Path,
    dtype: torch.dtype,
    hub: HubOptions,
    adapter: str | Path | None = None,
    image_encoder: str | Path | None = None,
    wanted: Sequence[str] = COMPONENTS,
) -> dict[str, Any]:
    """The arguments of the pipeline's constructor: the `wanted` components, and the model's settings."""
    borrowed: dict[str, Any] = {}
    if image_encoder is not None:
        from mvrag_model.open_clip_encoder import load_open_clip

        borrowed = load_open_clip(image_encoder, dtype, hub)
    if adapter is not None:
        donor = load_components(adapter, dtype, hub, wanted=[name for name in ADAPTER_PARTS if name not in borrowed])
        if donor.get("resampler") is None:
            raise MVRAGError(f"'{adapter}' has no adapter to take: name ImageDream or an MV-RAG model")
        # Dropping the donor's U-Net before the base's is read keeps the peak at one model.
        keys_and_values = Weights(donor.pop("unet").retrieval_parameters(), adapter)
        kept = (*ADAPTER_PARTS, "reference_size", "mvrag_recipe")
        borrowed |= {name: part for name, part in donor.items() if name in kept}

    parts = _load_source(source, dtype, hub, [name for name in wanted if name not in borrowed]) | borrowed
    if adapter is not None:
        parts["unet"].add_retrieval()
        keys_and_values.overwrite(parts["unet"].retrieval_parameters())
    if parts.get("resampler") is not None and "image_encoder" in wanted:
        _check_image_encoder(source, parts)
    return parts


def _load_source(source: str | Path, dtype: torch.dtype, hub: HubOptions, wanted: Sequence[str]) -> dict[str, Any]:
    # A Resampler is small, and only its presence tells whether the U-Net must have retrieval weights.
    path = fetch(source, pipeline_files([*wanted, "resampler"]), hub)
    if (path / "model_index.json").is_file():
        parts = _load_pipeline(path, dtype, wanted)
        if source == STARTER_BASE and "unet" in parts:
            parts["unet"].add_retrieval()
        return parts
    if (path / sources.ADAPTER_RECORD).is_file():
        return _load_adapter_checkpoint(path, dtype, hub, wanted)
    files = [path] if path.is_file() else sorted(path.glob("*.pt"))
    if len(files) != 1:
        raise MVRAGError(
            f"'{source}' holds no model_index.json, no {sources.ADAPTER_RECORD} and {len(files)} .pt files: "
            "give the folder of a pipeline or an adapter, or one .pt file"
        )
    return _load_original(files[0], dtype, hub, wanted)


def _load_original(file: Path, dtype: torch.dtype, hub: HubOptions, wanted: Sequence[str]) -> dict[str, Any]:
    # Imported late, because open_clip takes seconds and the other formats do without it.
    from mvrag_model.original import load_original

    parts = load_original(file, dtype, wanted)
    needed = set(wanted).difference(IMAGE_PARTS if parts["resampler"] is None else ())
    if absent := sorted(needed.difference(parts)):
        # The frozen encoders are the same in the whole family, so a file may leave them out.
        logger.warning("%s holds no %s: using those of %s", file, ", ".join(absent), sources.IMAGEDREAM)
        parts |= _load_listed(fetch(sources.IMAGEDREAM, pipeline_files(absent), hub), dtype, absent)
    return parts


def _load_adapter_checkpoint(
    folder: Path, dtype: torch.dtype, hub: HubOptions, wanted: Sequence[str]
) -> dict[str, Any]:
    named = sources.adapter_sources(folder)
    base = named["base"]
    wanted = [*wanted, "resampler"]
    parts = load_components(base, dtype, hub, named.get("base_adapter"), named.get("image_encoder"), wanted)
    if parts.get("resampler") is None:
        remedy = f"name a base_adapter in {sources.ADAPTER_RECORD}"
        raise MVRAGError(f"The base of {folder}, '{base}', is text-only: {remedy}")
    Weights.read(folder / sources.ADAPTER_WEIGHTS).overwrite(parts["unet"].adapter_parameters(parts["resampler"]))
    return parts | {"mvrag_recipe": True}


def _load_pipeline(folder: Path, dtype: torch.dtype, wanted: Sequence[str]) -> dict[str, Any]:
    """A folder in diffusers' layout: ours, or a published one, whose U-Net is LDM's."""
    index = read_json(folder / "model_index.json")
    parts = {name: value for name, value in index.items() if name not in COMPONENTS}
    config = read_json(folder / "unet" / "config.json")
    # The first release did not record it, but only its own training gave a U-Net a position bias.
    parts.setdefault("mvrag_recipe", config.get("position_bias", False))
    is_published = "model_channels" in config
    if not is_published and "retrieval" not in config:
        raise MVRAGError(f"{folder} is not a multiview model: use MV-RAG, MVDream, ImageDream or your own")
    # The libraries hold a file beside its converted copy, so they go first, while memory is still free.
    own = ("unet", "resampler") if is_published else ()
    parts |= _load_listed(folder, dtype, [name for name in wanted if name not in own])
    if is_published:
        has_resampler = (folder / "resampler").is_dir() or any(index.get("resampler") or ())
        resampler = _read_weights(folder / "resampler", dtype) if has_resampler else None
        parts |= published.load_unet(_read_weights(folder / "unet", dtype), config, dtype, resampler)
    required = {"unet", "text_encoder", "tokenizer", "scheduler", *(["vae"] if is_published else [])}
    for name in required.intersection(wanted).difference(parts):
        raise MVRAGError(f"{folder / 'model_index.json'} lists no {name}: copy or download the model again")
    if is_published and "scheduler" in parts:
        # The authors' pipelines enforce both, whatever the file says.
        scheduler = parts["scheduler"]
        parts["scheduler"] = scheduler.from_config(scheduler.config, steps_offset=1, clip_sample=False)
    return parts


def _load_listed(folder: Path, dtype: torch.dtype, names: Sequence[str]) -> dict[str, Any]:
    index = read_json(folder / "model_index.json")
    listed = {name: index[name] for name in names if any(index.get(name) or ())}
    return {name: _load_component(folder / name, entry[0], entry[1], dtype) for name, entry in listed.items()}


def _read_weights(folder: Path, dtype: torch.dtype) -> Weights:
    files = sorted(file for file in folder.glob("*.safetensors") if not file.match(sources.VARIANTS))
    if not files:
        raise MVRAGError(f"{folder} holds no .safetensors file: copy or download the model again")
    return Weights.read(*files, dtype=dtype)


def _load_component(folder: Path, module: str, class_name: str, dtype: torch.dtype) -> Any:
    if not folder.is_dir():
        raise MVRAGError(f"{folder} is missing: copy or download the model again")
    if folder.name == "tokenizer" and not any((folder / name).exists() for name in VOCABULARY_FILES):
        # transformers would quietly build a tokenizer that knows no word.
        raise MVRAGError(f"{folder} holds no vocabulary: copy or download the model again")
    if folder.name == "feature_extractor":
        # Older checkpoints name classes that transformers has since removed. We only read the settings.
        component: Any = CLIPImageProcessor
    else:
        trusted = module in TRUSTED_PACKAGES or module.startswith("mvrag_model.")
        component = getattr(import_module(module), class_name, None) if trusted else None
    if not hasattr(component, "from_pretrained"):
        remedy = f"use a class of {', '.join(TRUSTED_PACKAGES)}"
        raise MVRAGError(f"{folder} asks for the code {module}.{class_name}, which is not loaded: {remedy}")
    if issubclass(component, torch.nn.Module):
        return load_pretrained(component, folder, dtype)
    with reading(folder):
        return component.from_pretrained(folder, trust_remote_code=False)


def _check_image_encoder(source: str | Path, parts: dict[str, Any]) -> None:
    if any(parts.get(name) is None for name in IMAGE_PARTS):
        raise MVRAGError(f"'{source}' has a Resampler but no image encoder: pass image_encoder=")
    found, expected = parts["image_encoder"].config.hidden_size, parts["resampler"].config.feature_width
    if found != expected:
        raise MVRAGError(
            f"The image encoder is {found} wide, but the Resampler of '{source}' reads {expected}: "
            "use the encoder that it was trained with"
        )
