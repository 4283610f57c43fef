"""Turns a function that returns a manifest into an asset."""

import inspect
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dagster as dg
from PIL import Image

from mvrag.common.images import data_uri
from mvrag.config import Config
from mvrag.runs.instance import report_url
from mvrag.store import Manifest, Workspace

from .project import Project, user_errors

Preview = Callable[[Workspace, Manifest], Image.Image | Mapping[str, Image.Image] | None]
LISTED_DROPS, LOGGED_DROPS = 50, 3
ACCELERATOR_POOL = "accelerator"
STEPS: dict[str, tuple[list[str], Callable[[Config, Workspace], Manifest]]] = {}
"""Each asset's upstream assets, and its work without Dagster around it, for a dry run."""
log = logging.getLogger("mvrag.assets")
_checked_runs: set[str] = set()


def stage(
    group: str,
    *,
    kinds: Sequence[str] = (),
    after: Sequence[str] = (),
    preview: Preview | None = None,
    accelerated: bool = False,
    may_be_empty: bool = False,
) -> Callable[[Callable[..., Manifest]], dg.AssetsDefinition]:
    """The function takes the project, then the manifests of its upstream assets, by name.

    `after` names upstream assets that it reads only under some settings.
    """

    def decorate(build: Callable[..., Manifest]) -> dg.AssetsDefinition:
        name, upstream = build.__name__, list(inspect.signature(build).parameters)[1:]

        def run(project: Project) -> Manifest:
            return build(project, *map(project.read, upstream))

        STEPS[name] = [*upstream, *after], lambda config, workspace: run(Project(config, workspace))

        @dg.asset(
            name=name,
            description=inspect.getdoc(build),
            group_name=group,
            kinds=set(kinds),
            deps=[*upstream, *after],
            required_resource_keys={"project"},
            pool=ACCELERATOR_POOL if accelerated else None,
        )
        def materialize(context: dg.AssetExecutionContext) -> dg.MaterializeResult:
            project: Project = context.resources.project
            started = time.monotonic()
            with user_errors():
                _check_once(context, project)
                manifest = run(project)
                problem = manifest.problem(name, project.config.compute.max_failed_share, may_be_empty)
                project.workspace.write_manifest(name, manifest, problem)
                _log_result(name, manifest, time.monotonic() - started)
                if problem:
                    raise dg.Failure(problem, metadata=_facts(manifest), allow_retries=False)
                pictures = preview(project.workspace, manifest) if preview else None
            metadata = _facts(manifest) | _pictures(pictures)
            metadata["manifest"] = dg.MetadataValue.path(project.workspace.manifest_path(name))
            metadata["report"] = dg.MetadataValue.url(report_url())
            return dg.MaterializeResult(metadata=metadata, data_version=dg.DataVersion(manifest.digest))

        return materialize

    return decorate


def _check_once(context: dg.AssetExecutionContext, project: Project) -> None:
    """For all the assets of the run, before its first one starts."""
    from mvrag.runs.preflight import check_run

    if context.run.run_id not in _checked_runs:
        check_run(project.config, context.job_def.graph.node_names(), project.workspace)
        _checked_runs.add(context.run.run_id)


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
