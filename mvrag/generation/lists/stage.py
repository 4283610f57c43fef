"""The asset generated_assets: the list of the settings, with the work folder's index and served model."""

import logging

from mvrag.common import MVRAGError, digest
from mvrag.config import Config
from mvrag.generation.lists.folders import INDEX_PAGE, AssetFolder
from mvrag.generation.lists.index import summary_lines, verdict
from mvrag.generation.lists.making import ListRun
from mvrag.generation.lists.rows import ListRow
from mvrag.generation.results import RecordedGeneration
from mvrag.generation.serving import ServedModel, served_model
from mvrag.reconstruction.reconstructors import reconstructor_for
from mvrag.sources.product_lists import read_product_list
from mvrag.store import Cost, Item, Manifest, Needs, Store, Survey, Work, Workspace
from mvrag.store.cache import NotStored
from mvrag.store.promoted import serving
from mvrag.store.records import ListedAsset
from mvrag.training.stages import is_toy_sized

STAGE, DEFAULT_FOLDER = "generated_assets", "assets"
log = logging.getLogger(__name__)


def _out(config: Config, workspace: Workspace) -> AssetFolder:
    out = AssetFolder(config.products.out or workspace.root / DEFAULT_FOLDER)
    if not out.root.is_relative_to(workspace.root):
        out.require_outside([*config.corpus.folders, config.objects.folder, config.classes.folder])
    return out


def list_needs(config: Config, survey: Survey) -> Needs:
    """A list that cannot be read stops the run here, before any training."""
    if not config.products.file:
        return
    _out(config, survey.workspace)
    cost = Cost(disk=0.6, serial=0.7 if is_toy_sized(config) else 2)
    if config.products.meshes:
        mesh = reconstructor_for(config.reconstruction, config.render.size, download=False).cost
        cost = Cost(*map(sum, zip(cost, mesh, strict=True)))
    yield Work(STAGE, len(read_product_list(config.products.file).products), cost)


def _model(config: Config, workspace: Workspace) -> ServedModel:
    if serving(workspace):
        return served_model(workspace)
    if not (start := config.base_model.checkpoint):
        raise MVRAGError(f"{workspace.root} serves no model yet. Materialize promoted_model, or `mvrag run`.")
    # Assets need no training: before any, the checkpoint that it would start from serves.
    return ServedModel(model=start, untuned=True)


def generate_list(store: Store, config: Config) -> Manifest[ListedAsset]:
    settings, workspace = config.products, store.workspace
    if not settings.file:
        return Manifest([])
    model = _model(config, workspace).model_dump()
    like = RecordedGeneration(prompt="", seed=config.seed, sampling=config.generation, fast=False, **model)
    out = _out(config, workspace)
    run = ListRun(settings.file, out, like, config, None, workspace, settings.meshes, settings.batch_size)
    if workspace.read_only:
        if due := run.count_due():
            raise NotStored(STAGE, due)
        return Manifest([])
    rows = run.run()
    log.info("%s", summary_lines(rows, out)[-1])
    doubtful = sum(verdict(row) == "doubtful" for row in rows)
    return Manifest(
        [_item(row, workspace) for row in rows], {"to_check": doubtful, "index": str(out.root / INDEX_PAGE)}
    )


def _item(row: ListRow, workspace: Workspace) -> Item[ListedAsset]:
    assert row.state
    if row.problem or not row.edition:
        return Item(row.product.id or f"row {row.product.line}", "", row.state, {}, row.problem)
    facts = ListedAsset(caption=row.product.name, folder=workspace.location(row.folder), doubts=row.doubts)
    return Item(row.product.id, digest(row.edition.views, row.edition.mesh), row.state, facts)
