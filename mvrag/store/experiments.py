"""The named runs of a work folder. Each has manifests of its own, and shares the store with the rest."""

import difflib
import ntpath
import unicodedata
from pathlib import Path

import regex

from mvrag.common import MVRAGError
from mvrag.store.manifest import Item
from mvrag.store.records import Checkpoint
from mvrag.store.workspace import EXPERIMENTS, Workspace

LATEST, PREVIOUS = "latest", "previous"
MAX_NAME = 60
# It is a folder's name on any system, a part of an address, and one word in a shell.
_NAME = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}._+=,-]*")


def _spelling(name: str) -> str:
    """Many disks tell neither case nor the forms of an accent apart, and a work folder may be moved to one."""
    return unicodedata.normalize("NFC", name).casefold()


def experiments(workspace: Workspace) -> list[Workspace]:
    names = (path.name for path in workspace.root.glob(f"{EXPERIMENTS}/*/") if not path.name.endswith(".tmp"))
    return [workspace.of_experiment(name) for name in sorted(filter(_NAME.fullmatch, names))]


def checked_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name)
    if not _NAME.fullmatch(name) or len(name) > MAX_NAME:
        rule = f"up to {MAX_NAME} letters, digits and ._+=,- that start with a letter or digit"
        raise MVRAGError(f"{name!r:.80} cannot name an experiment. Use {rule}, such as lr-1e-4.")
    if _spelling(name) in (LATEST, PREVIOUS):
        raise MVRAGError(f"{name} is a report of the runs that have no name. Choose another name.")
    if ntpath.isreserved(name) or _spelling(name).endswith(".tmp"):
        raise MVRAGError(f"{name} is not safe as the name of a folder. Choose another name.")
    return name


def _stored(workspace: Workspace, name: str) -> Workspace | None:
    return next((one for one in experiments(workspace) if _spelling(one.run_name) == _spelling(name)), None)


def for_run(workspace: Workspace, name: str | None) -> Workspace:
    """As a run of that name sees it, whether or not there has been one."""
    if name is None:
        return workspace
    return _stored(workspace, name) or workspace.of_experiment(checked_name(name))


def existing(workspace: Workspace, name: str | None) -> Workspace:
    """`latest`, or no name, is the work folder's own run."""
    if name is None or _spelling(name) == LATEST:
        return workspace
    if found := _stored(workspace, name):
        return found
    close = difflib.get_close_matches(name, [one.run_name for one in experiments(workspace)], 1)
    hint = f"Did you mean {close[0]}?" if close else "`mvrag runs` lists them."
    raise MVRAGError(f"{workspace.root} has no experiment {name!r:.80}. {hint}")


def trained_by(run: Workspace) -> Item[Checkpoint] | None:
    """Never the work folder's model in place of one that an experiment did not finish."""
    header = run.own_header("training_run")
    return run.read_manifest("training_run").items[0] if header and not header["problem"] else None


def model_of(run: Workspace) -> Item[Checkpoint]:
    if not (model := trained_by(run)):
        name = f" --name {run.experiment}" if run.experiment else ""
        raise MVRAGError(f"The run {run.run_name} has trained no model. Finish it with `mvrag run{name}`.")
    return model


def report_folder(workspace: Workspace, name: str) -> Path:
    return workspace.root / "reports" / name


def log_folder(experiment: Workspace) -> Path:
    """TensorBoard calls a run by its folder."""
    return experiment.root / "tensorboard" / experiment.run_name
