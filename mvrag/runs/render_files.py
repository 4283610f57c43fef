"""Renders named files straight into a folder, for `mvrag render`."""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from itertools import chain, count
from pathlib import Path

from mvrag.common import MVRAGError
from mvrag.config import Config
from mvrag.rendering.stage import render_objects
from mvrag.sources.files import list_files
from mvrag.sources.objects.folder import model_names
from mvrag.store import Item, Object, Render, Store, Workspace
from mvrag.views import CAMERAS_FILE, view_path


def _files(paths: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """Each file, and the folder that it may read from."""
    for path in (path.expanduser().absolute() for path in paths):
        if path.is_file():
            yield path, path.parent
        elif path.is_dir():
            yield from ((path / name, path) for name in model_names(path, list_files(path, "objects")))
        else:
            raise MVRAGError(f"{path} does not exist. Give a 3D file, or a folder of them.")


def _folder_names(files: Sequence[Path]) -> list[str]:
    """The stem, numbered from the second file that has it."""
    names: dict[str, str] = {}
    for file in files:
        # The stem of "...glb" would name the parent folder.
        stem = file.stem if file.stem.strip(".") else file.name
        candidates = chain([stem], (f"{stem}-{number}" for number in count(2)))
        name = next(name for name in candidates if name.casefold() not in names)
        names[name.casefold()] = name
    return list(names.values())


def render_files(paths: Sequence[Path], out: Path, config: Config) -> dict[Path, Item[Render]]:
    """A row for each file, whose id is the name of its folder under `out`."""
    roots = dict(_files(paths))
    objects: list[Item[Object]] = [
        Item(name, name, "computed", {"file": str(file), "root": str(root), "caption": name})
        for name, (file, root) in zip(_folder_names(list(roots)), roots.items(), strict=True)
    ]
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".rendering-") as scratch:
        store = Store(Workspace.create(Path(scratch)), config.compute)
        rendered = render_objects(store, config, objects)
        for item in rendered.items:
            (out / item.id).mkdir(exist_ok=True)
            views = [view_path(store.folder(item), index) for index in range(item.facts["views"])]
            for file in [*views, store.folder(item) / CAMERAS_FILE]:
                shutil.move(file, out / item.id / file.name)
    return dict(zip(roots, rendered.rows, strict=True))
