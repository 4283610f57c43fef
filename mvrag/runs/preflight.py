"""Finds a mistake in the inputs, models, credentials or disk before a run spends hours on the stages ahead of it."""

import logging
import shutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from mvrag.common import Failed, MVRAGError
from mvrag.config import Config
from mvrag.models.files import check_model_files
from mvrag.runs import gpu
from mvrag.runs.steps import Step, of_kind, survey_needs
from mvrag.sources import demo
from mvrag.sources.photos.llm_judge import choose_judge
from mvrag.store import Credential, EarlyCheck, Model, Store, Survey, Work, Workspace
from mvrag.training.stages import is_toy_sized

log = logging.getLogger(__name__)


def free_megabytes(folder: Path) -> float:
    return shutil.disk_usage(next(path for path in (folder, *folder.parents) if path.exists())).free / 1e6


def settled(config: Config, workspace: Workspace) -> Config:
    """With the class judge that `auto` means here. A key that comes or goes must not change the training data."""
    if config.class_filter.judge != "auto":
        return config
    offered, earlier = choose_judge(config.class_filter), workspace.summary("class_subset").get("judge")
    judge = earlier if earlier in ("llm", "embedding") else offered
    if judge != offered:
        log.info("This work folder keeps its %s judge. To change it, set class_filter.judge=%s.", judge, offered)
    return config.changed(class_filter=config.class_filter.changed(judge=judge))


def check_world(config: Config, steps: Mapping[str, Step], workspace: Workspace) -> None:
    """The toy world enters only a run that asks for it."""
    if "objects" in steps and not (config.objects.folder or config.objects.dataset or demo.asks_for_world(config)):
        raise MVRAGError(
            f"The {config.profile} profile needs 3D objects. Set objects.folder (--objects) or objects.dataset. "
            "To retrieve from photos, nothing needs training: materialize bm25_index alone."
        )
    # Training alone would take up the toys that an earlier run has left.
    if "training_run" in steps and not (is_toy_sized(config) or demo.asks_for_world(config)):
        for asset in gpu.SOURCES:
            if asset not in steps and workspace.summary(asset).get("source") == demo.SOURCE:
                remedy = f"Name your data and materialize {asset} and what follows it, or set profile=demo."
                raise MVRAGError(f"{asset} holds {demo.SOURCE}, which {config.profile} does not train on. {remedy}")


def check_run(config: Config, steps: Mapping[str, Step], workspace: Workspace) -> None:
    """What needs no server comes first."""
    survey = Survey(workspace)
    needs = survey_needs(config, steps, survey).values()
    check_world(config, steps, workspace)
    gpu.check_start(config, steps, workspace)
    for credential in of_kind(Credential, *needs):
        if not credential.present:
            raise MVRAGError(f"This run needs {credential.name} for {credential.purpose}. {credential.remedy}")
    disk = [(work.cost.disk * survey.remaining(work), work.known) for work in of_kind(Work, *needs) if work.cost.disk]
    if (needed := sum(size for size, _ in disk)) > (free := free_megabytes(workspace.root)):
        shortage = (
            f"This run needs about {needed / 1000:,.1f} GB, and {workspace.root} has {free / 1000:,.1f} GB free. "
            "`mvrag run --dry-run` shows each part. Choose another work folder, or lower objects.count."
        )
        if config.download.check_disk and sum(size for size, known in disk if known) > free:
            raise MVRAGError(f"{shortage} download.check_disk=false starts it anyway.")
        log.warning("%s", shortage)
    store = Store(workspace, config.compute)
    models = [model for model in dict.fromkeys(of_kind(Model, *needs)) if not model.optional]
    checks: list[tuple[str, Callable[[], object]]] = []
    checks += [(model.setting, partial(check_model_files, model.source, model.files)) for model in models]
    checks += [(early.name, partial(early.check, store)) for early in of_kind(EarlyCheck, *needs)]
    for name, check in checks:
        try:
            check()
        except MVRAGError as error:
            raise (Failed if isinstance(error, Failed) else MVRAGError)(f"{name}: {error}") from error
