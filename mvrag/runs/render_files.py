"""Renders named files straight into a folder, for `mvrag render`."""

import logging
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

from mvrag.common import MVRAGError
from mvrag.config import Config
from mvrag.rendering.stage import render_objects
from mvrag.sources.ledger import OtherFiles, skipped_lines
from mvrag.sources.objects.folder import ObjectFolder
from mvrag.store import Item, Object, Render, Store, Workspace
from mvrag.views import CAMERAS_FILE, view_path

log = logging.getLogger(__name__)


def _objects(store: Store, config: Config, paths: Sequence[Path]) -> dict[Path, Item[Object]]:
    """A folder is read as a run reads it, with its table."""
    found: dict[Path, Item[Object]] = {}
    others = OtherFiles()
    for path in paths:
        if path.is_dir():
            source = ObjectFolder(config, path.resolve())
            found |= {path / row.id: row for row in source.load(store)}
            others.add(source.others.facts)
        else:
            facts: Object = {"file": str(path), "root": str(path.parent), "caption": path.stem}
            found.setdefault(path, Item(path.name, str(path), "computed", facts))
    for line in skipped_lines(others.facts):
        log.info("%s", line)
    return found


def _folder_names(files: Sequence[Path]) -> list[str]:
    """The stem, numbered from the second file that has it."""
    names: dict[str, str] = {}
    for file in files:
        candidates = chain([file.stem], (f"{file.stem}-{number}" for number in count(2)))
        name = next(name for name in candidates if name.casefold() not in names)
        names[name.casefold()] = name
    return list(names.values())


def render_files(paths: Sequence[Path], out: Path, config: Config) -> dict[Path, Item[Render]]:
    """A row for each file, whose id is the name of its folder under `out`."""
    paths = [path.expanduser().absolute() for path in paths]
    if absent := next((path for path in paths if not path.exists()), None):
        raise MVRAGError(f"{absent} does not exist. Give a 3D file, or a folder of them.")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".rendering-") as scratch:
        store = Store(Workspace.create(Path(scratch)), config.compute)
        found = _objects(store, config, paths)
        usable = {file: row for file, row in found.items() if row.usable}
        names = _folder_names(list(usable))
        objects = [replace(row, id=name) for name, row in zip(names, usable.values(), strict=True)]
        rendered = render_objects(store, config, objects)
        for item in rendered.items:
            (out / item.id).mkdir(exist_ok=True)
            views = [view_path(store.folder(item), index) for index in range(item.facts["views"])]
            for file in [*views, store.folder(item) / CAMERAS_FILE]:
                shutil.move(file, out / item.id / file.name)
    unread = {file: Item(row.id, "", row.state, Render(), row.reason) for file, row in found.items()}
    return unread | dict(zip(usable, rendered.rows, strict=True))
