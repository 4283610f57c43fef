"""What a work folder remembers: the cases that it has had, and what it has trained on. Neither is cache."""

import json
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

from mvrag.benchmark.held_out import HeldOut, Leak
from mvrag.common import MVRAGError, concept_key
from mvrag.store import Case, Facts, Item, Manifest, Photo, Render, Store, Summary, Workspace
from mvrag.store.manifest import StoredManifest
from mvrag.store.workspace import atomic_text

CASES, TRAINED = "benchmark/cases.json", "benchmark/trained.json"
OBJECT_SHARDS, CLASS_SHARDS = "multiview_shards", "class_shards"
CONTENTS = "contents.json"
"""[concept, content digest] of each sample in a shard."""
Shards = dict[str, tuple[str, Path]]
"""By name, the stage of each and its contents."""
log = logging.getLogger(__name__)


def _benchmark_of(facts: Summary) -> str:
    return f"{facts.get('source')}, references {facts.get('references')}"


def _noted(case: Case, earlier: Facts) -> Facts:
    photos, pool = ([photo["key"] for photo in part] for part in (case["photos"], case["pool"] or []))
    # Photos that are missing for a while are scored again when they return.
    if earlier.get("split") == case["split"] and set(photos) <= set(earlier["photos"]):
        photos = earlier["photos"]
    return {"split": case["split"], "object": case["object_content"], "photos": photos, "pool": pool}


def _stored_shards(workspace: Workspace) -> Shards:
    """Once a folder has trained, whatever it has packed counts as trained on."""
    stages = (OBJECT_SHARDS, CLASS_SHARDS) if (workspace.store / "training_run").exists() else ()
    pattern = f"*/{'?' * 32}/{CONTENTS}"
    return {path.parent.name: (stage, path) for stage in stages for path in (workspace.store / stage).glob(pattern)}


def _packed_by(run: Workspace) -> Shards:
    """Where the store also holds the shards of experiments, only a run's manifests tell which are its own."""
    stages = (OBJECT_SHARDS, CLASS_SHARDS) if run.header("training_run") else ()
    manifests = {stage: StoredManifest.read(run.manifest_path(stage)) for stage in stages if run.header(stage)}
    folders = ((stage, run.folder(item.key)) for stage, manifest in manifests.items() for item in manifest.items)
    return {folder.name: (stage, folder / CONTENTS) for stage, folder in folders}


