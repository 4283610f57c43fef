"""The retrievers, and the index of the corpus."""

from mvrag.common import MVRAGError
from mvrag.config import Config, RetrievalSettings
from mvrag.retrieval.bm25 import BM25
from mvrag.retrieval.retriever import Retriever
from mvrag.retrieval.sharding import list_work
from mvrag.sources.photos.files import as_photo
from mvrag.store import Choice, Manifest, Needs, Photo, Store, Summary, Survey, Work, Workspace
from mvrag.store.parts import Parts
from mvrag.store.records import Index

_OURS: dict[str, type[Retriever] | str] = {
    "clip_image": "mvrag.retrieval.dense:ClipOnPhotos",
    "clip_text": "mvrag.retrieval.dense:ClipOnCaptions",
    "siglip": "mvrag.retrieval.dense:SiglipOnPhotos",
    "bm25": BM25,
}
RETRIEVERS = Parts[Retriever]("retrieval.method", _OURS, Retriever)


def retriever_for(settings: RetrievalSettings, workspace: Workspace) -> Retriever:
    return RETRIEVERS.named(settings.method)(settings, workspace.root)


def _indexer(config: Config, workspace: Workspace) -> Retriever:
    # Forgetting an option must not drop hours of work.
    if workspace.summary("bm25_index").get("list_parts") and "lists" not in config.corpus.model_fields_set:
        remedy = "Set corpus.lists again, best in mvrag.yaml, or to [] to drop them."
        raise MVRAGError(f"This work folder's index has caption lists, and the settings name none. {remedy}")
    retriever = retriever_for(config.retrieval, workspace)
    return for_lists(retriever) if config.corpus.lists else retriever


def for_lists(retriever: Retriever) -> BM25:
    if not isinstance(retriever, BM25):
        raise MVRAGError(f"{retriever.settings.method} cannot search caption lists. Set retrieval.method to bm25.")
    return retriever


def index_needs(config: Config, survey: Survey) -> Needs:
    retriever = _indexer(config, survey.workspace)
    works = [Work(retriever.stage, 1, retriever.cost.times(survey.size("corpus").rows))]
    if config.corpus.lists:
        works.insert(0, list_work(config.corpus.lists))
    return Choice(RETRIEVERS.setting, config.retrieval.method), *works, *retriever.models(), *retriever.credentials()


def index_corpus(store: Store, config: Config, corpus: Manifest[Photo]) -> Manifest[Index]:
    """The first row is the index. Any others are the parts of its caption lists."""
    retriever, lists = _indexer(config, store.workspace), config.corpus.lists
    if not isinstance(retriever, BM25):
        rows = [retriever.index(store, list(map(as_photo, corpus.items)))]
    elif not lists and (whole := retriever.stored_whole(store, corpus)):
        rows = [whole]
    else:
        rows = retriever.grow(store, corpus.usable_blocks(), lists)
    facts = Summary(captions=rows[0].facts["captions"], gate=config.retrieval.model_dump())
    return Manifest(rows, facts | {"list_parts": len(rows) - 1} if lists else facts)
