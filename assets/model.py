"""The frozen base model, and the adapter that is trained on it."""

from mvrag.runs import previews
from mvrag.store import Manifest

from .project import Project
from .stage import stage

SHARDS = ["multiview_shards", "class_shards"]


@stage("model", kinds=["pytorch"], after=SHARDS, preview=previews.training_pictures, accelerated=True)
def base_model(project: Project) -> Manifest:
    """The checkpoint that training starts from. Without one, a toy-sized base is trained on the shards."""
    from mvrag.training import stages as training

    return training.base_model(project.store, project.config, project.read)


@stage("model", kinds=["pytorch"], preview=previews.training_pictures, accelerated=True)
def training_run(
    project: Project, base_model: Manifest, multiview_shards: Manifest, class_shards: Manifest
) -> Manifest:
    """The Resampler and the retrieval keys and values, trained on alternating 3D and 2D steps."""
    from mvrag.training import stages as training

    return training.training_run(project.store, project.config, base_model, multiview_shards, class_shards)
