"""The user's own 3D files."""

from functools import partial
from pathlib import Path

from mvrag.common import words_of
from mvrag.config import Config, RenderSettings
from mvrag.rendering.model_files import MODEL_SUFFIXES, model_key
from mvrag.sources.captions import written_facts
from mvrag.sources.file_names import object_captions
from mvrag.sources.files import list_folder, scan, suffix_of
from mvrag.sources.ledger import OtherFiles, nothing_usable
from mvrag.sources.side_captions import remembered_captions
from mvrag.sources.source import Source
from mvrag.store import Cost, Item, Needs, Object, Size, Store, Survey, Work, Workspace
from mvrag.store.records import Credited


def model_names(folder: Path, all_names: list[str]) -> list[str]:
    names = [name for name in all_names if suffix_of(name) in MODEL_SUFFIXES]
    if not names:
        raise nothing_usable(folder, "3D files", MODEL_SUFFIXES, all_names)
    return names


class ObjectFolder(Source[Object]):
    def __init__(self, config: Config, folder: Path) -> None:
        self.config, self.folder, self.name = config, folder, folder.name

    def needs(self, survey: Survey) -> Needs:
        count = len(model_names(self.folder, survey.once(list_folder, self.folder, "objects").names))
        return Size(count), Work("objects", count, Cost(cpu=0.02), "object")

    def load(self, store: Store) -> list[Item[Object]]:
        return folder_objects(store.workspace, self.folder, self.config.render, others=self.others)


def folder_objects(
    workspace: Workspace, folder: Path, settings: RenderSettings | None = None, *, others: OtherFiles | None = None
) -> list[Item[Object]]:
    """`others` counts the files that get no row."""
    listing, read = list_folder(folder, "objects"), set[str]()
    names = model_names(folder, listing.names)
    with remembered_captions(workspace, "objects", folder) as beside:
        written = written_facts(folder, listing.names, names, read=read, side_captions=beside)
    named, root = object_captions(names), workspace.location(folder)
    inspect = partial(model_key, root=folder, settings=settings or RenderSettings())

    def described(name: str) -> Object:
        caption = named[name] or words_of(folder.name)
        return {"caption": caption, **written.get(name, Credited()), "file": f"{root}/{name}", "root": root}

    rows = [item.with_facts(described(item.id)) for item in scan(workspace, "objects", folder, names, inspect, read)]
    if others:
        others.count_rest(listing, set(names), read)
    return rows + listing.closed_rows()
