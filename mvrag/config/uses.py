"""Which settings go into which asset's results."""

import json
from collections.abc import Iterable
from pathlib import Path

_GENERATION = ("checkpoint", "studies", "study_cases", "views", "imagedream", "dreambooth", "reference_counts")
# Names of settings, or of their groups. An asset's upstream has the rest.
USES = {
    "objects": ("objects", "demo.world", "demo.concepts"),
    "renders": ("render", "seed"),
    "aesthetic_subset": ("aesthetic",),
    "retrieval_views": ("augment", "variations", "seed"),
    "multiview_shards": ("base_model.front_azimuth",),
    "image_classes": ("classes",),
    "class_subset": tuple(
        f"class_filter.{name}"
        for name in ("judge", "llm_model", "embedding_model", "min_coherence", "judged_photos", "min_photos")
    ),
    "class_shards": ("class_filter.photo_size",),
    "corpus": ("corpus", "demo"),
    "bm25_index": ("corpus.lists", "retrieval.method", "retrieval.clip_model", "retrieval.siglip_model"),
    "benchmark": ("benchmark", "seed", "retrieval.references", "generation.elevation"),
    "base_model": ("base_model",),
    "training_run": ("training",),
    "generations": ("generation", "retrieval", "seed", *(f"evaluation.{n}" for n in (*_GENERATION, "fixed_alphas"))),
    "reconstructions": ("reconstruction", "evaluation.reconstructed_cases", "evaluation.studies"),
    "eval_scores": ("evaluation",),
    "retrieval_scores": ("evaluation.studies", "evaluation.distractor_captions"),
    "promoted_model": ("promotion",),
    "generated_assets": ("products", "generation", "retrieval", "reconstruction", "seed"),
}
# These change how the work is done, or only the report's page.
_NO_RESULT = {"compare_with", "retry_minutes", "timeout", "workers", "launch", "compile", "keep_files"}
_NO_RESULT |= {"micro_batch_size", "gradient_checkpointing", "checkpoint_every", "sample_every", "url"}


def used_by(asset: str, names: Iterable[str]) -> list[str]:
    """Those of the dotted names that go into the asset."""
    starts = tuple(f"{one}." for one in USES.get(asset, ()))
    return [name for name in names if f"{name}.".startswith(starts) and name.rpartition(".")[2] not in _NO_RESULT]


def without_places(value: object) -> object:
    """Paths by their last name, since where a folder lies changes no result."""
    if isinstance(value, list):
        return list(map(without_places, value))
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


def shown_value(value: object) -> str:
    """As --set takes it."""
    return value if isinstance(value, str) and value.isprintable() else json.dumps(value, ensure_ascii=False)
