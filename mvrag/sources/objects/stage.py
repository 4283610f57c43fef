"""The objects of 3D mode, and their renders."""

from mvrag.common import MVRAGError
from mvrag.config import Config
from mvrag.rendering.stage import RenderTask, blender_program, render_cost, render_objects
from mvrag.sources.demo import DemoObjects
from mvrag.sources.objects.downloads import ObjectFiles, clear_incoming
from mvrag.sources.objects.folder import ObjectFolder
from mvrag.sources.objects.gobjaverse import GObjaverse
from mvrag.sources.objects.objaverse import Objaverse, ObjaverseXL
from mvrag.sources.source import Source, needs_of
from mvrag.store import Manifest, Needs, Object, Render, Store, Survey, Work
from mvrag.store.parts import Parts

_DATASETS = {"demo": DemoObjects, "objaverse": Objaverse, "objaverse_xl": ObjaverseXL, "gobjaverse": GObjaverse}
OBJECT_SOURCES = Parts[Source[Object]]("objects.dataset", _DATASETS)


def object_source(config: Config) -> Source[Object]:
    dataset, folder = OBJECT_SOURCES.named(config.objects.dataset or "demo"), config.objects.folder
    if config.objects.licences and not folder and dataset is DemoObjects:
        raise MVRAGError("The demo's objects are generated, and have no licences to filter by. Unset objects.licences.")
    return ObjectFolder(config, folder) if folder else dataset(config)


object_needs = needs_of(object_source)


def load_objects(store: Store, config: Config) -> Manifest[Object]:
    return object_source(config).manifest(store, "objects")


def render_needs(config: Config, survey: Survey) -> Needs:
    source, count = object_source(config), survey.size("objects").rows
    if isinstance(source, Objaverse):
        return source.render_needs(count)
    return Work(RenderTask.stage, count, render_cost(config.render), "object"), blender_program()


def render_stage(store: Store, config: Config, objects: Manifest[Object]) -> Manifest[Render]:
    """Blender's views, or those that came with the data set."""
    if objects.items and "gobjaverse" in objects.items[0].facts:
        return GObjaverse(config).renders(store, objects.items)
    files = ObjectFiles(store.workspace, config) if any("remote" in one.facts for one in objects.items) else None
    renders = render_objects(store, config, objects.items, files)
    clear_incoming(store.workspace)
    return renders
