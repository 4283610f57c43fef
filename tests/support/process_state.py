"""Prints, as JSON, what importing, loading and generating change in a fresh process.

python -m tests.support.process_state SAVED_PIPELINE PUBLISHED_PIPELINE
"""

import gc
import json
import logging
import multiprocessing.forkserver
import os
import pkgutil
import sys
import warnings
from importlib import import_module

import diffusers
import torch
import transformers
from PIL import Image

# What the libraries do as they are imported is not ours to change.
LIBRARIES = {
    "accelerate": [],
    "open_clip": [],
    "torchvision.transforms.v2": [],
    "diffusers": ["DiffusionPipeline", "UNet2DConditionModel", "AutoencoderKL", "DPMSolverMultistepScheduler"],
    "transformers": ["AutoImageProcessor", "AutoModel", "CLIPTextModel", "CLIPImageProcessor", "Dinov2Model"],
}
allocator_calls = []


def state():
    return {
        "allocator": len(allocator_calls),
        "collector": (gc.get_threshold(), gc.isenabled(), gc.get_freeze_count()),
        "linear layers": {type(each) for each in gc.get_objects()} & set(torch.nn.Linear.__subclasses__()),
        "linear functions": (torch.nn.Linear.forward, torch.nn.Module.register_parameter),
        "warnings": list(warnings.filters),
        "environment": dict(os.environ),
        "torch": (
            torch.get_num_threads(),
            torch.get_default_dtype(),
            torch.get_default_device(),
            torch.is_grad_enabled(),
            torch.get_float32_matmul_precision(),
            torch.are_deterministic_algorithms_enabled(),
            torch.backends.mkldnn.enabled,
            torch.backends.cudnn.benchmark,
        ),
        "logging": [logging.root.level, *logging.root.handlers],
        "verbosity": [library.utils.logging.get_verbosity() for library in (diffusers, transformers)],
        "progress bars": [library.utils.logging.is_progress_bar_enabled() for library in (diffusers, transformers)],
        "pillow": Image.MAX_IMAGE_PIXELS,
        "fork server": list(multiprocessing.forkserver._forkserver._preload_modules),
    }


def changed_since(before):
    return sorted(name for name, value in state().items() if value != before[name])


def main():
    sys.addaudithook(lambda event, args: event == "ctypes.dlsym" and args[1] == "mallopt" and allocator_calls.append(1))
    for library, names in LIBRARIES.items():
        module = import_module(library)
        for name in names:
            getattr(module, name)
    before, changes = state(), {}

    import mvrag_model

    for module in pkgutil.walk_packages(mvrag_model.__path__, "mvrag_model."):
        import_module(module.name)
    changes["importing"] = changed_since(before)
    pipelines = [mvrag_model.MVRAGPipeline.from_pretrained(source) for source in (*sys.argv[1:], "starter")]
    changes["loading"] = changed_since(before)
    pipelines[0]("a jug", [Image.new("RGB", (9, 9))])
    changes["generating"] = changed_since(before)
    with mvrag_model.tuning.tuned_process():
        pipelines.append(mvrag_model.MVRAGPipeline.from_pretrained("starter"))
        changes["tuned"] = changed_since(before)
    pipelines.pop()
    gc.collect()
    changes["afterwards"] = changed_since(before)
    print(json.dumps(changes))


if __name__ == "__main__":
    main()
