"""Skips a large asset as a whole. Finding each of 90,000 items in the store takes seconds, for every asset."""

import inspect
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from mvrag.common import digest
from mvrag.config import Config
from mvrag.store import cache as items
from mvrag.store.cache import Store
from mvrag.store.manifest import Manifest, StoredManifest, as_reused, content_of
from mvrag.store.records import Facts
from mvrag.store.workspace import Workspace, atomic_text


class _Reused[Record: Mapping[str, Any]](StoredManifest[Record]):
    """An asset's last manifest as its next one."""

    _digest: str

    def __init__(self, last: StoredManifest[Record], known_digest: str) -> None:
        counts = last.counts | {"computed": 0, "reused": last.usable_count}
        super().__init__(as_reused(last.encoded()), counts, last.facts)
        vars(self).update(_digest=known_digest)

    @property
    def digest(self) -> str:
        return self._digest

    def unlisted(self, keys: set[str]) -> list[str]:
        return sorted(keys)


def unless_unchanged[Record: Mapping[str, Any]](
    asset: str, build: Callable[..., Manifest[Record]], outside: Callable[[Config], Any] = lambda config: ()
) -> Callable[[Store, Config], Manifest[Record]]:
    """For a stage that depends only on the settings, the manifests that it may read, its stored items and `outside`.

    `outside` gives anything else as JSON values, or None where that cannot be told.
    """

    def built(store: Store, config: Config) -> Manifest[Record]:
        return build(store, config, *map(store.read, list(inspect.signature(build).parameters)[2:]))

    def skipping(store: Store, config: Config) -> Manifest[Record]:
        workspace = store.workspace
        if (upstream := _upstream(workspace, asset)) is None or (others := outside(config)) is None:
            return built(store, config)
        inputs = digest(_code(), config.model_dump(mode="json"), upstream, others)
        path = workspace.root / items.LEDGERS / workspace.own.relative_to(workspace.root) / f"{asset}.json"
        with suppress(FileNotFoundError, ValueError):
            note = json.loads(path.read_bytes())
            if note["inputs"] == inputs and note["store"] == _stored(workspace, note["stages"]):
                last = StoredManifest.read(workspace.manifest_path(asset))
                if note["result"] == _result(last):
                    workspace.touched.update(note["also_uses"])
                    return _Reused(last, note["digest"])
        earlier = set(workspace.touched)
        workspace.touched.clear()
        try:
            manifest, used = built(store, config), set(workspace.touched)
        finally:
            workspace.touched.update(earlier)
        if not store.unstored:
            stages = _by_stage(used)
            note = {"inputs": inputs, "stages": stages, "store": _stored(workspace, stages)}
            note |= {"result": _result(manifest), "digest": manifest.digest}
            with atomic_text(path) as file:
                file.write(json.dumps(note | {"also_uses": manifest.unlisted(used)}))
        return manifest

    return skipping


def _upstream(workspace: Workspace, asset: str) -> list[Any] | None:
    """What the manifests that it may read hold, if that is known and they are large."""
    if workspace.read_only or workspace.readable is None:
        return None
    headers = [workspace.header(name) for name in sorted(workspace.readable) if name != asset]
    rows = sum(sum(header["counts"].values()) for header in headers if header)
    if rows < items.MIN_RECORDS or any(header and "content" not in header for header in headers):
        return None
    return [header and [header["content"], header["facts"], header["problem"]] for header in headers]


@cache
def _code() -> str:
    """A task's version is known only once its stage runs, and a checkout changes with no new release."""
    package = Path(__file__).parents[1]
    files = sorted(path for folder in (package, package.with_name("mvrag_model")) for path in folder.rglob("*.py"))
    return digest([[status.st_size, status.st_mtime_ns] for status in map(Path.stat, files)])


def _result(manifest: Manifest[Any]) -> str:
    return digest(content_of(manifest.encoded()), manifest.facts)


def _by_stage(keys: Iterable[str]) -> dict[str, list[str] | None]:
    """A large stage is checked as its ledger is, by its buckets and not by its keys."""
    stages = defaultdict(list)
    for key in keys:
        stages[key.partition("/")[0]].append(key)
    return {stage: own if len(own) < items.MIN_RECORDS else None for stage, own in stages.items()}


def _stored(workspace: Workspace, stages: Facts) -> str:
    def state(stage: str, keys: list[str] | None) -> Any:
        if keys is None:
            return items.bucket_stamps(workspace.store / stage)
        return [items.read_record(f"{workspace.store}/{key}/{items.RECORD}") for key in keys]

    return digest({stage: state(stage, keys) for stage, keys in stages.items()})
