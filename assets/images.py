"""From photos to the training data of 2D mode, and to the retrieval index."""

from mvrag.runs import previews
from mvrag.runs.steps import Stage

from .stage import stage


@stage("data_2d", preview=previews.photos, accelerated=True, networked=True)
def image_classes() -> Stage:
    """Photos grouped into classes, a folder for each."""
    from mvrag.sources.losses import guarded
    from mvrag.sources.photos.stage import class_needs, load_classes

    return Stage(*guarded("image_classes", load_classes, class_needs))


@stage("data_2d", ["image_classes"], kinds=["openai"], accelerated=True, networked=True, may_be_empty=True)
def class_subset() -> Stage:
    """The visually unified classes, judged by an LLM or, without a key, by image embeddings."""
    from mvrag.curation.class_subset import filter_classes, subset_needs

    return Stage(filter_classes, subset_needs)


@stage("data_2d", ["image_classes", "class_subset", "benchmark"], kinds=["webdataset"], may_be_empty=True)
def class_shards() -> Stage:
    """The training set of 2D mode, without the benchmark's concepts and photos."""
    from mvrag.curation.shards import class_shard_needs, pack_classes

    return Stage(pack_classes, class_shard_needs)


@stage("retrieval", preview=previews.photos, accelerated=True, networked=True)
def corpus() -> Stage:
    """The captioned photos that generation retrieves from."""
    from mvrag.sources.losses import guarded
    from mvrag.sources.photos.stage import corpus_needs, load_corpus

    return Stage(*guarded("corpus", load_corpus, corpus_needs))


@stage("retrieval", ["corpus"], kinds=["lucene"], accelerated=True)
def bm25_index() -> Stage:
    """A Lucene index of the corpus's captions."""
    from mvrag.retrieval.stage import index_corpus, index_needs
    from mvrag.sources.losses import guarded

    return Stage(*guarded("bm25_index", index_corpus, index_needs))
