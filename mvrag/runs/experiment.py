"""An experiment's life: what its run builds on, what may not change under its name, and its deletion."""

import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from mvrag.common import MVRAGError
from mvrag.config import Config
from mvrag.config.loading import flat_values
from mvrag.config.uses import shown_value, used_by, without_places
from mvrag.store import Facts, Workspace
from mvrag.store.experiments import existing, log_folder, report_folder, trained_by
from mvrag.training.logs import clear_logs
from mvrag_model.files import replacing, temporary_name


def pin_upstream(run: Workspace, upstream: Iterable[str]) -> None:
    """What an experiment takes from the work folder becomes its own, or the folder's next run would change it."""
    for asset in upstream if run.experiment else ():
        if not run.own_header(asset) and run.header(asset):
            with replacing(run.own_manifest_path(asset)) as draft:
                shutil.copy2(run.manifest_path(asset), draft)


def settings_of(run: Workspace) -> Facts:
    """Those that went into the assets that it has finished."""
    finished = {asset: one for asset, one in run.own_headers().items() if one.get("settings") and not one["problem"]}
    values = {asset: one["settings"]["values"] for asset, one in finished.items()}
    return {name: without_places(made[name]) for asset, made in values.items() for name in used_by(asset, made)}


def _has_results(run: Workspace) -> bool:
    """Until then, a mistake can be corrected under the same name."""
    return bool(run.experiment and (trained_by(run) or run.own_header("eval_report")))


def _taken(run: Workspace, difference: str) -> MVRAGError:
    remedy = f"Choose another name, or free this one with `mvrag runs --delete {run.run_name}`."
    return MVRAGError(f"The experiment {run.run_name} was made with {difference}, and keeps its results. {remedy}")


def check_settings(run: Workspace, config: Config) -> None:
    if not _has_results(run):
        return
    now = {name: without_places(value) for name, value in flat_values(config).items()}
    changed = {name: value for name, value in settings_of(run).items() if now.get(name, value) != value}
    if changed:
        shown = (f"{name}={shown_value(value)} (now {shown_value(now[name])})" for name, value in changed.items())
        raise _taken(run, ", ".join(shown))


def check_result(run: Workspace, asset: str, digest: str) -> None:
    """For an asset that goes into the model. The same settings may name files that have changed."""
    if _has_results(run) and run.own_header(asset).get("digest", digest) != digest:
        raise _taken(run, f"other items in {asset} than this run has")


def delete_experiments(workspace: Workspace, names: Iterable[str]) -> None:
    """Their items stay in the store until `mvrag gc`, and a promoted model stays for good."""
    from mvrag.evaluation.report.stage import keep_with_model

    runs = [existing(workspace, name) for name in names]
    if not all(run.experiment for run in runs):
        raise MVRAGError("latest is the work folder's own run. Only an experiment can be deleted.")
    with workspace.exclusive():
        for run in runs:
            # A damaged report must not make its experiment undeletable.
            with suppress(MVRAGError):
                keep_with_model(run, report_folder(run, run.run_name))
            clear_logs(log_folder(run))
            for folder in filter(Path.exists, (report_folder(run, run.run_name), run.own)):
                shutil.rmtree(folder.rename(temporary_name(folder)))
