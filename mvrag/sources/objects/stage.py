"""3D files with captions. An item's facts are its `caption`, its `file`, and the `root` that it may read from.

Where they are known, it also has a `title`, `licence`, `author` and `url`.
"""

from pathlib import Path

from mvrag.common.errors import MVRAGError
from mvrag.common.seeds import digest
from mvrag.config import Config
from mvrag.rendering.model_files import MODEL_SUFFIXES, side_files
from mvrag.rendering.stage import render_objects
from mvrag.sources.captions import name_caption, written_facts
from mvrag.sources.demo import demo_objects, stand_in
from mvrag.sources.files import list_files, scan, suffix_of
from mvrag.sources.objects.gobjaverse import ready_made_renders
from mvrag.store import Item, Manifest, Store, Workspace
from mvrag.store.cache import file_digest


def load_objects(store: Store, config: Config) -> Manifest:
    if folder := config.objects.folder:
        return Manifest(folder_objects(store.workspace, folder), {"source": folder.name})
    if config.objects.dataset == "demo":
        facts = stand_in(store, "objects")
        return Manifest(demo_objects(store, config.demo), facts)
    from mvrag.sources.objects.objaverse import dataset_objects

    return Manifest(dataset_objects(store, config), {"source": config.objects.dataset})


def render_stage(store: Store, config: Config, objects: Manifest) -> Manifest:
    """Blender's views, or those that came with the data set."""
    if objects.items and "gobjaverse" in objects.items[0].facts:
        return ready_made_renders(store, config, objects.items)
    return render_objects(store, config.render, config.seed, objects.items)


def model_names(folder: Path, all_names: list[str]) -> list[str]:
    names = [name for name in all_names if suffix_of(name) in MODEL_SUFFIXES]
    if not names:
        raise MVRAGError(f"{folder} holds no 3D files. Add some ({', '.join(sorted(MODEL_SUFFIXES))}).")
    return names


def folder_objects(workspace: Workspace, folder: Path) -> list[Item]:
    all_names = list_files(folder, "objects")
    names = model_names(folder, all_names)
    written = written_facts(folder, all_names, names)
    root = workspace.location(folder)

    def inspect(path: Path) -> tuple[str, list[Path]]:
        sides = side_files(path)
        inside = [side for side in sides if side.is_file() and side.resolve().is_relative_to(folder)]
        return digest(path.suffix.lower(), file_digest(path), sorted(map(file_digest, inside))), sides

    return [
        item.with_facts(
            **{"caption": name_caption(folder, item.id, with_folder=False)} | written.get(item.id, {}),
            file=f"{root}/{item.id}",
            root=root,
        )
        for item in scan(workspace, "objects", folder, names, inspect)
    ]
