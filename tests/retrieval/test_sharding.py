import random
import shutil
import subprocess
import sys
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pytest

from mvrag.common import MVRAGError
from mvrag.config import ComputeSettings, Config, RetrievalSettings
from mvrag.retrieval import sharding
from mvrag.retrieval.analysis import all_searchable, analyzer, searchable
from mvrag.retrieval.bm25 import BM25
from mvrag.retrieval.library import Library
from mvrag.retrieval.lucene import java_class
from mvrag.retrieval.stage import index_corpus
from mvrag.sources.photos.files import as_photo
from mvrag.store import Item, Manifest, Store, Workspace, rejection
from mvrag.store.upkeep import collect_garbage, verify

WORDS = ["fox", "okapi", "lamp", "kettle", "tram", "fern", "violin", "anvil"]
PROMPTS = ["fox", "okapi", "lamp kettle", "anvil fox"]


@pytest.fixture(autouse=True)
def small_shards(monkeypatch):
    monkeypatch.setattr(sharding, "SHARD_PHOTOS", 25)
    monkeypatch.setattr("mvrag.store.manifest._BLOCK_BYTES", 500)


@pytest.fixture
def indexed(monkeypatch):
    """The ids of the photos that go to Lucene."""
    ids, photo_rows = [], sharding.photo_rows

    def noting(photos):
        photos = list(photos)
        ids.extend(photo["id"] for photo in photos)
        return photo_rows(photos)

    monkeypatch.setattr(sharding, "photo_rows", noting)
    return ids


def photo(rng, state="computed"):
    name = f"{rng.getrandbits(32):08x}"
    caption = " ".join(rng.choices(WORDS, range(8, 0, -1), k=rng.randint(1, 3)))
    return Item(name, name, state, {"caption": caption, "file": f"{name}.jpg"})


def build(store, rows):
    store.workspace.write_manifest("corpus", Manifest(sorted(rows, key=lambda row: row.id)))
    manifest = index_corpus(store, Config(), store.read("corpus"))
    store.workspace.write_manifest("bm25_index", manifest)
    return manifest.items[0]


def ranking(retriever):
    with closing(retriever):
        return [list(retriever.search(prompt, depth)) for prompt in PROMPTS for depth in (3, 40)]


def stored_ranking(workspace):
    return ranking(Library.of_workdir(workspace).retriever)


def in_one_piece(rows, root):
    retriever = BM25(RetrievalSettings(), root)
    retriever.build([as_photo(row) for row in rows if row.usable], retriever.folder)
    return ranking(retriever)


def test_adding_photos_indexes_only_those(store, indexed):
    rng = random.Random(0)
    rows = [photo(rng) for _ in range(60)]
    assert len(build(store, rows).facts["shards"]) == 3
    indexed.clear()
    rows = [replace(row, state="reused") for row in rows]
    assert build(store, rows).state == "reused" and not indexed
    new = [photo(rng) for _ in range(5)]
    assert build(store, [*rows, *new, rejection("broken.jpg", "No picture.")]).facts["captions"] == 65
    assert sorted(indexed) == sorted(row.id for row in new)


def test_removing_a_photo_writes_only_its_shard_again(store, indexed):
    rng = random.Random(0)
    rows = [photo(rng) for _ in range(75)]
    build(store, rows)
    indexed.clear()
    assert build(store, rows[1:]).facts["captions"] == 74
    assert len(indexed) == 24


def test_any_history_gives_the_key_scores_and_ties_of_a_fresh_index(store, tmp_path, indexed):
    rng = random.Random(1)
    rows, removed = [photo(rng) for _ in range(40)], []
    for step in range(24):
        rng.shuffle(rows)
        match "add" if step < 10 else rng.choice(["add", "remove", "recaption", "restore"]):
            case "add":
                rows += [photo(rng) for _ in range(rng.randint(1, 3))]
            case "remove":
                removed.append(rows.pop())
            case "recaption":
                rows[0] = rows[0].with_facts({"caption": photo(rng).facts["caption"]})
            case "restore":
                rows, removed = rows + removed, []
        index = build(store, rows)
        assert sum(shard["captions"] < 25 for shard in index.facts["shards"]) <= sharding.MAX_PARTLY_FILLED
        if step % 3 == 2:
            assert stored_ranking(store.workspace) == in_one_piece(rows, tmp_path / "whole")
        if step % 7 == 6:
            collect_garbage(store.workspace, dry_run=False)
        indexed.clear()
        assert build(store, rows).facts == index.facts and not indexed
    assert build(Store(Workspace.create(tmp_path / "fresh"), store.compute), rows).key == index.key


