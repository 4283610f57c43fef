"""Downloads a part of COCO into its usual layout: annotations/ beside val2017/."""

import shutil
import zipfile
from functools import partial
from pathlib import Path

from mvrag.config import Config
from mvrag.remote.download import Downloader, required
from mvrag.remote.network import NetworkTask
from mvrag.sources.files import MAX_MEMBER_BYTES
from mvrag.sources.photos.folder import PhotoFolder, folder_photos
from mvrag.sources.source import Source
from mvrag.store import Cost, Facts, Item, Job, Needs, Photo, Size, Store, Survey, Work

STAGE = "coco"
MAX_MEGABYTES, ANNOTATION_MEGABYTES = 25_000, 250
PARTS = {"val2017": (5000, 820), "train2017": (118_287, 19_400)}
"""Photos and megabytes."""


def _unpack(folder: Path, ending: str, archive: Path) -> None:
    """By last name alone, so that no member lands outside `folder`."""
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(archive) as zipped:
        members = [member for member in zipped.infolist() if member.filename.endswith(ending)]
        if not members or max(member.file_size for member in members) > MAX_MEMBER_BYTES:
            raise ValueError("not COCO")
        for member in members:
            with zipped.open(member) as source, (folder / Path(member.filename).name).open("wb") as target:
                shutil.copyfileobj(source, target)


class Coco(Source[Photo]):
    def __init__(self, config: Config, part: str) -> None:
        self.config, self.part, self.name = config, part, f"COCO {part}"

    def needs(self, survey: Survey) -> Needs:
        photos, megabytes = PARTS[self.part]
        # The zip file lies beside the photos until they are unpacked.
        cost = Cost(megabytes + ANNOTATION_MEGABYTES, 2 * megabytes, photos * PhotoFolder.cost.cpu)
        return Size(photos), Work(STAGE, 1, cost, known=True)

    def load(self, store: Store) -> list[Item[Photo]]:
        [item] = required(
            store.map(NetworkTask(STAGE, self._download, resumes=True), [Job(self.name, self.part, self.part)])
        )
        return folder_photos(store, store.folder(item) / self.part, self.others)

    def _download(self, part: str, out: Path) -> Facts:
        zips = {
            "annotations/annotations_trainval2017.zip": partial(_unpack, out / "annotations", f"captions_{part}.json"),
            f"zips/{part}.zip": partial(_unpack, out / part, ".jpg"),
        }
        settings = self.config.download
        for name, unpack in zips.items():
            archive = out / Path(name).name
            Downloader(settings).fetch(f"{settings.coco_url}/{name}", archive, MAX_MEGABYTES, unpack)
            archive.unlink()
        return {}
