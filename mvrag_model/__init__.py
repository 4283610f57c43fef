"""The MV-RAG model. Names resolve on first use, so that importing a light submodule loads no torch."""

from importlib import import_module
from typing import Any

BUNDLED = STARTER, STARTER_BASE = "starter", "starter-base"
"""The toy model, and the same with untrained retrieval keys and values: copies of the text's."""

_MODULE_OF = {
    "ImageEmbedder": "embedder",
    "MVRAGOutput": "pipeline",
    "MVRAGPipeline": "pipeline",
    "MultiViewUNet": "unet",
    "Resampler": "resampler",
    "best_device": "devices",
    "model_revision": "sources",
}
__all__ = list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
