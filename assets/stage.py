"""Turns a stage into an asset."""

import inspect
import logging
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any

import dagster as dg
from PIL import Image

from mvrag.common import Failed
from mvrag.common.images import data_uri
from mvrag.common.layout import VERSION
from mvrag.config import Config
from mvrag.runs.experiment import check_result
from mvrag.runs.report_server import report_url
from mvrag.runs.steps import Stage, Step, upstream_of
from mvrag.sources.ledger import REMEDIES, other_counts, skipped_lines
from mvrag.store import Item, Manifest, Workspace

from .history import home_of
from .project import STEPS, Project, user_errors

Preview = Callable[[Workspace, Manifest], Image.Image | Mapping[str, Image.Image] | None]
LISTED_DROPS, LOGGED_DROPS = 50, 3
ACCELERATOR_POOL = "accelerator"
RETRIES, RETRY_SECONDS = 2, 30
log = logging.getLogger("mvrag.assets")


def stage(
    group: str,
    reads: Sequence[str] = (),
    *,
    kinds: Sequence[str] = (),
    preview: Preview | None = None,
    accelerated: bool = False,
    networked: bool = False,
    may_be_empty: bool = False,
) -> Callable[[Callable[[], Stage]], dg.AssetsDefinition]:
    """`reads` is the asset's lineage: every asset whose manifest it reads under any settings. It can read no other."""

    def decorate(function: Callable[[], Stage]) -> dg.AssetsDefinition:
        name = function.__name__
        STEPS[name] = step = Step(name, reads, function)

        @dg.asset(
            name=name,
            description=inspect.getdoc(function),
            group_name=group,
            kinds=set(kinds),
            deps=reads,
            code_version=VERSION,
            pool=ACCELERATOR_POOL if accelerated else None,
            output_required=not step.serves,
        )
        def materialize(
            context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]
        ) -> Iterator[dg.MaterializeResult]:
            if step.serves and project.workspace.experiment:
                context.log.info("An experiment leaves %s as it is.", name)
                return
            started = time.monotonic()
            workspace, config = project.workspace, project.config
            with user_errors(), _retried(context, config) if networked else nullcontext():
                manifest, digest = _build(step, project)
                problem = manifest.problem(name, config.compute.max_failed_share, may_be_empty)
                settings = project.settings.record(workspace)
                workspace.write_manifest(
                    name, manifest, str(problem) if problem else None, digest=digest, settings=settings
                )
                _log_result(name, manifest, time.monotonic() - started)
                if problem:
                    raise dg.Failure(str(problem), metadata=_facts(name, manifest), allow_retries=False) from problem
                pictures = preview(workspace, manifest) if preview else None
            report = report_url(home_of(context.instance), context.run.run_id, workspace.run_name)
            places = {
                "report": dg.MetadataValue.url(report),
                "manifest": dg.MetadataValue.path(workspace.manifest_path(name)),
            }
            # The UI keeps this order, and facts can be long.
            run = {"profile": config.profile} | ({"experiment": workspace.experiment} if workspace.experiment else {})
            metadata = places | run | _pictures(pictures) | _facts(name, manifest) | places
            if workspace.experiment:
                # Or Dagster would show all that the work folder serves as out of date.
                digest = workspace.served.header(name).get("digest", digest)
            yield dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(digest))

        return materialize

    return decorate


@contextmanager
def _retried(context: dg.AssetExecutionContext, config: Config) -> Iterator[None]:
    """Only after faults that may pass. A retry policy would also start again after Ctrl-C."""
    try:
        yield
    except (Failed, dg.Failure) as error:
        fault = error.__cause__ if isinstance(error, dg.Failure) else error
        if not isinstance(fault, Failed) or context.retry_number >= RETRIES:
            raise
        wait = min(RETRY_SECONDS, config.download.max_wait)
        log.warning("%s Trying again in %g s.", fault, wait)
        raise dg.RetryRequested(RETRIES, wait) from None


def _build(step: Step, project: Project) -> tuple[Manifest, str]:
    """With its digest. The whole run is checked before its first asset starts."""
    from mvrag.runs import gpu
    from mvrag.runs.preflight import check_run

    config, workspace = project.config, project.workspace
    if not project.checked:
        check_run(config, {name: STEPS[name] for name in project.assets}, workspace)
        project.checked = True
    gpu.check_step(config, step, workspace)
    try:
        manifest = step.build(config, workspace)
    except BaseException:
        workspace.remove_drafts()
        raise
    digest = manifest.digest
    if step.name in ("training_run", *upstream_of(["training_run"], STEPS)):
        check_result(workspace, step.name, digest)
    if "training_run" in project.assets:
        gpu.check_source(config, step.name, digest, workspace)
    return manifest, digest


def _log_result(name: str, manifest: Manifest, seconds: float) -> None:
    counts = manifest.counts | other_counts(manifest.facts)
    listed = ", ".join(f"{count} {state.replace('_', ' ')}" for state, count in counts.items() if count)
    log.info("%s: %s (%.1f s)", name, listed or "nothing to do", seconds)
    for row in manifest.dropped[:LOGGED_DROPS]:
        log.info("  %s %s: %s", row.state, row.id, row.reason)
    for line in skipped_lines(manifest.facts):
        log.info("  %s", line)


def _facts(name: str, manifest: Manifest) -> dict[str, Any]:
    metadata: dict[str, Any] = {**manifest.counts, **manifest.facts}
    if "skipped" in manifest.facts:
        metadata |= (others := other_counts(manifest.facts))
        metadata["files"] = sum(manifest.counts.values()) + sum(others.values())
    if skipped := manifest.facts.get("skipped"):
        types: list[Any] = [{**one, "remedy": REMEDIES.get(one["type"], "")} for one in skipped[:LISTED_DROPS]]
        metadata["skipped, by type"] = dg.MetadataValue.table(list(map(dg.TableRecord, types)))
    if dropped := manifest.dropped:
        metadata |= _table("dropped", dropped, lambda row: {"state": row.state, "reason": row.reason})
    if manifest.facts.get("flagged"):
        flagged = sorted((row for row in manifest.rows if row.facts.get("flagged")), key=lambda row: row.facts["score"])
        metadata |= _table("flagged objects", flagged, lambda row: {"score": row.facts["score"], "kept": row.usable})
    if name == "renders" and (noted := [row for row in manifest.items if "notes" in row.facts]):
        metadata |= _table("notes", noted, lambda row: {"note": "; ".join(row.facts["notes"])})
    return metadata


def _table(title: str, rows: Sequence[Item], columns: Callable[[Item], dict[str, Any]]) -> dict[str, Any]:
    # A table, not Markdown, so that users' names stay text.
    table = dg.MetadataValue.table([dg.TableRecord({"item": row.id, **columns(row)}) for row in rows[:LISTED_DROPS]])
    rest = f"The table has the first {LISTED_DROPS} of {len(rows):,}. The manifest has them all."
    return ({f"{title}, in all": rest} if len(rows) > LISTED_DROPS else {}) | {title: table}


def _pictures(pictures: Image.Image | Mapping[str, Image.Image] | None) -> dict[str, Any]:
    named = {"preview": pictures} if isinstance(pictures, Image.Image) else pictures or {}
    return {name: dg.MetadataValue.md(f"![{name}]({data_uri(image)})") for name, image in named.items()}
