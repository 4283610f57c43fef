"""A trained model as a folder for the hub. It loads on any machine, and names no place on this one."""

import json
import logging
import shutil
from contextlib import suppress
from pathlib import Path

from mvrag.benchmark.view_folders import require_empty
from mvrag.common import MVRAGError
from mvrag.config.uses import without_places
from mvrag.evaluation.report.record import RECORD, read_record
from mvrag.runs.model_card import model_card
from mvrag.store import Checkpoint, Facts, Item, Workspace
from mvrag.store.experiments import existing, model_of, report_folder
from mvrag.store.promoted import CREDITS, KEPT, is_untuned, located, serving
from mvrag.store.workspace import model_source
from mvrag.training.credits import read_credits
from mvrag_model.sources import ADAPTER_RECORD, ADAPTER_WEIGHTS, HUB_NAME, PROBE_MODEL, adapter_sources, read_json

# The sources of an adapter, and where its record has the revision that each had in training.
_REVISIONS = {"base": "base_revision", "base_adapter": "adapter_revision"}
log = logging.getLogger(__name__)


def _chosen(workspace: Workspace, name: str | None) -> tuple[Item[Checkpoint], list[Path]]:
    """With the reports that may have its scores, the likeliest first."""
    if name is not None:
        run = existing(workspace, name)
        model = model_of(run)
    elif (served := serving(workspace)) and not is_untuned(served):
        model, run = served, workspace.of_experiment(served.facts.get("experiment"))
    else:
        remedy = "Give --name an experiment, or `latest` for the last model that was trained."
        raise MVRAGError(f"{workspace.root} serves no promoted model. {remedy}")
    if not (whole := located(workspace, model, thorough=True)):
        raise MVRAGError(f"The weights of {model.key} are damaged. Run `mvrag verify`, then that run again.")
    others = sorted(file.parent for file in workspace.root.glob(f"reports/*/{RECORD}"))
    return whole, [report_folder(workspace, run.run_name), workspace.root / KEPT / model.key, *others]


def _scores_of(model: Item[Checkpoint], reports: list[Path]) -> Facts | None:
    """The latest report is often of a later candidate, which was refused."""
    for folder in reports:
        with suppress(MVRAGError):
            if model.key.endswith(f"/{(record := read_record(folder)[0])['run']['model']['revision']}"):
                return record
    log.warning("No report has scored this model, so its card has no scores.")
    return None


def _write_adapter(source: Path, training: Facts, out: Path) -> Facts:
    """Its bases stay on the hub, at the commits that it was trained on."""
    bases = adapter_sources(source)
    for role, name in bases.items():
        if HUB_NAME.fullmatch(name) and "@" not in name and (revision := training.get(_REVISIONS.get(role, ""))):
            bases[role] = f"{name}@{revision.partition('/')[0]}"
    (out / ADAPTER_RECORD).write_text(json.dumps(training | bases | {"absolute": {}}, indent=2) + "\n")
    shutil.copyfile(source / ADAPTER_WEIGHTS, out / ADAPTER_WEIGHTS)
    return bases


def _write_pipeline(source: Path, out: Path) -> None:
    """Nobody else has a base that lies on this machine, so it goes along."""
    import torch

    from mvrag_model import MVRAGPipeline

    pipe = MVRAGPipeline.from_pretrained(source, dtype=torch.float32)
    if not HUB_NAME.fullmatch(probe := pipe.config.probe_model) or Path(probe).exists():
        log.warning("The export measures α with %s in place of your %s, so its views may differ.", PROBE_MODEL, probe)
        pipe.register_to_config(probe_model=PROBE_MODEL)
    pipe.save_pretrained(out)
    # diffusers and transformers note where each part was loaded from.
    for file in [*out.glob("*.json"), *out.glob("*/*config.json")]:
        noted = read_json(file)
        kept = {key: value for key, value in noted.items() if without_places(value) == value}
        if kept != noted:
            file.write_text(json.dumps(kept, indent=2) + "\n")


def _public(credit: Facts) -> Facts:
    """A table of the user's may give a file of theirs as an item's address."""
    url = credit["url"] if credit["url"].lower().startswith(("http://", "https://")) else ""
    return credit | {"id": without_places(credit["id"]), "url": url}


def export_model(workspace: Workspace, name: str | None, out: Path) -> None:
    """The promoted model, or that of the named run."""
    model, reports = _chosen(workspace, name)
    source = Path(model_source(workspace, model))
    require_empty(out)
    credits, training = list(map(_public, read_credits(source))), read_json(source / ADAPTER_RECORD)
    out.mkdir(parents=True, exist_ok=True)
    try:
        bases = {}
        if any(Path(base).is_absolute() for base in adapter_sources(source).values()):
            _write_pipeline(source, out)
        else:
            bases = _write_adapter(source, training, out)
        (out / CREDITS).write_text("".join(json.dumps(row) + "\n" for row in credits))
        card = model_card(model, bases, training, credits, _scores_of(model, reports))
        (out / "README.md").write_text(card, encoding="utf-8")
    except BaseException:
        # Half a model would upload as readily as a whole one.
        for path in list(out.iterdir()):
            (shutil.rmtree if path.is_dir() else Path.unlink)(path)
        raise
