"""Stops a run whose source has shrunk sharply or has dangling links, as when a disk is not mounted.

A source is compared with the manifest that it would replace. The code that confirms a loss is a digest of both,
so it is void once it has been used, even if it stays in a settings file.
"""

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cached_property, wraps
from pathlib import Path
from typing import Any

from mvrag.common import MVRAGError, digest
from mvrag.common.images import IMAGE_SUFFIXES
from mvrag.config import Config
from mvrag.rendering.model_files import MODEL_SUFFIXES
from mvrag.sources.files import FolderListing, is_dangling, list_folder, stamp, suffix_of
from mvrag.sources.licences import is_licensed
from mvrag.sources.photos.caption_lists import list_names
from mvrag.sources.photos.imagenet_layouts import find_imagenet
from mvrag.store import Facts, Item, Manifest, Needs, Store, Survey
from mvrag.store.manifest import StoredManifest
from mvrag.store.workspace import atomic_text

Load = Callable[..., Manifest[Any]]
Declare = Callable[[Config, Survey], Needs]
# The settings that choose each asset's items. After a change to one, fewer items are no surprise.
CHOSEN_BY = {
    "objects": {"objects", "demo", "seed"},
    "image_classes": {"classes", "class_filter", "corpus", "demo", "seed"},
    "corpus": {"corpus", "demo"},
    "bm25_index": {"corpus"},
}
# YAML would read a code of digits as a number.
_AS_LETTERS = str.maketrans("0123456789", "ghjkmnpqrs")


def guarded(asset: str, load: Load, needs: Declare) -> tuple[Load, Declare]:
    """Checks names before the run's first asset, and items once they are loaded, which may be hours later."""

    def checked_needs(config: Config, survey: Survey) -> Needs:
        source = _check(asset, config, survey)
        if (losses := source.losses()) and not source.confirmed:
            raise _stop(source, losses)
        return needs(config, survey)

    @wraps(load)
    def checked_load(store: Store, config: Config, *upstream: Manifest[Any]) -> Manifest[Any]:
        manifest = load(store, config, *upstream)
        source = _check(asset, config, Survey(store.workspace.limited_to(CHOSEN_BY)))
        if (losses := source.losses(manifest.rows)) and not source.confirmed:
            raise _stop(source, losses)
        source.accept()
        return manifest

    return checked_load, checked_needs


def _check(asset: str, config: Config, survey: Survey) -> _SourceCheck:
    return (_ListsCheck if asset == "bm25_index" else _SourceCheck)(asset, config, survey)


def _stop(source: _SourceCheck, losses: list[str]) -> MVRAGError:
    """Names the other sources' losses too, so that one code confirms them all."""
    codes = [source.code]
    for other in (_check(name, source.config, source.survey) for name in CHOSEN_BY if name != source.asset):
        with suppress(MVRAGError, OSError):
            if (theirs := other.losses()) or other.folders.keys() & source.folders.keys():
                losses, codes = losses + theirs, [*codes, other.code]
    code = "-".join(sorted(codes))
    return MVRAGError(
        f"{' '.join(dict.fromkeys(losses))} The run has stopped, and what was made from them is kept. "
        "Mount the disk or restore the files, and run again. Or, to go on without them, run once with "
        f"`--set confirm_loss={code}`, or in the launchpad with `confirm_loss: {code}`."
    )


def _is_sharp(before: int, now: int) -> bool:
    """More than a third is gone."""
    return 3 * now < 2 * before


def _present(rows: Iterable[Item]) -> list[Item]:
    """A failed item is tried again, and too many of them stop the run by themselves."""
    return [row for row in rows if row.state != "rejected"]


