"""Retrieval outside a pipeline run: from a work folder's index, or from a folder that is indexed on first use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from mvrag.config import ComputeSettings, RetrievalSettings
from mvrag.retrieval.index import Retriever, index_photos
from mvrag.sources.photos.folder import folder_photos, list_photos
from mvrag.store import Facts, Store, Workspace


@dataclass(frozen=True)
class Library:
    retriever: Retriever
    one_object: list[Facts]
    """The photos of a plain folder, without captions or subfolders, which is taken to show one object."""

    @classmethod
    def of_workdir(cls, workspace: Workspace, **gate: float) -> "Library":
        index = workspace.read_manifest("bm25_index")
        settings = RetrievalSettings.model_validate(index.facts["gate"] | gate)
        return cls(Retriever(workspace.root, index.items[0].key, settings), [])

    @classmethod
    def of_folder(cls, folder: Path, **options: Any) -> "Library":
        cache = Workspace.create(user_cache_path("mvrag") / "indexes")
        settings, folder = RetrievalSettings.model_validate(options), folder.expanduser().resolve()
        if settings.embeds_photos:
            scanned = folder_photos(cache, folder)
            photos = [{"id": item.id, "key": item.key, **item.facts} for item in scanned if item.usable]
        else:
            photos = [{"id": name, **facts} for name, facts in list_photos(cache, folder).items()]
        index = index_photos(Store(cache, ComputeSettings()), photos, settings)
        plain = not any(photo["written"] or "/" in photo["id"] for photo in photos)
        return cls(Retriever(cache.root, index.key, settings), photos if plain else [])

    def why_nothing(self, prompt: str) -> str:
        closest = self.retriever.closest(prompt)
        if closest is None:
            return f"No caption shares a word with {prompt!r}."
        gate = self.retriever.settings
        if gate.method != "bm25":
            return (
                f"No photo passes the gate for {prompt!r}. The closest, {closest.photo['id']}, has a cosine of "
                f"{closest.score:.2f}; the gate needs {gate.similarity_gate} (retrieval.min_similarity)."
            )
        needs = f"{gate.min_coverage:.0%}" + (f" and a score of {gate.min_score}" if gate.min_score else "")
        return (
            f"No photo passes the gate for {prompt!r}. The closest caption, {closest.photo['caption']!r}, "
            f"covers {closest.coverage:.0%} of it; the gate needs {needs} (--min-coverage)."
        )
