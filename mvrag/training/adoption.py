"""Readies an experiment's model for the work folder, whose benchmark it may not have held out."""

import logging

from mvrag.benchmark.held_out import HeldOut
from mvrag.benchmark.memory import CLASS_SHARDS, OBJECT_SHARDS, Memory
from mvrag.common import MVRAGError
from mvrag.config import ComputeSettings
from mvrag.sources.photos.files import by_concept
from mvrag.store import Case, Checkpoint, Item, Manifest, Store, Workspace
from mvrag.store.experiments import model_of
from mvrag.store.promoted import located

log = logging.getLogger(__name__)


def adopted(experiment: Workspace) -> Item[Checkpoint]:
    """Its model, with the cases on which no later contest may count. The work folder remembers what it trained on."""
    model, workspace, name = model_of(experiment), experiment.served, experiment.run_name
    if not located(workspace, model, thorough=True):
        raise MVRAGError(f"The weights of {name} are damaged. Run `mvrag verify`, then that experiment again.")
    header = workspace.header("benchmark")
    has_cases = header and not header["problem"]
    benchmark: Manifest[Case] = workspace.read_manifest("benchmark") if has_cases else Manifest([])
    memory = Memory(Store(experiment, ComputeSettings()), benchmark.facts)
    memory.note_promoted(experiment)
    unseen = {case.id: case.facts for case in benchmark.items if case.facts["split"] == "unseen"}
    packed_for = {experiment.summary(stage).get("packed_for") for stage in (OBJECT_SHARDS, CLASS_SHARDS)}
    seen: set[str] = set()
    if unseen and packed_for != {HeldOut.of(benchmark).digest}:
        renders, photos = (experiment.read_manifest(asset).items for asset in ("renders", "image_classes"))
        seen = memory.trained_on(unseen, renders, by_concept(photos))
    if seen:
        cases = f"{len(seen)} of the work folder's {len(unseen)} unseen cases, such as {min(seen)!r}"
        log.warning("%s was trained on %s. They do not count when a later model competes with it.", name, cases)
    if not (index := workspace.header("bm25_index")):
        log.warning("The work folder has no index of its own. `mvrag run bm25_index` makes one from the cache.")
    elif index.get("digest") != experiment.header("bm25_index").get("digest"):
        log.info("It serves with the work folder's index, which is not the one that %s had.", name)
    return model.with_facts({"experiment": name, "trained_cases": sorted(seen)})
