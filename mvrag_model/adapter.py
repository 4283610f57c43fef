"""Adapter checkpoints: the Resampler and the retrieval keys and values, beside a record of their base."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import nn

from mvrag_model.files import replacing
from mvrag_model.resampler import Resampler
from mvrag_model.sources import ADAPTER_FORMAT, ADAPTER_RECORD, ADAPTER_WEIGHTS, portable_name
from mvrag_model.unet import MultiViewUNet
from mvrag_model.weights import Weights

Parameters = dict[str, nn.Parameter]


def adapter_parameters(unet: MultiViewUNet, resampler: Resampler) -> Parameters:
    return {
        **dict(resampler.named_parameters(prefix="resampler")),
        **{f"unet.{name}": value for name, value in unet.retrieval_parameters().items()},
    }


def write_adapter(
    folder: Path, parameters: Parameters, sources: Mapping[str, str | Path], record: Mapping[str, Any]
) -> None:
    names = {key: portable_name(source, folder) for key, source in sources.items()}
    # For a checkpoint that is moved without its base.
    absolute = {key: str((folder.resolve() / name).resolve()) for key, name in names.items() if name.startswith(".")}
    record = {**record, "format": ADAPTER_FORMAT, **names, "absolute": absolute}
    with replacing(folder / ADAPTER_RECORD) as record_draft, replacing(folder / ADAPTER_WEIGHTS) as weights_draft:
        record_draft.write_text(json.dumps(record, indent=2) + "\n")
        save_file({name: value.detach().contiguous() for name, value in parameters.items()}, weights_draft)


@torch.no_grad()
def copy_weights(weights: Weights, parameters: Parameters) -> None:
    """Overwrite the parameters in place, once every tensor is known to fit."""
    for name, value in list(weights.matching(parameters)):
        parameters[name].copy_(value)
