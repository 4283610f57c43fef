import shutil
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mvrag.common import MVRAGError
from mvrag.common.images import load_image
from mvrag.config import ComputeSettings, Config, RetrievalSettings
from mvrag.models.encoders import CLIP, SigLIP
from mvrag.retrieval import dense, library
from mvrag.retrieval.library import Library
from mvrag.retrieval.stage import index_corpus, retriever_for
from mvrag.sources.photos.folder import folder_photos
from mvrag.store import Job, Manifest, Store, Workspace
from mvrag.store.chunks import ChunkTask, map_in_chunks
from tests.support.pictures import picture

NAMES = ["dog", "fox", "red jug", "Citroën", "lazy cat"]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "photos").mkdir()
    for seed, name in enumerate(NAMES):
        picture(seed).save(tmp_path / "photos" / f"{name}.png")
    return tmp_path / "photos"


@pytest.fixture
def using(clip_folder, siglip_folder):
    models = {"clip_model": str(clip_folder), "siglip_model": str(siglip_folder)}
    return lambda method, **more: RetrievalSettings(method=method, **models | more)


def listed(store, folder):
    return [{"id": item.id, "key": item.key, **item.facts} for item in folder_photos(store, folder)]


def index_photos(store, photos, settings):
    return retriever_for(settings, store.workspace).index(store, photos)


def retriever(store, photos, settings):
    return retriever_for(settings, store.workspace).open(index_photos(store, photos, settings))


def ranked(found, prompt, count):
    return [hit.photo | {"score": hit.score} for hit in found.search(prompt, count)]


@pytest.mark.parametrize("method", ["clip_image", "clip_text", "siglip"])
def test_hits_are_ranked_and_gated_by_the_models_cosine(store, folder, using, method, monkeypatch):
    monkeypatch.setattr(dense._EmbedCorpus, "chunk_size", 2)
    photos, settings = listed(store, folder), using(method)
    encoder = SigLIP(settings.siglip_model) if method == "siglip" else CLIP(settings.clip_model)
    if method == "clip_text":
        vectors = encoder.texts([photo["caption"] for photo in photos])
    else:
        vectors = encoder.images([load_image(photo["file"]) for photo in photos])
    cosines = vectors @ encoder.texts(["a fox"])[0]
    best = np.argsort(-cosines)
    found = retriever(store, photos, using(method, min_similarity=float(cosines[best[1:3]].mean())))
    hits = ranked(found, "a fox", 50)
    assert [hit["id"] for hit in hits] == [photos[row]["id"] for row in best]
    np.testing.assert_allclose([hit["score"] for hit in hits], cosines[best], atol=1e-3)
    assert found.references("a fox") == hits[:2]


def test_only_new_photos_are_embedded(store, folder, using, monkeypatch):
    counts, images = [], CLIP.images
    monkeypatch.setattr(CLIP, "images", lambda self, batch: counts.append(len(batch)) or images(self, batch))
    index_photos(store, listed(store, folder), using("clip_image"))
    (folder / "dog.png").rename(folder / "wolf.png")
    (folder / "fox.png").unlink()
    picture(9).save(folder / "ant.png")
    photos = listed(store, folder)
    grown = retriever(store, photos, using("clip_image"))
    assert index_photos(store, photos, using("clip_image", min_similarity=0.5)).state == "reused"
    assert counts == [5, 1]
    fresh = retriever(Store(Workspace.create(folder.parent / "fresh"), store.compute), photos, using("clip_image"))
    assert grown.index_key == fresh.index_key
    assert [hit["id"] for hit in ranked(grown, "dog", 9)] == [hit["id"] for hit in ranked(fresh, "dog", 9)]


def test_a_damaged_photo_is_left_out_and_a_missing_one_is_tried_again(store, folder, using):
    photos = listed(store, folder)
    (folder / "dog.png").write_bytes(b"not a picture")
    (folder / "fox.png").rename(folder / "away")
    with pytest.raises(MVRAGError, match=r"fox\.png"):
        index_photos(store, photos, using("clip_image"))
    (folder / "away").rename(folder / "fox.png")
    found = {hit["id"] for hit in ranked(retriever(store, photos, using("clip_image")), "dog", 9)}
    assert found == {f"{name}.png" for name in NAMES[1:]}
    damaged = [photo | {"key": "another"} for photo in photos if photo["id"] == "dog.png"]
    with pytest.raises(MVRAGError, match="No photo of the corpus can be read"):
        index_photos(store, damaged, using("clip_image"))


def test_a_work_folder_and_a_plain_folder_serve_as_dense_libraries(store, folder, using, monkeypatch, tmp_path):
    corpus = Manifest(folder_photos(store, folder))
    store.workspace.write_manifest("bm25_index", index_corpus(store, Config(retrieval=using("clip_text")), corpus))
    moved = Workspace(shutil.move(store.workspace.root, tmp_path / "möved"))
    assert Library.of_workdir(moved).retriever.references("red jug")[0]["id"] == "red jug.png"
    monkeypatch.setattr(library, "user_cache_path", lambda name: tmp_path / "cache")
    strict = Library.of_folder(folder, **using("siglip", min_similarity=1).model_dump())
    assert strict.retriever.references("dog") == []
    assert "retrieval.min_similarity" in strict.retriever.why_nothing("dog")


@pytest.mark.parametrize(("built", "opened"), [("clip_text", "clip_image"), ("clip_text", "bm25"), ("bm25", "siglip")])
def test_an_index_is_not_searched_with_another_method(store, folder, using, built, opened):
    index = index_photos(store, listed(store, folder), using(built))
    with pytest.raises(MVRAGError, match="Materialize bm25_index again"):
        retriever_for(using(opened), store.workspace).open(index)


def test_a_missing_faiss_names_the_extra(store, folder, using, monkeypatch):
    monkeypatch.setitem(sys.modules, "faiss", None)
    with pytest.raises(MVRAGError, match=r'pip install "\.\[dense\]"'):
        index_photos(store, listed(store, folder), using("clip_text"))


@settings(max_examples=15, deadline=None, derandomize=True, database=None)
@given(st.lists(st.lists(st.integers(0, 9), max_size=8), max_size=4))
def test_chunks_compute_each_content_once_in_any_history(tmp_path_factory, runs):
    computed = []

    @dataclass
    class Square(ChunkTask):
        stage, key, chunk_size = "squares", None, 3

        def compute_chunk(self, sources, out):
            computed.extend(sources)
            for row, number in enumerate(sources):
                (out / str(row)).write_text(str(number**2))

    store = Store(Workspace.create(tmp_path_factory.mktemp("chunks")), ComputeSettings())
    for numbers in runs:
        places = map_in_chunks(store, Square(), [Job(str(number), number, number) for number in numbers])
        assert [int((folder / str(row)).read_text()) for folder, row in places] == [number**2 for number in numbers]
    assert sorted(computed) == sorted({number for numbers in runs for number in numbers})
