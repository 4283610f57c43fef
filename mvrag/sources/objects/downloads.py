"""The files of downloaded objects. Each is fetched just ahead of its render, and deleted after it unless it is kept."""

import hashlib
import json
import shutil
import struct
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from mvrag.common import digest
from mvrag.config import Config
from mvrag.remote.download import Downloader, Missing, Unavailable
from mvrag.remote.network import NetworkTask, cancel_requests
from mvrag.sources.files import suffix_of
from mvrag.sources.source import stored_object
from mvrag.store import Cost, Facts, Item, Job, Object, Store, Supply, Task, Work, Workspace
from mvrag.store.workmap import core_count

OBJAVERSE = "allenai/objaverse"
LISTED, KEPT = "object_files", "kept_objects"
INCOMING, NOTES = "incoming", "scans/downloaded_objects.jsonl"
MEAN_MEGABYTES = 11


class Remote(NamedTuple):
    """Not an address, so that a mirror that is set later applies."""

    host: str
    path: str
    sha256: str | None = None
    """Given for files outside the hub, whose owners may have changed or removed them."""

    @property
    def name(self) -> str:
        return f"object{suffix_of(self.path)}"


def _check_glb(path: Path) -> None:
    """Only that it arrived whole. One that its author broke is for the renderer to reject, once."""
    with path.open("rb") as file:
        magic, _, length = struct.unpack("<4sII", file.read(12))
    if magic != b"glTF" or length > path.stat().st_size:
        raise ValueError("not a whole GLB")


class ObjectFiles(Supply):
    """A source is a tuple that starts with the object's facts."""

    def __init__(self, workspace: Workspace, config: Config) -> None:
        self.root, self.downloader = workspace.root, Downloader(config.download)
        self.megabytes, self.limits = config.render.max_file_megabytes, digest(config.render.model_dump(mode="json"))
        self._brought: set[Remote] = set()

    @cached_property
    def _notes(self) -> dict[str, Facts]:
        """By path, what outlasts a file: its checksum, and the settings under which it was over a limit."""
        notes: dict[str, Facts] = {}
        with suppress(FileNotFoundError), (self.root / NOTES).open("rb") as lines:
            for line in lines:
                # A full disk may have cut a line short.
                with suppress(ValueError):
                    note = json.loads(line)
                    notes.setdefault(note["path"], {}).update(note)
        return notes

    def _note(self, remote: Remote, **facts: str) -> None:
        (self.root / NOTES).parent.mkdir(exist_ok=True)
        with (self.root / NOTES).open("ab", buffering=0) as file:
            file.write(json.dumps({"path": remote.path, **facts}).encode() + b"\n")

    def _url(self, remote: Remote) -> str:
        settings = self.downloader.settings
        if remote.host == "hub":
            return self.downloader.hub_file(OBJAVERSE, remote.path)
        return f"{settings.github_url if remote.host == 'github' else settings.smithsonian_url}/{remote.path}"

    def download(self, remote: Remote, out: Path) -> Object:
        """The file has its name only once it is whole."""
        url, known = self._url(remote), remote.sha256 or self._notes.get(remote.path, {}).get("sha256")

        def checksum(path: Path) -> str:
            if not remote.sha256:
                _check_glb(path)
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()

        try:
            found = self.downloader.fetch(url, out / "download", self.megabytes, checksum)
        except Missing as error:
            raise Unavailable(str(error)) if remote.sha256 else error from None
        if not known:
            self._note(remote, sha256=found)
        elif found != known:
            earlier = f"this work folder had. To take it anyway, delete its line in {NOTES}"
            raise Unavailable(f"{url} is no longer the file that {'Objaverse-XL lists' if remote.sha256 else earlier}.")
        (out / "download").rename(out / remote.name)
        return {"file": remote.name}

    def _folder(self, remote: Remote) -> Path:
        return self.root / INCOMING / digest(remote)

    def bring(self, source: tuple[Any, ...]) -> tuple[Any, ...]:
        facts, *rest = source
        if "remote" not in facts or ("file" in facts and (self.root / facts["file"]).exists()):
            return source
        folder = self._folder(remote := Remote(*facts["remote"]))
        if (note := self._notes.get(remote.path, {})).get("limits") == self.limits:
            raise Unavailable(note["reason"])
        if not (folder / remote.name).exists():
            folder.mkdir(parents=True, exist_ok=True)
            self.download(remote, folder)
        self._brought.add(remote)
        place = folder.relative_to(self.root).as_posix()
        return facts | {"file": f"{place}/{remote.name}", "root": place}, *rest

    def release(self, source: tuple[Any, ...], record: Facts) -> None:
        if "remote" not in source[0]:
            return
        remote = Remote(*source[0]["remote"])
        # Such a rejection is not cached, and the largest files would be fetched again by every run.
        if remote in self._brought and record.get("state") == "rejected" and not record.get("stored", True):
            self._note(remote, limits=self.limits, reason=record["reason"])
        shutil.rmtree(self._folder(remote), ignore_errors=True)

    def close(self) -> None:
        cancel_requests()


def clear_incoming(workspace: Workspace) -> None:
    """Of what a killed run had fetched, and the next did not need."""
    if not workspace.read_only:
        shutil.rmtree(workspace.root / INCOMING, ignore_errors=True)


def listed_objects(store: Store, config: Config, remotes: dict[str, Remote]) -> list[Item[Object]]:
    """An object's key is that of its item, which is empty, or has the file if an earlier release stored it."""
    rows = store.map(Task(LISTED, lambda *_: Object()), (Job(name, name) for name in remotes))
    holders = {row.id: row for row in rows if "file" in row.facts}
    if config.objects.keep_files:
        task = NetworkTask(KEPT, ObjectFiles(store.workspace, config).download)
        jobs = (Job(name, name, remote) for name, remote in remotes.items() if name not in holders)
        holders |= {row.id: row for row in store.map(task, jobs)}

    def located(row: Item[Object]) -> Item[Object]:
        if holder := holders.get(row.id):
            if not holder.usable:
                return holder
            row = replace(row, state=holder.state, facts=stored_object(holder.key, holder.facts["file"]))
        return row.with_facts({"remote": list(remotes[row.id])})

    return list(map(located, rows))


def count_is_known(config: Config) -> bool:
    """A filter may leave far fewer than were asked for."""
    return not (config.objects.licences or config.objects.xl_list)


def listing_work(config: Config) -> list[Work]:
    settings, known = config.objects, count_is_known(config)
    kept = Work(KEPT, settings.count, Cost(MEAN_MEGABYTES, MEAN_MEGABYTES, requests=2), "object", known=known)
    # A folder and two small files take a block each.
    listed = Work(LISTED, settings.count, Cost(disk=0.0123), "object", known=known)
    return [listed, kept] if settings.keep_files else [listed]


def waiting_files(config: Config) -> int:
    """The most that lie on disk at once: those that are being fetched, and two for each worker."""
    return config.compute.connections + 2 * (config.compute.workers or core_count())
