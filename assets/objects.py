"""From 3D files to the training data of 3D mode."""

from functools import partial

from mvrag.runs import previews
from mvrag.store import Manifest

from .project import Project
from .stage import stage

GROUP = "data_3d"


@stage(GROUP)
def objects(project: Project) -> Manifest:
    """3D files with captions: your folder, a public data set, or the demo's generated objects."""
    from mvrag.sources.objects.stage import load_objects

    return load_objects(project.store, project.config)


@stage(
    GROUP,
    kinds=["blender"],
    preview=partial(previews.stored_pictures, pattern="view_*.png"),
    accelerated=True,
)
def renders(project: Project, objects: Manifest) -> Manifest:
    """Four orthogonal and a few random RGBA views of each object, with their cameras."""
    from mvrag.sources.objects.stage import render_stage

    return render_stage(project.store, project.config, objects)


@stage(GROUP, preview=partial(previews.stored_pictures, pattern="view_*.png", key_fact="render"))
def aesthetic_subset(project: Project, renders: Manifest) -> Manifest:
    """Objects scored by colour diversity, texture complexity and cross-view consistency."""
    from mvrag.curation import aesthetics

    return aesthetics.aesthetic_subset(project.store, project.config, renders)


@stage(GROUP, preview=partial(previews.stored_pictures, pattern="*_?.*"))
def retrieval_views(project: Project, aesthetic_subset: Manifest) -> Manifest:
    """For each object, four augmented views that stand in for retrieved photos, and four targets on grey."""
    from mvrag.curation.retrieval_views import simulate_retrievals

    return simulate_retrievals(project.store, project.config, aesthetic_subset)


@stage(GROUP, kinds=["webdataset"])
def multiview_shards(project: Project, retrieval_views: Manifest, benchmark: Manifest) -> Manifest:
    """The training set of 3D mode, without the benchmark's concepts."""
    from mvrag.curation import shards

    return shards.multiview_shards(project.store, project.config, retrieval_views, benchmark)
