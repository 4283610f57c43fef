"""The two tables about retrieval itself: CLIP's grasp of rare names (Table 6), and precision@5 (Table 7)."""

import gzip
import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from mvrag.common import MVRAGError, concept_key
from mvrag.config import Config
from mvrag.evaluation.methods.dreambooth import class_of
from mvrag.evaluation.pictures import embed, keys_of, photos_of, views_of
from mvrag.evaluation.scoring.metrics import TEXT_SCALE
from mvrag.models.availability import Availability
from mvrag.models.encoders import CLIP
from mvrag.retrieval.bm25 import MAX_PROMPT_LENGTH
from mvrag.retrieval.dense import Dense
from mvrag.retrieval.retriever import Retriever
from mvrag.retrieval.stage import RETRIEVERS, retriever_for
from mvrag.sources.photos.files import as_photo
from mvrag.store import Case, Cost, Facts, Item, Job, Manifest, Needs, Photo, Store, Summary, Survey, Task, Work

PRECISION, CLASS_NAMES = "retrieval_precision", "class_names"
TOP = 5


def read_distractors(path: Path) -> list[Photo]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as lines:
            records = [json.loads(line) for line in lines if line.strip()]
        return [{"caption": str(record.get("caption") or record["text"])} for record in records]
    except (OSError, EOFError, ValueError, LookupError, AttributeError) as error:
        raise MVRAGError(
            f'Cannot read {path} ({error!r}). Give a line like {{"text": "…"}} for each caption.'
        ) from error


def precision_at_5(
    store: Store,
    retriever: Retriever,
    photos: Sequence[Photo],
    distractors: Sequence[Photo],
    prompts: Mapping[str, str],
) -> list[Item]:
    """A row for each prompt, given by its concept's key. Distractors have no photos, so only captions compete there."""

    def precision(source: tuple[str, str], out: Path) -> Facts:
        hits = retriever.search(source[1][:MAX_PROMPT_LENGTH], TOP)
        return {"precision": sum(concept_key(hit.photo.get("concept", "")) == source[0] for hit in hits) / TOP}

    with closing(retriever):
        index = retriever.index(store, [*photos, *([] if retriever.reads_pixels else distractors)])
        return store.map(Task(PRECISION, precision, index.key), (Job(one[0], one, one) for one in prompts.items()))


def _retrievers(
    store: Store, config: Config, corpus: Manifest[Photo], benchmark: Manifest[Case]
) -> tuple[list[Item], Facts]:
    cases = [case for case in benchmark.items if case.facts["split"] == "unseen" and case.facts["photos"]]
    if not cases:
        return [], {"not_run": dict.fromkeys(RETRIEVERS.table, "No unseen case has photos.")}
    photos = {item.key: as_photo(item) for item in corpus.items}
    for case in cases:
        photos |= {one["key"]: one | {"concept": case.id} for one in case.facts["photos"] + (case.facts["pool"] or [])}
    path = config.evaluation.distractor_captions
    distractors, prompts = read_distractors(path) if path else [], {case.id: case.facts["caption"] for case in cases}
    availability, rows = Availability(store, config), []

    def measure(retriever: Retriever) -> list[Item]:
        if isinstance(retriever, Dense):
            availability.confirmed(retriever.encoder)
        return precision_at_5(store, retriever, list(photos.values()), distractors, prompts)

    summary: Facts = {"not_run": availability.reasons, "photos": len(photos), "distractors": len(distractors)}
    for method in dict.fromkeys([*RETRIEVERS.table, config.retrieval.method]):
        retriever = retriever_for(config.retrieval.changed(method=method), store.workspace)
        if method not in RETRIEVERS.table:
            summary["own"] = {method: retriever.about}
        sources = [model.source for model in retriever.models()]
        for row in availability.attempt(method, sources, partial(measure, retriever)) or []:
            rows.append(replace(row, id=f"{method}: {row.id}").with_facts({"retriever": method, "case": row.id}))
    return rows, summary


def _clip_names(store: Store, config: Config, benchmark: Manifest[Case]) -> tuple[list[Item], str | None]:
    """The rows, or the reason why there are none."""
    availability, source = Availability(store, config), config.evaluation.clip_model
    if not source:
        return [], "evaluation.clip_model is not set."
    if not (clip := availability.attempt("clip", [source], lambda: availability.confirmed(CLIP(source)))):
        return [], availability.reasons["clip"]
    cases = {case.id: case.facts for case in benchmark.items}
    # Stored, because the list of classes comes with timm, which imports torch.
    task = Task(CLASS_NAMES, lambda prompt, _: {"class": class_of(prompt)})
    classes = store.map(task, (Job(name, case["caption"], case["caption"]) for name, case in cases.items()))
    classes = [row for row in classes if row.facts["class"] != cases[row.id]["caption"]]
    pictures, texts = {}, {}
    for row in classes:
        case = cases[row.id]
        pictures[row.id] = photos_of(store, case["photos"]) or views_of(store, str(case["true_views"]))
        texts[row.id] = [case["caption"], row.facts["class"]]
    shown = (picture for group in pictures.values() for picture in group)
    vectors = embed(store, clip, shown, (text for pair in texts.values() for text in pair))
    rows = []
    for row in classes:
        scores = TEXT_SCALE * (vectors.of(texts[row.id]) @ vectors.of(keys_of(pictures[row.id])).T).clip(min=0)
        found = {"case": row.id, "mean": scores.mean(axis=1).tolist(), "max": scores.max(axis=1).tolist()}
        rows.append(Item(f"clip_names: {row.id}", row.key, row.state, row.facts | found))
    return rows, None if rows else "No prompt ends in the name of an ImageNet class."


def retrieval_score_needs(config: Config, survey: Survey) -> Needs:
    if config.evaluation.runs("retrievers"):
        yield Work(PRECISION, 1, Cost(serial=1 + 0.01 * survey.size("corpus").rows))
    if config.evaluation.runs("clip_names"):
        yield Work(CLASS_NAMES, survey.size("benchmark").rows, Cost(serial=0.3), "case")


def score_retrieval(store: Store, config: Config, corpus: Manifest[Photo], benchmark: Manifest[Case]) -> Manifest:
    """Rows of Table 7 have a `retriever`. Those of Table 6 have a `class`, and scores of the name and the class."""
    rows: list[Item] = []
    facts: Summary = {}
    if config.evaluation.runs("retrievers"):
        rows, facts["retrievers"] = _retrievers(store, config, corpus, benchmark)
    if config.evaluation.runs("clip_names"):
        named, reason = _clip_names(store, config, benchmark)
        rows, facts["clip_names"] = rows + named, {"not_run": reason}
    return Manifest(rows, facts)
