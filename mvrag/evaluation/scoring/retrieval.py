"""The two tables about retrieval itself: CLIP's grasp of rare names (Table 6), and precision@5 (Table 7)."""

import gzip
import json
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from mvrag.common.errors import MVRAGError
from mvrag.common.text import concept_key
from mvrag.config import Config, RetrievalSettings
from mvrag.evaluation.methods.dreambooth import class_of
from mvrag.evaluation.pictures import embed, keys_of, photos_of, views_of
from mvrag.evaluation.scoring.metrics import TEXT_SCALE
from mvrag.evaluation.scoring.networks import confirmed
from mvrag.models.availability import Availability
from mvrag.models.encoders import CLIP
from mvrag.retrieval.bm25 import MAX_PROMPT_LENGTH
from mvrag.retrieval.dense import dense_encoder
from mvrag.retrieval.index import Retriever, index_photos
from mvrag.store import Facts, Item, Job, Manifest, Store, Task

TOP = 5
RETRIEVERS = {
    "clip_image": "CLIP, from the prompt to the photos",
    "clip_text": "CLIP, from the prompt to the captions",
    "siglip": "SigLIP, from the prompt to the photos",
    "bm25": "BM25, from the prompt to the captions",
}


def read_distractors(path: Path) -> list[Facts]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as lines:
            records = [json.loads(line) for line in lines if line.strip()]
        return [{"caption": str(record.get("caption") or record["text"])} for record in records]
    except (OSError, EOFError, ValueError, LookupError, AttributeError) as error:
        raise MVRAGError(
            f'Cannot read {path} ({error!r}). Give a line like {{"text": "…"}} for each caption.'
        ) from error


@dataclass
class _Precision(Task):
    retriever: Retriever
    stage = "retrieval_precision"
    runs_on = "one_process"

    def settings_key(self) -> str:
        return self.retriever.index_key

    def compute(self, source: tuple[str, str], out: Path) -> Facts:
        concept, prompt = source
        hits = self.retriever.ranked(prompt[:MAX_PROMPT_LENGTH], TOP)
        return {"precision": sum(concept_key(hit.get("concept", "")) == concept for hit in hits) / TOP}


def precision_at_5(
    store: Store,
    settings: RetrievalSettings,
    photos: Sequence[Facts],
    distractors: Sequence[Facts],
    prompts: Mapping[str, str],
) -> list[Item]:
    """A row for each prompt, given by its concept's key. Distractors have no photos, so only captions compete there."""
    index = index_photos(store, [*photos, *([] if settings.embeds_photos else distractors)], settings)
    with closing(Retriever(store.workspace.root, index.key, settings)) as retriever:
        return store.map(
            _Precision(retriever), (Job(name, [name, text], (name, text)) for name, text in prompts.items())
        )


def _retrievers(store: Store, config: Config, corpus: Manifest, benchmark: Manifest) -> tuple[list[Item], Facts]:
    cases = [case for case in benchmark.items if case.facts["split"] == "unseen" and case.facts["photos"]]
    if not cases:
        return [], {"not_run": dict.fromkeys(RETRIEVERS, "No unseen case has photos.")}
    photos = {item.key: {"id": item.id, "key": item.key, **item.facts} for item in corpus.items}
    for case in cases:
        photos |= {one["key"]: one | {"concept": case.id} for one in case.facts["photos"] + (case.facts["pool"] or [])}
    path = config.evaluation.distractor_captions
    distractors, prompts = read_distractors(path) if path else [], {case.id: case.facts["caption"] for case in cases}
    availability, rows = Availability(store, config), []

    def measure(settings: RetrievalSettings) -> list[Item]:
        if settings.method != "bm25":
            confirmed(availability, dense_encoder(settings))
        return precision_at_5(store, settings, list(photos.values()), distractors, prompts)

    for method in RETRIEVERS:
        settings = config.retrieval.model_copy(update={"method": method})
        sources = [] if method == "bm25" else [dense_encoder(settings).source]
        for row in availability.attempt(method, sources, partial(measure, settings)) or []:
            rows.append(
                Item(f"{method}: {row.id}", row.key, row.state, row.facts | {"retriever": method, "case": row.id})
            )
    return rows, {"not_run": availability.reasons, "photos": len(photos), "distractors": len(distractors)}


class _ClassName(Task):
    """Stored, because the list of classes comes with timm, which imports torch."""

    stage = "class_names"
    runs_on = "one_process"

    def compute(self, source: str, out: Path) -> Facts:
        return {"class": class_of(source)}


def _clip_names(store: Store, config: Config, benchmark: Manifest) -> tuple[list[Item], str | None]:
    """The rows, or the reason why there are none."""
    availability, source = Availability(store, config), config.evaluation.clip_model
    if not source:
        return [], "evaluation.clip_model is not set."
    if not (clip := availability.attempt("clip", [source], lambda: confirmed(availability, CLIP(source)))):
        return [], availability.reasons["clip"]
    cases = {case.id: case.facts for case in benchmark.items}
    classes = store.map(_ClassName(), (Job(name, case["caption"], case["caption"]) for name, case in cases.items()))
    classes = [row for row in classes if row.facts["class"] != cases[row.id]["caption"]]
    pictures = {
        row.id: photos_of(cases[row.id]["photos"]) or views_of(store, cases[row.id]["true_views"]) for row in classes
    }
    texts = {row.id: [cases[row.id]["caption"], row.facts["class"]] for row in classes}
    vectors = embed(
        store, clip, (one for group in pictures.values() for one in group), (t for two in texts.values() for t in two)
    )
    rows = []
    for row in classes:
        scores = TEXT_SCALE * (vectors.of(texts[row.id]) @ vectors.of(keys_of(pictures[row.id])).T).clip(min=0)
        found = {"case": row.id, "mean": scores.mean(axis=1).tolist(), "max": scores.max(axis=1).tolist()}
        rows.append(Item(f"clip_names: {row.id}", row.key, row.state, row.facts | found))
    return rows, None if rows else "No prompt ends in the name of an ImageNet class."


def score_retrieval(store: Store, config: Config, corpus: Manifest, benchmark: Manifest) -> Manifest:
    """Rows of Table 7 have a `retriever`. Those of Table 6 have a `class`, and scores of the name and the class."""
    rows: list[Item] = []
    facts: Facts = {}
    if config.evaluation.runs("retrievers"):
        rows, facts["retrievers"] = _retrievers(store, config, corpus, benchmark)
    if config.evaluation.runs("clip_names"):
        named, reason = _clip_names(store, config, benchmark)
        rows, facts["clip_names"] = rows + named, {"not_run": reason}
    return Manifest(rows, facts)
