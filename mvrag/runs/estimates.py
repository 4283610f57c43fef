"""What each asset's work costs, and which models it loads. docs/datasets.md says where each figure is from."""

import math
import posixpath
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from mvrag.config import Config
from mvrag.curation.shards import OBJECTS_PER_SHARD
from mvrag.curation.variations import VARIATIONS_PER_BATCH
from mvrag.sources.files import list_files
from mvrag.sources.objects.stage import model_names
from mvrag.sources.photos.folder import photo_names
from mvrag.sources.photos.imagenet_layouts import find_imagenet
from mvrag.sources.photos.llm_judge import choose_judge
from mvrag.store.workmap import core_count

LINK_MEGABYTES_PER_SECOND = 50
REQUEST_SECONDS = 0.3
OBJAVERSE_LISTS = 162
COCO = {"val2017": (5000, 820), "train2017": (118_287, 19_400)}
"""Photos and megabytes."""
COCO_ANNOTATION_MEGABYTES = 250


class Work(NamedTuple):
    """One stage's items. The costs are those of one item, in megabytes and seconds."""

    stage: str
    total: int
    unit: Literal["object", "class", "case", "other"]
    download: float = 0
    disk: float = 0
    cpu: float = 0
    """Spread over the workers."""
    serial: float = 0
    """On one GPU, or for a toy-sized model on the CPU."""
    requests: int = 0
    batch: int = 1
    """Items that are stored together."""

    def seconds(self, config: Config) -> float:
        waiting = self.requests * REQUEST_SECONDS / config.compute.connections
        computing = self.cpu / (config.compute.workers or core_count()) + self.serial
        return self.download / LINK_MEGABYTES_PER_SECOND + waiting + computing


