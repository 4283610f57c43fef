"""MV-RAG's data pipeline, retrieval, reconstruction and evaluation. The model is in `mvrag_model`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mvrag.common import MVRAGError
    from mvrag.common.images import load_image
    from mvrag.runs.launching import run

__all__ = ["MVRAGError", "load_image", "run"]
_MODULE_OF = {"MVRAGError": "common.errors", "load_image": "common.images", "run": "runs.launching"}


def __getattr__(name: str) -> Any:
    # On demand, so that `mvrag --help` does not wait for Pillow and NumPy.
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'mvrag' has no attribute {name!r}")
    return getattr(import_module(f"mvrag.{_MODULE_OF[name]}"), name)
