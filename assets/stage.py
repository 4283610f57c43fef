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
from mvrag.runs.launching import report_url
from mvrag.runs.steps import Stage, Step
from mvrag.store import Manifest, Workspace

from .project import Project, user_errors

Preview = Callable[[Workspace, Manifest], Image.Image | Mapping[str, Image.Image] | None]
LISTED_DROPS, LOGGED_DROPS = 50, 3
ACCELERATOR_POOL = "accelerator"
RETRIES, RETRY_SECONDS = 2, 30
STEPS: dict[str, Step] = {}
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
        )
        def materialize(context: dg.AssetExecutionContext, project: dg.ResourceParam[Project]) -> dg.MaterializeResult:
            started = time.monotonic()
            with user_errors(), _retried(context, project.config) if networked else nullcontext():
                _check_once(context, project)
                manifest = step.build(project.config, project.workspace)
                problem = manifest.problem(name, project.config.compute.max_failed_share, may_be_empty)
                project.workspace.write_manifest(name, manifest, str(problem) if problem else None)
                _log_result(name, manifest, time.monotonic() - started)
                if problem:
                    raise dg.Failure(str(problem), metadata=_facts(manifest), allow_retries=False) from problem
                pictures = preview(project.workspace, manifest) if preview else None
            metadata = _facts(manifest) | _pictures(pictures)
            metadata["manifest"] = dg.MetadataValue.path(project.workspace.manifest_path(name))
            metadata["report"] = dg.MetadataValue.url(report_url())
            return dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(manifest.digest))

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


def _check_once(context: dg.AssetExecutionContext, project: Project) -> None:
    """For all the assets of the run, before its first one starts."""
    from mvrag.runs.preflight import check_run, settled

    if not project.checked:
        project.config = settled(project.config, project.workspace)
        names = context.job_def.graph.node_names()
        check_run(project.config, {name: STEPS[name] for name in names if name in STEPS}, project.workspace)
        project.checked = True


def _log_result(name: str, manifest: Manifest, seconds: float) -> None:
    counts = ", ".join(f"{count} {state}" for state, count in manifest.counts.items() if count) or "nothing to do"
    log.info("%s: %s (%.1f s)", name, counts, seconds)
    for row in manifest.dropped[:LOGGED_DROPS]:
        log.info("  %s %s: %s", row.state, row.id, row.reason)


def _facts(manifest: Manifest) -> dict[str, Any]:
    metadata: dict[str, Any] = {**manifest.counts, **manifest.facts}
    if dropped := manifest.dropped:
        # A table, not Markdown, so that users' names stay text.
        records = [{"item": row.id, "state": row.state, "reason": row.reason} for row in dropped[:LISTED_DROPS]]
        metadata["dropped"] = dg.MetadataValue.table([dg.TableRecord(record) for record in records])
    return metadata


def _pictures(pictures: Image.Image | Mapping[str, Image.Image] | None) -> dict[str, Any]:
    named = {"preview": pictures} if isinstance(pictures, Image.Image) else pictures or {}
    return {name: dg.MetadataValue.md(f"![{name}]({data_uri(image)})") for name, image in named.items()}
