"""The retrievers, and the index of the corpus."""

from mvrag.config import Config, RetrievalSettings
from mvrag.retrieval.bm25 import BM25
from mvrag.retrieval.retriever import Retriever
from mvrag.sources.photos.files import as_photo
from mvrag.store import Choice, Manifest, Needs, Photo, Store, Survey, Work, Workspace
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


def index_needs(config: Config, survey: Survey) -> Needs:
    retriever = retriever_for(config.retrieval, survey.workspace)
    work = Work(retriever.stage, 1, retriever.cost.times(survey.size("corpus").rows))
    return Choice(RETRIEVERS.setting, config.retrieval.method), work, *retriever.models(), *retriever.credentials()


def index_corpus(store: Store, config: Config, corpus: Manifest[Photo]) -> Manifest[Index]:
    index = retriever_for(config.retrieval, store.workspace).index(store, list(map(as_photo, corpus.items)))
    return Manifest([index], {"captions": index.facts["captions"], "gate": config.retrieval.model_dump()})
