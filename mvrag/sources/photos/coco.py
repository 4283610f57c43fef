"""Downloads a part of COCO into its usual layout: annotations/ beside val2017/."""

import shutil
import zipfile
from functools import partial
from pathlib import Path

from mvrag.config import DownloadSettings
from mvrag.remote.download import Downloader, DownloadTask, required
from mvrag.sources.archives import MAX_MEMBER_BYTES
from mvrag.store import Facts, Job, Store

MAX_MEGABYTES = 25_000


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


def coco_folder(store: Store, settings: DownloadSettings, part: str) -> Path:
    [item] = required(store.map(_Coco(Downloader(settings)), [Job(f"COCO {part}", part, part)]))
    return store.folder(item) / part
