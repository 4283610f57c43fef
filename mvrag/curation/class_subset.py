"""Keeps the classes whose photos show one kind of object, since 2D mode predicts each from the others."""

from dataclasses import dataclass
from pathlib import Path

from mvrag.common.seeds import digest
from mvrag.config import Config
from mvrag.models.embedding import EmbeddingTask
from mvrag.sources.photos.classes import by_concept, too_small
from mvrag.sources.photos.folder import open_photo
from mvrag.sources.photos.llm_judge import choose_judge, judge_names
from mvrag.store import Facts, Item, Job, Manifest, Store


@dataclass
class _Coherence(EmbeddingTask):
    root: Path
    stage = "class_coherence"

    def compute(self, source: list[Facts], out: Path) -> Facts:
        vectors = self.embed([open_photo(self.root, photo, 256) for photo in source], rough=True)
        count = len(vectors)
        return {"coherence": float(((vectors @ vectors.T).sum() - count) / (count * (count - 1)))}


def filter_classes(store: Store, config: Config, image_classes: Manifest) -> Manifest:
    settings = config.class_filter
    classes = by_concept(image_classes.items)
    large = {name: photos for name, photos in classes.items() if len(photos) >= settings.min_photos}
    small = [too_small(name, len(photos), settings.min_photos) for name, photos in classes.items() if name not in large]
    judge = choose_judge(settings)
    if judge == "llm":
        rows = judge_names(store, settings, {name: photos[0].facts for name, photos in large.items()})
        model: str | None = settings.llm_model
    elif judge == "embedding":
        rows, model = _measure_coherence(store, config, large), settings.embedding_model
    else:
        rows, model = [Item(name, digest(name), "reused") for name in large], None
    return Manifest(rows + small, {"judge": judge, "judge_model": model})


def _measure_coherence(store: Store, config: Config, classes: dict[str, list[Item]]) -> list[Item]:
    settings = config.class_filter
    samples = {name: photos[: settings.judged_photos] for name, photos in classes.items()}
    jobs = (Job(name, [p.key for p in photos], [p.facts for p in photos]) for name, photos in samples.items())
    return [
        item.rejected(f"Coherence {item.facts['coherence']:.2f} is below {settings.min_coherence}.")
        if item.usable and item.facts["coherence"] < settings.min_coherence
        else item
        for item in store.map(_Coherence(settings.embedding_model, store.workspace.root), jobs)
    ]
