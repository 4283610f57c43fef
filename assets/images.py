"""From photos to the training data of 2D mode, and to the retrieval index."""

from mvrag.runs import previews
from mvrag.store import Manifest

from .project import Project
from .stage import stage


@stage("data_2d", preview=previews.photos)
def image_classes(project: Project) -> Manifest:
    """Photos grouped into classes, a folder for each."""
    from mvrag.sources.photos.stage import load_classes

    return load_classes(project.store, project.config)


@stage("data_2d", kinds=["openai"], may_be_empty=True, accelerated=True)
def class_subset(project: Project, image_classes: Manifest) -> Manifest:
    """The visually unified classes, judged by an LLM or, without a key, by image embeddings."""
    from mvrag.curation.class_subset import filter_classes

    return filter_classes(project.store, project.config, image_classes)


@stage("data_2d", kinds=["webdataset"], may_be_empty=True)
def class_shards(project: Project, image_classes: Manifest, class_subset: Manifest, benchmark: Manifest) -> Manifest:
    """The training set of 2D mode, without the benchmark's concepts and photos."""
    from mvrag.curation import shards

    return shards.class_shards(project.store, project.config, image_classes, class_subset, benchmark)


@stage("retrieval", preview=previews.photos)
def corpus(project: Project) -> Manifest:
    """The captioned photos that generation retrieves from."""
    from mvrag.sources.photos.stage import load_corpus

    return load_corpus(project.store, project.config)


@stage("retrieval", kinds=["lucene"])
def bm25_index(project: Project, corpus: Manifest) -> Manifest:
    """A Lucene index of the corpus's captions."""
    from mvrag.retrieval.index import index_corpus

    return index_corpus(project.store, project.config.retrieval, corpus)
