"""Dagster definitions: jobs, schedules and sensors over the assets."""

from importlib import import_module
from typing import TYPE_CHECKING

from mvrag_model.tuning import rare_collections

if TYPE_CHECKING:
    import assets
else:
    # The sibling package: `assets` in a checkout, and `mvrag.assets` in a wheel.
    with rare_collections():
        assets = import_module(__name__.removesuffix("pipelines") + "assets")

__all__ = ["assets"]
