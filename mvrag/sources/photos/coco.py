"""Downloads a part of COCO into its usual layout: annotations/ beside val2017/."""

import shutil
import zipfile
from functools import partial
from pathlib import Path

from mvrag.config import Config
from mvrag.remote.download import Downloader, DownloadTask, required
from mvrag.sources.archives import MAX_MEMBER_BYTES
from mvrag.sources.photos.folder import PhotoFolder, folder_photos
from mvrag.sources.source import Source
from mvrag.store import Cost, Facts, Item, Job, Needs, Photo, Size, Store, Survey, Work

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


class _Coco(DownloadTask):
    stage = "coco"

    def compute(self, source: str, out: Path) -> Facts:
        parts = {
            "annotations/annotations_trainval2017.zip": partial(
                _unpack, out / "annotations", f"captions_{source}.json"
            ),
            f"zips/{source}.zip": partial(_unpack, out / source, ".jpg"),
        }
        for name, unpack in parts.items():
            self.downloader.fetch(f"{self.downloader.settings.coco_url}/{name}", out / "zip", MAX_MEGABYTES, unpack)
        (out / "zip").unlink()
        return {}


class Coco(Source[Photo]):
    def __init__(self, config: Config, part: str) -> None:
        self.config, self.part, self.name = config, part, f"COCO {part}"

    def needs(self, survey: Survey) -> Needs:
        photos, megabytes = PARTS[self.part]
        # The zip file lies beside the photos until they are unpacked.
        cost = Cost(megabytes + ANNOTATION_MEGABYTES, 2 * megabytes, photos * PhotoFolder.cost.cpu)
        return Size(photos), Work(_Coco.stage, 1, cost, known=True)

    def load(self, store: Store) -> list[Item[Photo]]:
        job = Job(self.name, self.part, self.part)
        [item] = required(store.map(_Coco(Downloader(self.config.download)), [job]))
        return folder_photos(store, store.folder(item) / self.part)
