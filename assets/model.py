"""The frozen base model, and the adapter that is trained on it."""

from mvrag.runs import previews
from mvrag.runs.steps import Stage

from .stage import stage

# The shards, and for the credits their sources.
TRAINING_DATA = ["multiview_shards", "class_shards", "objects", "image_classes"]


@stage("model", TRAINING_DATA, kinds=["pytorch"], preview=previews.training_pictures, accelerated=True)
def base_model() -> Stage:
    """The checkpoint that training starts from. Without one, a toy-sized base is trained on the shards."""
    from mvrag.training.stages import base_needs, prepare_base

    return Stage(prepare_base, base_needs)


@stage("model", ["base_model", *TRAINING_DATA], kinds=["pytorch"], preview=previews.training_pictures, accelerated=True)
def training_run() -> Stage:
    """The Resampler and the retrieval keys and values, trained on alternating 3D and 2D steps."""
    from mvrag.training.stages import train_named, training_needs

    return Stage(train_named, training_needs)