class Memory:
    def __init__(self, store: Store, benchmark: Summary) -> None:
        """Takes note of the last benchmark and of the shards, before a run replaces them.

        An experiment draws from the work folder's memory, so that their cases pair up, and adds nothing to it.
        """
        self.store, workspace = store, store.workspace.served
        header = workspace.header("benchmark")
        last: Manifest[Case] = (
            workspace.read_manifest("benchmark") if header and not header["problem"] else Manifest([])
        )
        stored = self._read(CASES) or {"cases": {}, "shards": []}
        cases = dict(stored["cases"])
        if last.items:
            name = _benchmark_of(last.facts)
            had = cases.get(name, {})
            cases[name] = had | {case.id: _noted(case.facts, had.get(case.id, {})) for case in last.items}
        shards = _packed_by(workspace) if stored.get("has_experiments") else _stored_shards(workspace)
        self._note_trained({name: shards[name] for name in shards.keys() - set(stored["shards"])})
        updated = stored | {"cases": cases, "shards": sorted(shards)}
        if store.workspace.experiment:
            updated["has_experiments"] = True
        if updated != stored:
            self._write(CASES, updated)

        same = _benchmark_of(last.facts) == _benchmark_of(benchmark)
        self.cases: dict[str, Facts] = cases.get(_benchmark_of(benchmark), {})
        """By name, every case that this benchmark has had: its split, and the keys of its object and its photos."""
        self.current = {case.id for case in last.items if same}
        self._other_photos = {
            case.id: [photo["key"] for photo in case.facts.get("other_photos", [])] for case in last.items if same
        }
        self.drawn_with = last.facts.get("drawn_with") if same else None

    def note_promoted(self, experiment: Workspace) -> None:
        """From now on, what it trained on is what the work folder has trained on."""
        self._note_trained(_packed_by(experiment))

    def _note_trained(self, shards: Shards) -> None:
        if shards:
            trained = {stage: set(map(tuple, pairs)) for stage, pairs in self._trained.items()}
            for stage, path in shards.values():
                trained[stage].update(map(tuple, self._read(path) or []))
            self._trained = {stage: sorted(pairs) for stage, pairs in trained.items()}
            self._write(TRAINED, self._trained)

    @cached_property
    def _trained(self) -> dict[str, list[Any]]:
        return self._read(TRAINED) or {OBJECT_SHARDS: [], CLASS_SHARDS: []}

    def _read(self, name: str | Path) -> Any:
        path = self.store.workspace.root / name
        try:
            return json.loads(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValueError as error:
            remedy = "Run `mvrag verify`." if isinstance(name, Path) else "Restore it, or delete it to forget it."
            raise MVRAGError(f"{path} is damaged. {remedy}") from error

    def _write(self, name: str, content: Any) -> None:
        if not self.store.workspace.read_only:
            with atomic_text(self.store.workspace.root / name) as file:
                file.write(json.dumps(content))

    def follow(self, photos: Mapping[str, list[Item[Photo]]], objects: Mapping[str, list[Item[Render]]]) -> None:
        """Passes each unseen case on to the concepts that now have its files, after a renaming or a split."""
        files = defaultdict[str, set[str]](set)
        for name, key in chain(
            ((name, photo.key) for name, group in photos.items() for photo in group),
            ((name, one.facts["content"]) for name, group in objects.items() for one in group),
        ):
            files[name].add(key)
        owners = {
            key: name
            for name, case in self.cases.items()
            if case["split"] == "unseen" and (name in self.current or name not in files)
            for key in [*case["photos"], case["object"], *self._other_photos.get(name, ())]
            if key not in files.get(name, ())
        }
        for name, keys in files.items() if owners else ():
            # Each file passes its case on once, or a copied folder would count twice.
            if earlier := sorted({owners.pop(key) for key in keys & owners.keys()}):
                self._pass_on(min(earlier, key=lambda old: old not in self.current), name, keys)

    def _pass_on(self, old: str, name: str, keys: set[str]) -> None:
        if name not in self.current:
            self.cases = self.cases | {name: self.cases[old]}
        if old not in self.current or (name in self.current and self.cases[name]["split"] == "unseen"):
            return
        # Files that were moved into a trained concept do not make it unseen.
        if name in self.current or name in self.trained_names or not keys.isdisjoint(self.trained_contents):
            log.warning("Files of the held-out %r now belong to %r, which is trained on.", old, name)
        else:
            log.info("Files of the held-out %r now belong to %r, which is held out too.", old, name)
            self.current.add(name)

    @cached_property
    def trained_names(self) -> set[str]:
        return set(map(concept_key, {name for pairs in self._trained.values() for name, _ in pairs}))

    @cached_property
    def trained_contents(self) -> set[str]:
        return {content for pairs in self._trained.values() for _, content in pairs}

    def trained_on(
        self, cases: Mapping[str, Case], renders: Sequence[Item[Render]], photos: Mapping[str, list[Item[Photo]]]
    ) -> set[str]:
        """Which of these an earlier model has seen: by name, by bytes, or by the looks of files that are still here."""
        seen: set[str] = set()
        if not (contents := self.trained_contents):
            return seen
        objects = [(one.facts["caption"], one.facts["content"], one.key) for one in renders]
        objects = [one for one in objects if one[1] in contents]
        classes = {name: [photo for photo in group if photo.key in contents] for name, group in photos.items()}
        # A trained item points to one case, and may be like several.
        while left := [Item(name, "", "reused", case) for name, case in cases.items() if name not in seen]:
            held_out = HeldOut(left)
            found = {held_out.contents[content] for content in contents & held_out.contents.keys()}
            for stage, pairs in self._trained.items():
                leaks = (held_out.named(name, is_class=stage == CLASS_SHARDS) for name in {name for name, _ in pairs})
                found |= {leak.case for leak in leaks if leak}
            if not found:
                by_looks: list[Mapping[Any, Leak]] = [
                    held_out.among_objects(self.store, objects),
                    *held_out.among_photos(self.store, classes).values(),
                ]
                found = {leak.case for leaks in by_looks for leak in leaks.values()}
            if not found:
                break
            seen |= found
        return seen
