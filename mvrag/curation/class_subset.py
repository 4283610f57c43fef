"""Keeps the classes whose photos show one kind of object, since 2D mode predicts each from the others."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from mvrag.common import digest, shown_name
from mvrag.config import ClassFilterSettings, Config
from mvrag.models.encoders import DINOv2
from mvrag.models.files import TRANSFORMERS_FILES
from mvrag.remote.llm import llm_credential
from mvrag.sources.photos.files import by_concept, open_photo, too_small
from mvrag.sources.photos.llm_judge import VERDICTS, choose_judge, judge_check, judge_names
from mvrag.store import Choice, Cost, Facts, Item, Job, Manifest, Model, Needs, Photo, Store, Survey, Task, Work

STAGE = "class_coherence"
# Twice what half precision can move a cosine.
ROUGH_MARGIN = 0.01


def _coherence(encoder: DINOv2, root: Path, source: list[Photo], out: Path) -> Facts:
    vectors = encoder.images([open_photo(root, photo, 256) for photo in source])
    count = len(vectors)
    coherence = float(((vectors @ vectors.T).sum() - count) / (count * (count - 1)))
    return {"coherence": coherence, "rough": encoder.rough}


def subset_needs(config: Config, survey: Survey) -> Needs:
    settings, judge = config.class_filter, choose_judge(config.class_filter)
    yield Choice("class_filter.judge", judge)
    if judge == "llm":
        yield llm_credential("the LLM filter", "class_filter.judge=embedding")
        yield judge_check(settings)
    if judge == "embedding":
        yield Model("class_filter.embedding_model", settings.embedding_model, files=TRANSFORMERS_FILES)
    stage = VERDICTS if judge == "llm" else STAGE
    yield Work(stage, survey.size("image_classes").groups, Cost(serial=0.2 if judge != "none" else 0), "class")


def filter_classes(store: Store, config: Config, image_classes: Manifest[Photo]) -> Manifest:
    settings = config.class_filter
    classes = by_concept(image_classes.items)
    large = {name: photos for name, photos in classes.items() if len(photos) >= settings.min_photos}
    small = [too_small(name, len(photos), settings.min_photos) for name, photos in classes.items() if name not in large]
    judge = choose_judge(settings)
    if judge == "llm":
        rows = judge_names(store, settings, {name: photos[0].facts for name, photos in large.items()})
        model: str | None = settings.llm_model
    elif judge == "embedding":
        rows, model = _judge_coherence(store, settings, large), shown_name(settings.embedding_model)
    else:
        rows, model = [Item(name, digest(name), "reused", {}) for name in large], None
    return Manifest(rows + small, {"judge": judge, "judge_model": model})


def _judge_coherence(store: Store, settings: ClassFilterSettings, classes: dict[str, list[Item[Photo]]]) -> list[Item]:
    def measure(names: Iterable[str], rough: bool) -> dict[str, Item]:
        samples = {name: classes[name][: settings.judged_photos] for name in names}
        jobs = (Job(name, [p.key for p in photos], [p.facts for p in photos]) for name, photos in samples.items())
        encoder = DINOv2(settings.embedding_model, rough)
        key = encoder.revision() if rough else [encoder.revision(), "float32"]
        task = Task(STAGE, partial(_coherence, encoder, store.workspace.root), key)
        return {item.id: item for item in store.map(task, jobs)}

    rows, least = measure(classes, rough=True), settings.min_coherence
    # Close calls are made in float32, so that no verdict depends on the machine's precision.
    rough = {name: row.facts["coherence"] for name, row in rows.items() if row.facts.get("rough")}
    rows |= measure([name for name in rough if abs(rough[name] - least) < ROUGH_MARGIN], rough=False)
    for name, row in rows.items():
        if row.usable and row.facts["coherence"] < least:
            rows[name] = row.rejected(f"Coherence {row.facts['coherence']:.2f} is below {least}.")
    return list(rows.values())
