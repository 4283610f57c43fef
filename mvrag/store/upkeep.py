"""Frees what no kept run uses, and finds stored items that are gone or damaged."""

import json
import logging
import re
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from mvrag.common import file_digest
from mvrag.common.progress import progress
from mvrag.store.cache import CHECKSUMS, forget_ledgers
from mvrag.store.experiments import experiments, trained_by
from mvrag.store.promoted import keep, keep_all, set_aside, without_record
from mvrag.store.records import KEY_FIELDS, PATH_FIELDS, Facts
from mvrag.store.workmap import core_count
from mvrag.store.workspace import IN_WORKDIR, Workspace
from mvrag_model.files import temporary_name

_KEY = re.compile(r"\w+/[0-9a-f]{2}/[0-9a-f]{32}")
UNFINISHED = "unfinished"
log = logging.getLogger(__name__)


@contextmanager
def under_way(workspace: Workspace, asset: str) -> Iterator[None]:
    """Marks when the asset first began without finishing. No manifest names its items yet, and gc must keep them."""
    mark = workspace.own / UNFINISHED / asset
    if not (workspace.read_only or mark.exists()):
        mark.parent.mkdir(parents=True, exist_ok=True)
        mark.touch()
    yield
    if not workspace.read_only:
        mark.unlink(missing_ok=True)


def _of_every_run(workspace: Workspace, pattern: str) -> list[Path]:
    return [path for run in (workspace.served, *experiments(workspace)) for path in run.own.glob(pattern)]


def used_keys(workspace: Workspace) -> set[str]:
    """Every item that the last run of an asset, or an experiment, used or refers to."""
    found: set[str] = set()

    def note(record: Facts) -> None:
        found.update(record.get("also_uses") or ())
        found.update(key for name in KEY_FIELDS if isinstance(key := record.get(name), str))
        for name in PATH_FIELDS:
            if isinstance(path := record.get(name), str) and path.removeprefix(IN_WORKDIR).startswith("store/"):
                found.add("/".join(path.split("/")[1:4]))

    decode = json.JSONDecoder(object_hook=note).decode
    for manifest in _of_every_run(workspace, "manifests/*.jsonl"):
        with manifest.open(encoding="utf-8") as lines:
            # The promoted model's own row is of a record, which needs nothing in the cache.
            for line in [next(lines)] if manifest.stem == "promoted_model" else lines:
                decode(line)
    return set(filter(_KEY.fullmatch, found))


def unused_folders(workspace: Workspace) -> Iterator[Path]:
    """What an interrupted run had finished counts as used, since the next run carries on from it."""
    rated = (json.loads(key.read_bytes()).values() for key in workspace.root.glob("ratings/*/key.json"))
    used = used_keys(workspace) | without_record(workspace) | {one["views"] for study in rated for one in study}
    last_finished = max((path.stat().st_mtime_ns for path in _of_every_run(workspace, "manifests/*.jsonl")), default=0)
    begun = {mark: mark.stat().st_mtime_ns for mark in _of_every_run(workspace, f"{UNFINISHED}/*")}
    if begun:
        first = min(begun, key=begun.__getitem__)
        whose = "" if first.parents[1] == workspace.root else f" of the experiment {first.parents[1].name}"
        log.info("%s%s did not finish, so all that was stored since it began is kept.", first.name, whose)
    since = min([last_finished + 1, *begun.values()])
    for folder in workspace.store.glob("*/*/*"):
        interrupted = folder.suffix == ".partial" or folder.stat().st_mtime_ns >= since
        if folder.suffix == ".tmp" or not (interrupted or folder.relative_to(workspace.store).as_posix() in used):
            yield folder


def collect_garbage(workspace: Workspace, *, dry_run: bool) -> dict[str, tuple[int, int]]:
    """Stage → (items, bytes) freed."""
    freed: dict[str, tuple[int, int]] = {}
    with workspace.exclusive():
        for folder in list(unused_folders(workspace)):
            stage = folder.parents[1].name
            count, size = freed.get(stage, (0, 0))
            freed[stage] = count + 1, size + sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
            if not dry_run:
                # Renamed first, so that an interruption cannot leave half an item that looks whole.
                shutil.rmtree(folder.rename(temporary_name(folder)))
        if freed and not dry_run:
            forget_ledgers(workspace)
    return freed


def _damage(folder: Path) -> str | None:
    try:
        expected = json.loads((folder / CHECKSUMS).read_bytes())
        changed = next((name for name, known in expected.items() if file_digest(folder / name) != known), None)
    except FileNotFoundError as error:
        return f"{Path(error.filename).name} is missing" if folder.exists() else "it is missing"
    except ValueError:
        changed = CHECKSUMS
    return changed and f"{changed} has changed"


def verify(workspace: Workspace) -> dict[str, str]:
    """Folder → what is wrong. A damaged item is moved to damaged/, so that the next run computes it again."""
    with workspace.exclusive():
        records = keep_all(workspace)
        stored = {path.relative_to(workspace.store).as_posix() for path in workspace.store.glob("*/*/*")}
        keys = sorted({key for key in stored if _KEY.fullmatch(key)} | used_keys(workspace))
        problems = {}
        with ThreadPoolExecutor(core_count()) as pool, progress("verifying") as report:
            damages = pool.map(_damage, map(workspace.folder, keys))
            for done, (key, damage) in enumerate(zip(keys, damages, strict=True), 1):
                report(done, len(keys))
                if damage:
                    problems[key] = damage
        if problems:
            forget_ledgers(workspace)
        # The loss of a plot must not cost an experiment its weights.
        for model in filter(None, map(trained_by, experiments(workspace))):
            if problems.keys() & {model.key, model.facts.get("base")}:
                keep(workspace, model)
        for key in problems.keys() & stored:
            set_aside(workspace, workspace.folder(key), key)
    outcomes = {True: "it was damaged, and is restored from the cache", False: "its weights are damaged"}
    return {f"store/{key}": one for key, one in problems.items()} | {name: outcomes[ok] for name, ok in records.items()}
