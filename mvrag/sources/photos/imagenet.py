"""ImageNet-21K as the classes of 2D mode. Of its 13 million photos, only those that training will use are opened."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from mvrag.common import Failed, MVRAGError, Rejected, bytes_digest, digest
from mvrag.common.images import load_image
from mvrag.common.seeds import rank, seeded_sample
from mvrag.config import Config
from mvrag.remote.download import Downloader, Missing, Unavailable, hub_token, required
from mvrag.remote.network import NetworkTask
from mvrag.sources.files import read_span, stamp, tar_members
from mvrag.sources.photos import imagenet_layouts
from mvrag.sources.photos.files import too_small
from mvrag.sources.photos.imagenet_layouts import ClassPhoto, ClassPhotos, Layout, in_class_tars, shuffled_shards
from mvrag.sources.photos.imagenet_names import class_facts, synsets
from mvrag.sources.photos.llm_judge import choose_judge, judge_names
from mvrag.sources.source import Source
from mvrag.store import Cost, Credential, Facts, Item, Job, Needs, Photo, Size, Store, Survey, Task, Work, rejection
from mvrag.store.workspace import atomic_text

PHOTOS, TARS, SHARDS = "imagenet_photos", "imagenet_tars", "imagenet_shards"
HUB_DATASET = "timm/imagenet-w21-wds"
TAR, MAX_TAR_MEGABYTES = "photos.tar", 4000
MIN_SIDE = 32
LICENCE = "ImageNet's terms of access: non-commercial research and education"
MAX_ABSENT, ABSENT = 100, "The 2021 release of ImageNet does not have it."


class _ImageNet(Source[Photo]):
    name = "ImageNet"

    def layout(self, store: Store) -> Layout:
        raise NotImplementedError

    def needs(self, survey: Survey) -> Needs:
        classes, each = self.config.classes.max_classes, self.config.classes.max_photos
        return Size(classes * each, classes), Work(PHOTOS, classes, Cost(cpu=0.005 * each), "class")

    def load(self, store: Store) -> list[Item[Photo]]:
        """The photos of the chosen classes, and a row for each class that was tried and left out."""
        layout = self.layout(store)
        chosen, rows = _choose_classes(store, self.config, layout)
        jobs = (
            Job(wnid, [[place.name, place.span, stamp(Path("/"), place.file)] for place in places], places)
            for wnid, places in chosen.items()
        )
        for read in store.map(Task(PHOTOS, _read_class, per_process=16), jobs):
            synset = synsets()[read.id]
            if not read.usable:
                rows.append(replace(read, id=synset.key))
                continue
            common: Photo = {"caption": synset.name, "written": True, "licence": LICENCE, **class_facts(synset)}
            for place, (key, problem) in zip(chosen[read.id], read.facts["photos"], strict=True):
                photo = common | {"file": store.workspace.location(Path(place.file))}
                if place.span:
                    photo |= {"span": place.span, "member": place.name}
                rows.append(Item(place.name, key, "rejected" if problem else read.state, photo, problem))
        return [*rows, *layout.problems]


@dataclass
class ImageNetFolder(_ImageNet):
    classes: dict[str, list[Path]]
    shards: list[Path]

    def layout(self, store: Store) -> Layout:
        if not self.classes:
            return shuffled_shards(store, self.shards)
        return Layout(list(self.classes), partial(imagenet_layouts.in_class_folders, store, self.classes))


class ImageNetOrg(_ImageNet):
    """The names cover the older release, of which the 2021 one dropped an eighth."""

    def needs(self, survey: Survey) -> Needs:
        yield Work(TARS, self.config.classes.max_classes, Cost(61, 61, requests=1), "class", known=True)
        yield from super().needs(survey)

    def load(self, store: Store) -> list[Item[Photo]]:
        """Absences are kept only from a run that succeeded, since a wrong address or a ban looks like them."""
        path = store.workspace.root / "scans" / f"imagenet_absent-{digest(self.config.download.imagenet_url)}.json"
        earlier = set(json.loads(path.read_bytes()) if path.exists() else ())
        self._absent = set(earlier)
        rows = super().load(store)
        if self._absent != earlier:
            with atomic_text(path) as file:
                json.dump(sorted(self._absent), file)
        return rows

    def layout(self, store: Store) -> Layout:
        downloader = Downloader(self.config.download)

        def download(wnid: str, out: Path) -> Facts:
            try:
                return _download(downloader, f"{downloader.settings.imagenet_url}/{wnid}.tar", out)
            except Missing as error:
                (out / TAR).unlink(missing_ok=True)
                self._absent.add(wnid)
                raise Unavailable(f"{ABSENT} {error}") from None

        def photos(wnids: Sequence[str]) -> ClassPhotos:
            found: ClassPhotos = {wnid: rejection(wnid, ABSENT) for wnid in wnids if wnid in self._absent}
            jobs = [Job(wnid, wnid, wnid) for wnid in wnids if wnid not in found]
            tars = store.map(NetworkTask(TARS, download, resumes=True), jobs)
            stored = {tar.id: store.folder(tar) / TAR for tar in tars if tar.usable}
            return found | {tar.id: replace(tar, facts={}) for tar in tars} | in_class_tars(store, stored)

        return Layout(list(synsets()), photos)


class ImageNetHub(_ImageNet):
    def needs(self, survey: Survey) -> Needs:
        yield (work := Work(SHARDS, self.config.classes.hub_shards, Cost(570, 570, 2, requests=2), known=True))
        if survey.remaining(work) and not self.config.download.hub_url:
            remedy = f"Run `hf auth login`, and accept the terms of {HUB_DATASET} on its page."
            yield Credential("a Hugging Face token", "ImageNet's shards", remedy, bool(hub_token()))
        yield from super().needs(survey)

    def layout(self, store: Store) -> Layout:
        downloader = Downloader(self.config.download)
        names = [f"imagenet_w21-train-{index:04}.tar" for index in range(self.config.classes.hub_shards)]
        jobs = (Job(name, name, downloader.hub_file(HUB_DATASET, name)) for name in names)
        shards = required(store.map(NetworkTask(SHARDS, partial(_download, downloader), resumes=True), jobs))
        return shuffled_shards(store, [store.folder(item) / TAR for item in shards])


def _download(downloader: Downloader, url: str, out: Path) -> Facts:
    members = downloader.fetch(url, out / TAR, MAX_TAR_MEGABYTES, lambda tar: sum(1 for _ in tar_members(tar)))
    return {"members": members}


def _choose_classes(store: Store, config: Config, layout: Layout) -> tuple[dict[str, list[ClassPhoto]], list[Item]]:
    settings, min_photos = config.classes, config.class_filter.min_photos
    by_name = choose_judge(config.class_filter) == "llm"
    present = layout.wnids
    waiting = sorted(synsets().keys() & present, key=lambda wnid: rank(config.seed, wnid))
    rows = [rejection(wnid, "No class of ImageNet has this id.") for wnid in present if wnid not in synsets()]
    chosen: dict[str, list[ClassPhoto]] = {}
    tried: list[Item] = []
    absent: list[Item] = []
    # A failed class keeps its place, so that a retry adds to the choice and never changes it.
    while waiting and (room := settings.max_classes - len(chosen) - sum(row.state == "failed" for row in tried)):
        batch, waiting = waiting[:room], waiting[room:]
        if by_name:
            verdicts = judge_names(store, config.class_filter, {w: class_facts(synsets()[w]) for w in batch})
            tried += [verdict for verdict in verdicts if not verdict.usable]
            batch = [verdict.id for verdict in verdicts if verdict.usable]
        for wnid, places in layout.photos(batch).items():
            if isinstance(places, Item):
                tried.append(replace(places, id=wnid))
                absent += [places] if places.state == "rejected" else []
            elif len(places) < min_photos:
                tried.append(too_small(wnid, len(places), min_photos))
            else:
                chosen[wnid] = seeded_sample(places, max(settings.max_photos, min_photos), config.seed)
        if len(absent) >= MAX_ABSENT and len(absent) > len(chosen):
            remedy = "Check classes.folder or download.imagenet_url, or set classes.dataset=imagenet21k_hub."
            counts = f"{len(absent)} ImageNet classes cannot be had, and {len(chosen)} can"
            raise MVRAGError(f"{counts}. The last: {absent[-1].reason.removeprefix(f'{ABSENT} ')} {remedy}")
    # The asset counts photos, among which even hundreds of failed classes would be a small share.
    failed = [row for row in tried if row.state == "failed"]
    if len(failed) > config.compute.max_failed_share * (total := len(chosen) + len(failed)):
        remedy = "Run again to retry only those, or set classes.dataset=imagenet21k_hub."
        example = f"such as {failed[0].id}: {failed[0].reason}"
        raise MVRAGError(f"{len(failed)} of {total} ImageNet classes failed, {example} {remedy}")
    return chosen, rows + [replace(row, id=synsets()[row.id].key) for row in tried]


def _photo(place: ClassPhoto) -> tuple[str, str]:
    try:
        content = read_span(Path(place.file), place.span)
        if min(load_image(content, at_least=MIN_SIDE).size) < MIN_SIDE:
            raise Rejected(f"It is under {MIN_SIDE} pixels a side.")
    except Rejected as error:
        return "", str(error)
    except OSError as error:
        raise Failed(f"{place.name} cannot be read ({error.strerror}).") from error
    return bytes_digest(content), ""


def _read_class(photos: list[ClassPhoto], out: Path) -> Facts:
    return {"photos": list(map(_photo, photos))}