@dataclass
class Estimates:
    """From the settings and the names of the user's files. A folder that cannot serve raises an error."""

    config: Config

    def work(self, asset: str) -> list[Work]:
        """Nothing for an asset that only writes a summary."""
        listers: dict[str, Callable[[], list[Work]]] = {
            "objects": self._objects,
            "renders": self._renders,
            "aesthetic_subset": lambda: [Work("aesthetic_scores", self._object_count, "object", disk=0.012, cpu=0.02)],
            "retrieval_views": self._retrieval_views,
            "multiview_shards": self._multiview_shards,
            "corpus": lambda: self._corpus,
            "image_classes": lambda: self._image_classes,
            "class_subset": self._class_subset,
            "class_shards": self._class_shards,
            "bm25_index": self._index,
            "benchmark": self._benchmark,
            "base_model": self._base_model,
            "training_run": self._training_run,
            "generations": self._generations,
            "ablation_runs": self._ablation_runs,
            "retrieval_scores": self._retrieval_scores,
            "reconstructions": self._reconstructions,
            "eval_scores": lambda: [Work("eval_scores", self._cases, "case", serial=2)],
        }
        return [work for work in listers.get(asset, list)() if work.total]

    @cached_property
    def _object_count(self) -> int:
        settings = self.config.objects
        if settings.folder:
            return len(model_names(settings.folder, list_files(settings.folder, "objects")))
        return self.config.demo.concepts if settings.dataset == "demo" else settings.count

    @property
    def _kept_objects(self) -> int:
        return math.ceil(self._object_count * (self.config.aesthetic.keep_share or 1))

    def _objects(self) -> list[Work]:
        settings, count = self.config.objects, self._object_count
        if settings.folder or settings.dataset == "demo":
            return [Work("objects" if settings.folder else "demo_objects", count, "object", cpu=0.02)]
        lists = Work("object_lists", min(OBJAVERSE_LISTS, count + 2), "other", download=6, disk=1.5, serial=1)
        files = Work("object_files", count, "object", download=11, disk=11, requests=2)
        return [lists] if settings.dataset == "gobjaverse" else [lists, files]

    def _renders(self) -> list[Work]:
        render, count = self.config.render, self._object_count
        views, pixels = 4 + sum(render.random_views) / 2, render.size**2
        disk = 0.02 + views * pixels * 0.6e-6
        if uses_blender(self.config, "renders"):
            cpu = 0.15 + 3 * (views / 7) * (pixels / 256**2)
            return [Work("renders", count, "object", disk=disk, cpu=cpu)]
        fetched = 0 if self.config.objects.gobjaverse_folder else views
        return [Work("gobjaverse_views", count, "object", 0.2 * fetched, disk, cpu=0.15, requests=round(2 * fetched))]

    @property
    def _sample_megabytes(self) -> float:
        return 0.02 + 4 * self.config.render.size**2 * 1e-6

    def _retrieval_views(self) -> list[Work]:
        count, each = self._kept_objects, self.config.variations_per_object
        works = [Work("retrieval_views", count, "object", disk=self._sample_megabytes, cpu=0.05)]
        if each:
            batch = math.ceil(VARIATIONS_PER_BATCH / each)
            works.insert(0, Work("image_variations", count, "object", disk=0.03 * each, serial=0.7 * each, batch=batch))
        return works

    def _multiview_shards(self) -> list[Work]:
        count = math.ceil(self._kept_objects / OBJECTS_PER_SHARD)
        each = self._kept_objects / count
        return [Work("multiview_shards", count, "other", disk=each * self._sample_megabytes, cpu=each * 0.002)]

    @cached_property
    def _photo_names(self) -> Callable[[Path], list[str]]:
        listed: dict[Path, list[str]] = {}

        def names(folder: Path) -> list[str]:
            if folder not in listed:
                everything = list_files(folder, "photos")
                listed[folder] = photo_names(folder, everything) or everything
            return listed[folder]

        return names

    def _folders(self, *folders: Path) -> list[Work]:
        count = sum(len(self._photo_names(folder)) for folder in folders)
        captioned = 0 if self.config.corpus.captioning.backend == "none" else count
        return [Work("photos", count, "other", cpu=0.005), Work("captions", captioned, "other", serial=1.5)]

    @cached_property
    def _corpus(self) -> list[Work]:
        settings, demo = self.config.corpus, self.config.demo
        works = self._folders(*settings.folders)
        if settings.coco and not settings.folders:
            photos, size = COCO[settings.coco]
            # The zip file lies beside the photos until they are unpacked.
            works.append(Work("coco", 1, "other", size + COCO_ANNOTATION_MEGABYTES, 2 * size, photos * 0.005))
        photos = len(settings.commons) * settings.commons_photos
        works.append(Work("commons_photos", photos, "other", download=0.2, disk=0.2, requests=4))
        if uses_blender(self.config, "corpus"):
            concepts = min(demo.concepts, demo.photographed)
            works.append(Work("demo_photos", concepts, "other", disk=0.05, cpu=0.1 * demo.photos_per_concept))
        return works

    @cached_property
    def _imagenet(self) -> bool:
        settings = self.config.classes
        return any(find_imagenet(settings.folder)) if settings.folder else settings.dataset != "corpus"

    @cached_property
    def _image_classes(self) -> list[Work]:
        settings = self.config.classes
        if not self._imagenet:
            # The corpus's photos cost nothing more.
            return self._folders(settings.folder) if settings.folder else [Work("corpus", 1, "other")]
        works = [Work("imagenet_photos", settings.max_classes, "class", cpu=0.005 * settings.max_photos)]
        if settings.folder:
            return works
        if settings.dataset == "imagenet21k":
            return [Work("imagenet_tars", settings.max_classes, "class", 61, 61, requests=1), *works]
        return [Work("imagenet_shards", settings.hub_shards, "other", 570, 570, cpu=2, requests=2), *works]

    @cached_property
    def _classes(self) -> tuple[int, float]:
        """How many there are, and the photos of each."""
        config = self.config
        if self._imagenet:
            return config.classes.max_classes, config.classes.max_photos
        folders = [config.classes.folder] if config.classes.folder else config.corpus.folders
        if names := [name for folder in folders for name in self._photo_names(folder)]:
            count = len(set(map(posixpath.dirname, names)))
            return count, len(names) / count
        if config.corpus.commons or config.corpus.coco:
            return len(config.corpus.commons), config.corpus.commons_photos
        return min(config.demo.concepts, config.demo.photographed), config.demo.photos_per_concept

    def _class_subset(self) -> list[Work]:
        stage = "llm_verdicts" if choose_judge(self.config.class_filter) == "llm" else "class_coherence"
        return [Work(stage, self._classes[0], "class", serial=0.2)]

    def _class_shards(self) -> list[Work]:
        count, photos = self._classes
        disk = photos * 0.4e-6 * self.config.class_filter.photo_size**2
        return [Work("class_shards", count, "class", disk=disk, cpu=0.01 * photos)]

    @property
    def _captions(self) -> int:
        settings = self.config.corpus
        coco = COCO[settings.coco][0] if settings.coco and not settings.folders else 0
        return coco + sum(work.total for work in self._corpus if work.stage != "captions")

    def _index(self) -> list[Work]:
        each = 0.00003 if self.config.retrieval.method == "bm25" else 0.005
        return [Work("bm25_index", 1, "other", disk=0.0005 * self._captions, serial=1 + each * self._captions)]

    @property
    def _toy(self) -> bool:
        return self.config.base_model.checkpoint in (None, "starter")

    def _base_model(self) -> list[Work]:
        settings = self.config.base_model
        seconds = 10 if settings.checkpoint else 0.03 * settings.scratch.steps * settings.scratch.batch_size
        return [Work("base_model", 1, "other", serial=seconds)]

    def _training_run(self) -> list[Work]:
        samples = self.config.training.steps * self.config.training.batch_size
        disk, each = (10, 0.03) if self._toy else (1500, 0.013)
        return [Work("training_run", 1, "other", disk=disk, serial=samples * each)]

    @property
    def _cases(self) -> int:
        settings = self.config.benchmark
        if settings.folder:
            return len(set(map(posixpath.dirname, list_files(settings.folder, "benchmark"))))
        return settings.max_cases + settings.known_cases

    def _benchmark(self) -> list[Work]:
        downloads = bool(self.config.benchmark.dataset and not self.config.benchmark.folder)
        files = Work("benchmark_files", int(downloads), "other", download=1000, disk=1000, requests=2000)
        return [files, Work("benchmark", self._cases, "case")]

    def _ablation_runs(self) -> list[Work]:
        settings = self.config.evaluation
        if not settings.runs("training") or settings.checkpoint:
            return []
        [run] = self._training_run()
        # One of the three has views and shards of its own.
        return [run._replace(total=3, disk=run.disk + 2 * self._kept_objects * self._sample_megabytes / 3)]

    def _generations(self) -> list[Work]:
        runs = self.config.evaluation.runs
        count = 3 + 5 * sum(map(runs, ("imagedream", "training", "reference_count", "noise", "variance", "alpha")))
        seconds = count * (0.7 if self._toy else 2) + runs("dreambooth") * (20 if self._toy else 170)
        return [Work("generations", self._cases, "case", disk=0.6 * count, serial=seconds)]

    def _retrieval_scores(self) -> list[Work]:
        runs = self.config.evaluation.runs
        return [
            Work("retrieval_precision", int(runs("retrievers")), "other", serial=1 + 0.01 * self._captions),
            Work("class_names", runs("clip_names") * self._cases, "case", serial=0.3),
        ]

    def _reconstructions(self) -> list[Work]:
        wanted = self.config.evaluation.reconstructed_cases
        count = self._cases if wanted is None else min(self._cases, wanted)
        return [Work("reconstructions", count, "case", disk=10, serial=8)]


def uses_blender(config: Config, asset: str) -> bool:
    if asset == "corpus":
        return not (config.corpus.folders or config.corpus.coco or config.corpus.commons)
    return asset == "renders" and bool(config.objects.folder or config.objects.dataset != "gobjaverse")
