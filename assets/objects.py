"""From 3D files to the training data of 3D mode."""

from functools import partial

from mvrag.config import Config
from mvrag.runs import previews
from mvrag.runs.steps import Stage
from mvrag.store.unchanged import unless_unchanged

from .stage import stage

GROUP = "data_3d"


def _variation_models(config: Config) -> list[str]:
    from mvrag_model.sources import model_revision

    sources = [config.variations.model, config.variations.adapter] if config.variations_per_object else []
    return list(map(model_revision, sources))


@stage(GROUP, networked=True)
def objects() -> Stage:
    """3D files with captions: your folder, a public data set, or the demo's generated objects."""
    from mvrag.sources.losses import guarded
    from mvrag.sources.objects.stage import load_objects, object_needs

    return Stage(*guarded("objects", load_objects, object_needs))


@stage(GROUP, ["objects"], kinds=["blender"], preview=previews.views, accelerated=True, networked=True)
def renders() -> Stage:
    """Four orthogonal and a few random RGBA views of each object, with their cameras."""
    from mvrag.sources.objects.stage import render_needs, render_stage

    return Stage(unless_unchanged("renders", render_stage), render_needs)


@stage(GROUP, ["renders"], preview=partial(previews.views, key_fact="render"))
def aesthetic_subset() -> Stage:
    """Objects scored by colour diversity, texture complexity and cross-view consistency."""
    from mvrag.curation.aesthetics import aesthetic_needs, rate_renders

    return Stage(unless_unchanged("aesthetic_subset", rate_renders), aesthetic_needs)


@stage(GROUP, ["aesthetic_subset"], preview=partial(previews.stored_pictures, pattern="*_?.*"), accelerated=True)
def retrieval_views() -> Stage:
    """For each object, four augmented views that stand in for retrieved photos, and four targets on grey."""
    from mvrag.curation.retrieval_views import simulate_retrievals, simulation_needs

    return Stage(unless_unchanged("retrieval_views", simulate_retrievals, _variation_models), simulation_needs)


@stage(GROUP, ["retrieval_views", "benchmark"], kinds=["webdataset"])
def multiview_shards() -> Stage:
    """The training set of 3D mode, without the benchmark's concepts."""
    from mvrag.curation.shards import multiview_needs, pack_objects

    return Stage(unless_unchanged("multiview_shards", pack_objects), multiview_needs)
