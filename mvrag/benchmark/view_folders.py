"""Finds the benchmark's prompts among the views that another program made, and stores them."""

import json
import posixpath
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from mvrag.common import MVRAGError, Rejected, concept_key, digest, file_digest, words_of
from mvrag.common.images import IMAGE_SUFFIXES
from mvrag.sources.files import list_files, suffix_of
from mvrag.store import Case, Facts, Item, Job, Manifest, Result, Store, Task, rejection
from mvrag.view_files import picture_files, read_views
from mvrag.views import CAMERAS_FILE, write_views
from mvrag_model.cameras import VIEW_COUNT

MAX_NAME_BYTES = 200


def require_empty(out: Path) -> None:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise MVRAGError(f"{out} is not empty. Give a new folder.")


def folder_name(prompt: str) -> str:
    """Safe on every system. Unless it had to be cut, it reads back as the same concept."""
    name = concept_key(prompt).replace(" ", "_")
    return name if len(name.encode()) <= MAX_NAME_BYTES else f"{name[:40]}_{digest(name)[:8]}"


def prompt_of(path: Path) -> str:
    """From the record that `mvrag generate` writes, or else from the name."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads((path / "record.json").read_bytes())["prompt"])
    return words_of(path.stem if path.is_file() else path.name)


def _import(elevation: float, source: Path, out: Path) -> Facts:
    views, cameras, front = read_views(source, elevation)
    if len(views) < VIEW_COUNT:
        raise Rejected(f"{source.name} has {len(views)} views. Give four.")
    write_views(out, views[:VIEW_COUNT], cameras[:VIEW_COUNT], front)
    return {}


def import_views(store: Store, paths: Mapping[str, Path], elevation: float) -> list[Item]:
    """A stored view folder for each path, under the given id."""

    def key(path: Path) -> list[object]:
        return [(file.name, file_digest(file)) for file in (*picture_files(path), *path.glob(CAMERAS_FILE))]

    jobs = (Job(name, key(path), path) for name, path in paths.items())
    return store.map(Task("imported_views", partial(_import, elevation), elevation), jobs)


def method_name(folder: Path) -> str:
    """MV-Adapter (TX) → mv_adapter_tx"""
    return concept_key(folder.name).replace(" ", "_") or "views"


def import_method(store: Store, folder: Path, benchmark: Manifest[Case], elevation: float) -> list[Item[Result]]:
    """A row for each set of views under `folder`, with its `case`. A case may have several."""
    known = {concept_key(case.facts["caption"]): case.id for case in benchmark.items}
    known |= {concept_key(folder_name(case.id)): case.id for case in benchmark.items}

    def case_of(name: str) -> str | None:
        # A prompt's folder may hold a folder for each attempt.
        around = [name, *map(str, Path(name).parents)] if name else ["."]
        return next((known[key] for path in around if (key := concept_key(prompt_of(folder / path))) in known), None)

    pictures = [name for name in list_files(folder, "views") if suffix_of(name) in IMAGE_SUFFIXES]
    sheets = [name for name in pictures if concept_key(prompt_of(folder / name)) in known]
    holders = {posixpath.dirname(name) for name in pictures} - {posixpath.dirname(name) for name in sheets}
    # What lies inside a view folder, such as the cut-outs of `mvrag generate --3d`, is no further attempt.
    holders = {name for name in holders if not (name and (folder / name).parent.joinpath(CAMERAS_FILE).exists())}
    at_the_top = [name for name in pictures if "/" not in name and "" not in holders]
    sheets += [name for name in at_the_top if name not in sheets]
    cases = {name: case_of(name) for name in sorted([*sheets, *holders])}
    if not any(cases.values()):
        found = f"such as {next(iter(cases)) or folder.name!r}" if cases else "since it holds no pictures"
        remedy = f"Give a folder of four views for each prompt, named like {benchmark.items[0].facts['caption']!r}."
        raise MVRAGError(f"Nothing in {folder} is named after a prompt of the benchmark, {found}. {remedy}")
    rows = import_views(store, {name: folder / name for name, case in cases.items() if case}, elevation)
    unnamed = [name or "." for name, case in cases.items() if not case]
    left_out = [rejection(name, "Its name is no prompt of the benchmark.") for name in unnamed]
    return [row.with_facts({"case": cases[row.id]}) for row in rows] + left_out
