"""Whether a model's folder or repository has the files that loading it will need, found without downloading it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath
from typing import Any

from mvrag.common import MVRAGError

TRANSFORMERS_FILES = ("config.json", "*processor_config.json", "model*.safetensors")
PIPELINE_FILES = ("model_index.json|adapter.json|*.pt",)
_WITH_WEIGHTS = ("unet", "vae", "text_encoder", "image_encoder", "resampler")
_SHARD = re.compile(r"(.*-)(\d+)(-of-(\d+)\.safetensors)")


def _lacking(names: Sequence[str], required: Sequence[str], index: dict[str, Any]) -> Iterator[str]:
    from mvrag_model.sources import COMPONENTS, VARIANTS

    paths = [path for path in map(PurePosixPath, names) if not path.match(VARIANTS)]
    listed = [name for name in COMPONENTS if isinstance(index.get(name), list) and any(index[name])]
    parts = [f"{name}/*.safetensors" if name in _WITH_WEIGHTS else f"{name}/*.json" for name in listed]
    for choice in (*required, *parts):
        if not any(path.full_match(pattern) for pattern in choice.split("|") for path in paths):
            yield choice.replace("|", " or ")
    for shard in filter(None, (_SHARD.fullmatch(str(path)) for path in paths)):
        start, number, end, count = shard.groups()
        # Some count from 0.
        whole = (f"{start}{other:0{len(number)}}{end}" for other in range(1, int(count) + 1))
        if f"{start}{0:0{len(number)}}{end}" not in names:
            yield from (name for name in whole if name not in names)


def check_model_files(source: str, required: Sequence[str] = ()) -> None:
    """Asks the hub only about a model that is not on this machine."""
    from mvrag_model import sources

    if path := sources.local_path(source):
        if path.is_file():
            return
        names, index = sources.folder_files(path), path / sources.INDEX
        lacking = next(_lacking(names, required, sources.read_json(index) if index.exists() else {}), None)
        if lacking:
            raise MVRAGError(f"{path} has no {lacking}. Check the path, or copy the model again.")
        if sources.ADAPTER_RECORD in names:
            for base in sources.adapter_sources(path).values():
                check_model_files(base)
        return
    # The cache holds only the components that were asked for, so its index is not held against it.
    cached = sources.cached_files(source)
    if any(name.endswith(sources.WEIGHT_SUFFIXES) for name in cached) and not any(_lacking(cached, required, {})):
        return
    names, listed = sources.hub_files(source)
    if lacking := next(_lacking(names, required, listed), None):
        raise MVRAGError(f"The hub's {source!r} has no {lacking}. Check the name, or give a folder that has it.")
