"""The two collections of photos: the retrieval corpus, and the classes of 2D mode."""

from dataclasses import replace

from mvrag.config import Config
from mvrag.sources.demo import demo_photos, stand_in
from mvrag.sources.photos.captioning import caption_photos
from mvrag.sources.photos.coco import coco_folder
from mvrag.sources.photos.commons import commons_photos
from mvrag.sources.photos.folder import folder_photos
from mvrag.sources.photos.imagenet import imagenet_layout, imagenet_photos
from mvrag.store import Manifest, Store


def load_corpus(store: Store, config: Config) -> Manifest:
    settings = config.corpus
    folders = list(settings.folders)
    sources = [folder.name for folder in folders]
    if settings.coco and not folders:
        folders, sources = [coco_folder(store, config.download, settings.coco)], [f"COCO {settings.coco}"]
    rows = [
        replace(item, id=f"{folder.name}/{item.id}") if len(folders) > 1 else item
        for folder in folders
        for item in folder_photos(store.workspace, folder, store)
    ]
    if settings.commons:
        rows += commons_photos(store, config.download, settings.commons, settings.commons_photos)
        sources.append("Wikimedia Commons")
    if not sources:
        facts = stand_in(store, "corpus")
        return Manifest(demo_photos(store, config.demo), facts)
    return Manifest(caption_photos(store, settings.captioning, rows), {"source": ", ".join(sources)})


def load_classes(store: Store, config: Config) -> Manifest:
    if layout := imagenet_layout(store, config):
        return Manifest(imagenet_photos(store, config, layout), {"source": "ImageNet"})
    if folder := config.classes.folder:
        rows = folder_photos(store.workspace, folder, store)
        return Manifest(caption_photos(store, config.corpus.captioning, rows), {"source": folder.name})
    return load_corpus(store, config)
