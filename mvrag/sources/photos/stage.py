"""The two collections of photos: the retrieval corpus, and the classes of 2D mode."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from mvrag.config import Config
from mvrag.sources.demo import DemoPhotos, NoPhotos, asks_for_world
from mvrag.sources.photos.captioning import caption_photos, captioning_needs
from mvrag.sources.photos.coco import Coco
from mvrag.sources.photos.commons import Commons
from mvrag.sources.photos.folder import PhotoFolder
from mvrag.sources.photos.imagenet import ImageNetFolder, ImageNetHub, ImageNetOrg
from mvrag.sources.photos.imagenet_layouts import find_imagenet
from mvrag.sources.source import Source, needs_of
from mvrag.store import Cost, Item, Manifest, Needs, Photo, Size, Store, Survey, Work
from mvrag.store.parts import Parts

# Each gives the sources of its kind that the settings ask for.
CORPUS_SOURCES: list[Callable[[Config], Sequence[Source[Photo]]]] = [
    lambda config: [PhotoFolder(config, folder) for folder in config.corpus.folders],
    lambda config: [Coco(config, config.corpus.coco)] if config.corpus.coco and not config.corpus.folders else [],
    lambda config: [Commons(config)] if config.corpus.commons else [],
]


class Captioned(Source[Photo]):
    """Several sources as one, with a model's captions where the settings ask for them."""

    def __init__(self, config: Config, sources: Sequence[Source[Photo]]) -> None:
        self.config, self.sources, self.name = config, sources, ", ".join(source.name for source in sources)

    def needs(self, survey: Survey) -> Needs:
        needs = [need for source in self.sources for need in source.needs(survey)]
        photos = sum(need.rows for need in needs if isinstance(need, Size))
        return *needs, *captioning_needs(self.config.corpus.captioning, photos)

    def load(self, store: Store) -> list[Item[Photo]]:
        folders = [source for source in self.sources if isinstance(source, PhotoFolder)]
        rows = []
        for source in self.sources:
            told_apart = len(folders) > 1 and isinstance(source, PhotoFolder)
            rows += [replace(row, id=f"{source.name}/{row.id}") if told_apart else row for row in source.load(store)]
            self.others.add(source.others.facts)
        return caption_photos(store, self.config.corpus.captioning, rows)


def corpus_source(config: Config) -> Source[Photo]:
    sources = [source for asked_for in CORPUS_SOURCES for source in asked_for(config)]
    if sources:
        return Captioned(config, sources)
    return DemoPhotos(config) if asks_for_world(config) else NoPhotos(config)


class CorpusClasses(Source[Photo]):
    def needs(self, survey: Survey) -> Needs:
        # The corpus has paid for these photos.
        needs = corpus_source(self.config).needs(survey)
        return [need._replace(cost=Cost()) if isinstance(need, Work) else need for need in needs]

    def manifest(self, store: Store, asset: str) -> Manifest[Photo]:
        return corpus_source(self.config).manifest(store, asset)


_DATASETS = {"corpus": CorpusClasses, "imagenet21k": ImageNetOrg, "imagenet21k_hub": ImageNetHub}
CLASS_SOURCES = Parts[Source[Photo]]("classes.dataset", _DATASETS)


def class_source(config: Config) -> Source[Photo]:
    dataset, folder = CLASS_SOURCES.named(config.classes.dataset), config.classes.folder
    if not folder:
        return dataset(config)
    found = find_imagenet(folder)
    return ImageNetFolder(config, *found) if any(found) else Captioned(config, [PhotoFolder(config, folder)])


def load_corpus(store: Store, config: Config) -> Manifest[Photo]:
    return corpus_source(config).manifest(store, "corpus")


def load_classes(store: Store, config: Config) -> Manifest[Photo]:
    return class_source(config).manifest(store, "image_classes")


corpus_needs, class_needs = needs_of(corpus_source), needs_of(class_source)