def test_shards_from_worker_processes_are_the_same(store, tmp_path):
    rng = random.Random(0)
    rows = [photo(rng) for _ in range(40)]
    build(Store(store.workspace, ComputeSettings(workers=2)), rows)
    assert stored_ranking(store.workspace) == in_one_piece(rows, tmp_path / "whole")


def test_gc_a_move_and_verify_keep_a_sharded_index_whole(store, tmp_path, indexed):
    rng = random.Random(0)
    rows = [photo(rng) for _ in range(60)]
    build(store, rows)
    index = build(store, rows := rows[1:])
    expected = stored_ranking(store.workspace)
    assert collect_garbage(store.workspace, dry_run=False)[sharding.PHOTO_STAGE][0] == 1
    moved = Store(Workspace(shutil.move(store.workspace.root, tmp_path / "moved")), store.compute)
    assert stored_ranking(moved.workspace) == expected and not verify(moved.workspace)

    shard = index.facts["shards"][0]
    for pattern in ("rows.arrow", "segments_1", "members*"):
        [damaged] = moved.workspace.folder(shard["key"]).glob(pattern)
        damaged.write_bytes(damaged.read_bytes()[:17])
        assert list(verify(moved.workspace)) == [f"store/{shard['key']}"]
        with pytest.raises(MVRAGError, match="gone or damaged"):
            stored_ranking(moved.workspace)
        indexed.clear()
        build(moved, rows)
        assert len(indexed) == shard["captions"] and stored_ranking(moved.workspace) == expected


def test_an_index_in_one_piece_serves_until_its_corpus_changes_and_shards_score_alike(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "fixtures" / "format-1.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    store = Store(Workspace(tmp_path / "work"), ComputeSettings(workers=1))
    corpus, [stored] = store.read("corpus"), store.read("bm25_index").items

    def hits(index):
        with closing(BM25(RetrievalSettings(), store.workspace.root).open(index)) as retriever:
            prompts = [row.facts["caption"] for row in corpus.items[::5]]
            return [{hit.photo["id"]: hit for hit in retriever.search(prompt, 30)} for prompt in prompts]

    assert index_corpus(store, Config(), corpus).items[0].key == stored.key
    assert build(store, corpus.items[1:]).facts["captions"] == stored.facts["captions"] - 1
    sharded = build(store, corpus.items)
    assert sharded.facts["shards"] and all(hits(stored)) and hits(sharded) == hits(stored)


def test_odd_captions_and_names_keep_their_own_records(store):
    captions = ["", "\n", "red\r\nfox", "a\0fox", "photo of", "fox 🦊", "fox\u2028\x85 " + "x" * 40_000, "狐 fox"]
    photos = [{"id": f"{row}\n\udcff.jpg", "caption": caption} for row, caption in enumerate(captions)]
    with closing(BM25(RetrievalSettings(), store.workspace.root)) as retriever:
        retriever.index(store, photos)
        found = sorted((hit.photo for hit in retriever.search("fox", 9)), key=lambda one: one["id"])
        assert found == [one for one in photos if "fox" in one["caption"]]
        assert retriever.index(store, []).facts["captions"] == 0 and not list(retriever.search("fox", 9))


def test_new_photos_do_not_wait_for_pandas(tmp_path):
    code = """import sys, pathlib
from mvrag.retrieval.indexing import photo_rows, write_shard
assert write_shard(photo_rows([{"caption": "Käse"}, {"caption": " "}]), pathlib.Path(sys.argv[1])) == 1
assert "pandas" not in sys.modules"""
    subprocess.run([sys.executable, "-c", code, tmp_path], check=True)


def test_captions_in_bulk_give_the_terms_that_they_give_singly():
    rng, terms = random.Random(0), java_class("io.anserini.analysis.AnalyzerUtils").analyze
    pieces = ["Photo", "PICTURES", "of", "Of", "3D", "Model", "Citroën", "McD'S", "_", "İ", "F-16", "U.S.", "ﬁ", "猫"]
    texts = ["".join(one + rng.choice("   -\t") for one in rng.choices(pieces, k=4)) for _ in range(300)]
    for text, bulk in zip(texts, all_searchable(pa.array(texts)).to_pylist(), strict=True):
        assert list(terms(analyzer(), bulk)) == list(terms(analyzer(), searchable(text)))