class _SourceCheck:
    """An asset's source as it is now, against the asset's last manifest."""

    def __init__(self, asset: str, config: Config, survey: Survey) -> None:
        self.asset, self.config, self.survey, self.workspace = asset, config, survey, survey.workspace
        self.kind, self.suffixes = ("objects", MODEL_SUFFIXES) if asset == "objects" else ("photos", IMAGE_SUFFIXES)
        self.settings = digest(config.model_dump(mode="json", include=CHOSEN_BY[asset]))
        self.path = self.workspace.own / "scans" / f"{asset}.json"
        last = self.workspace.inherited(self.path)
        self.accepted: Facts = json.loads(last.read_bytes()) if last.exists() else {}
        counts = self.workspace.header(asset).get("counts", {})
        self.count_before = sum(counts.values()) - counts.get("rejected", 0)

    @cached_property
    def folders(self) -> dict[Path, FolderListing | None]:
        """ImageNet has no listing, since a run opens few of its millions of files."""
        config = self.config
        if self.asset == "objects":
            folders = [config.objects.folder] if config.objects.folder else []
        elif self.asset == "corpus":
            folders = [*config.corpus.folders]
        elif not config.classes.folder:
            folders = [*config.corpus.folders] if config.classes.dataset == "corpus" else []
        elif any(find_imagenet(config.classes.folder)):
            return {config.classes.folder: None}
        else:
            folders = [config.classes.folder]
        return {folder: self.survey.once(list_folder, folder, self.kind) for folder in folders}

    @cached_property
    def rows_before(self) -> list[Item]:
        """What a narrower licence filter leaves out is no loss."""
        rows = _present(StoredManifest.read(self.workspace.manifest_path(self.asset)).rows) if self.count_before else []
        return [row for row in rows if self.asset != "objects" or is_licensed(row, self.config.objects.licences)]

    @cached_property
    def links(self) -> list[str]:
        found = set()
        for folder, listing in self.folders.items():
            if listing is None:
                gone = [folder / name for name in self._files(self.rows_before, folder) if not stamp(folder, name)]
                found |= set(filter(is_dangling, {path for file in gone for path in (file, *file.parents)}))
            else:
                found |= {folder / name for name in listing.dangling}
        return sorted(map(self.workspace.location, found))

    @cached_property
    def code(self) -> str:
        manifest = self.workspace.manifest_path(self.asset)
        state = stamp(manifest.parent, manifest.name), self.links, [one and one.names for one in self.folders.values()]
        return digest(self.asset, state)[:5].translate(_AS_LETTERS)

    @property
    def confirmed(self) -> bool:
        return self.code in self.config.confirm_loss.split("-")

    def losses(self, rows: list[Item] | None = None) -> list[str]:
        """A sentence for each. Without the new `rows`, they are judged by the names of files."""
        now = None if rows is None else _present(rows)
        found = [loss for folder in self.folders if (loss := self._folder_loss(folder, now))]
        if now is not None and not found and self.accepted.get("settings") == self.settings:
            found += self._total_loss(now)
        if links := sorted(set(self.links).difference(self.accepted.get("links", ()))):
            link, count = self.workspace.root / links[0], f"{len(links):,} {'link' if len(links) == 1 else 'links'}"
            found.append(f"The {self.kind} have {count} to nothing, such as {link} → {link.readlink()}.")
        return found

    @property
    def state(self) -> Facts:
        """Links that were confirmed stop no later run, unless they have worked in between."""
        return {"settings": self.settings, "links": self.links}

    def accept(self) -> None:
        if self.state != self.accepted and not self.workspace.read_only:
            with atomic_text(self.path) as file:
                json.dump(self.state, file)

    def _files(self, rows: list[Item], folder: Path) -> Counter[str]:
        """The number of items in each file of the folder. A tar holds many."""
        prefix = f"{self.workspace.location(folder)}/"
        places = {(row.facts.get("file", ""), row.facts.get("member")) for row in rows}
        return Counter(file.removeprefix(prefix) for file, _ in places if file.startswith(prefix))

    def _folder_loss(self, folder: Path, rows: list[Item] | None) -> str | None:
        listing = self.folders[folder]
        if listing is None:
            before = self._files(self.rows_before, folder)
            now = Counter({name: count for name, count in before.items() if stamp(folder, name)})
        else:
            names = set(listing.names).difference(listing.dangling)
            loose = [name for name in names if suffix_of(name) in self.suffixes] if rows is None else []
            # A source that has kept its size is spared the reading of its manifest.
            if len(self.folders) == 1 and self.count_before <= len(loose if rows is None else rows):
                return None
            before = self._files(self.rows_before, folder)
            now = Counter(loose) + self._in_tars(names, before) if rows is None else self._files(rows, folder)
        if not _is_sharp(before.total(), now.total()):
            return None
        counts = f"had {before.total():,} {self.kind} in the last run, and has {now.total():,} now"
        return f"{folder} {counts}: {min(before - now)}, for one, is gone or cannot be used."

    def _in_tars(self, names: Collection[str], before: Counter[str]) -> Counter[str]:
        """What an unknown tar holds shows only when it is loaded, so it could make up for any loss."""
        tars = [name for name in names if suffix_of(name) == ".tar"] if self.kind == "photos" else []
        return Counter({name: before[name] or before.total() for name in tars})

    def _total_loss(self, rows: list[Item]) -> list[str]:
        if not _is_sharp(self.count_before, len(rows)):
            return []
        example = min({row.id for row in self.rows_before} - {row.id for row in rows}, default="an item")
        counts = f"had {self.count_before:,} {self.kind} in the last run, and has {len(rows):,} now"
        return [f"The source of {self.asset} {counts}: {example}, for one, is gone or cannot be used."]


class _ListsCheck(_SourceCheck):
    """The folders of caption lists, by their files, since the index's manifest does not say where those were."""

    @cached_property
    def folders(self) -> dict[Path, FolderListing | None]:
        places = [place for place in self.config.corpus.lists if place.is_dir()]
        return {folder: FolderListing(names, [], [], []) for folder, names in list_names(places).items()}

    @property
    def state(self) -> Facts:
        return {self.workspace.location(folder): files and files.names for folder, files in self.folders.items()}

    def losses(self, rows: list[Item] | None = None) -> list[str]:
        found = []
        for folder in self.folders:
            before, now = (names.get(self.workspace.location(folder), []) for names in (self.accepted, self.state))
            if _is_sharp(len(before), len(now)):
                counts = f"had {len(before):,} caption lists in the last run, and has {len(now):,} now"
                found.append(f"{folder} {counts}: {min(set(before) - set(now))}, for one, is gone.")
        return found
