import json
import re
import shutil
from contextlib import closing

import pyarrow as pa
import pytest
from pyarrow import parquet

from mvrag.common import MVRAGError
from mvrag.retrieval import sharding
from mvrag.retrieval.library import Library
from mvrag.retrieval.stage import index_corpus, index_needs
from mvrag.runs.steps import Stage, Step
from mvrag.sources.losses import guarded
from mvrag.sources.photos import caption_lists
from mvrag.store import Item, Manifest, Store, Survey, Workspace
from tests.support import layouts

CAPTIONS = ["okapi", "an okapi calf", "okapi in a zoo"]
URLS = [f"https://photos.example/{row}.jpg" for row in range(3)]
# Each list's own columns. Where it marks rows, the second is unsafe.
PUBLISHED = {
    "LAION-400M": {"SAMPLE_ID": [1, 2, 3], "URL": URLS, "TEXT": CAPTIONS, "NSFW": ["UNLIKELY", "NSFW", "UNSURE"]},
    "LAION-5B": {"URL": URLS, "TEXT": CAPTIONS, "pwatermark": [0.9] * 3, "punsafe": [0.01, 0.9, None]},
    "COYO": {"url": URLS, "text": CAPTIONS, "nsfw_score_opennsfw2": [0.0] * 3, "nsfw_score_gantman": [0, 0.6, 0.4]},
    "DataComp": {"uid": list("abc"), "url": URLS, "text": CAPTIONS, "face_bboxes": [[], [[0.1, 0.2, 0.3, 0.4]], []]},
    "saved again": {
        "url": pa.array(URLS, pa.binary()),
        "caption": pa.array(CAPTIONS, pa.large_string()),
        "NSFW": pa.array([None, "nsfw", "UNLIKELY"]).dictionary_encode(),
    },
}


@pytest.fixture
def lists(tmp_path):
    (folder := tmp_path / "lists").mkdir()
    return folder


def save(path, columns, **options):
    parquet.write_table(pa.table(columns), path, **options)
    return path


@pytest.fixture
def build(store, configure, lists):
    def call(places=(lists,), photos=(), store=store):
        manifest = index_corpus(store, configure(corpus={"lists": list(places)}), Manifest(list(photos)))
        store.workspace.write_manifest("bm25_index", manifest)
        return manifest

    return call


def hits(store, prompt="okapi", depth=50):
    with closing(Library.of_workdir(store.workspace).retriever) as retriever:
        return list(retriever.search(prompt, depth))


@pytest.mark.parametrize("name", PUBLISHED)
def test_each_published_layout_without_its_unsafe_rows(store, lists, build, name):
    save(lists / "a.parquet", PUBLISHED[name])
    build()
    rows = [0, 1, 2] if name == "DataComp" else [0, 2]
    expected = [{"id": f"a.parquet#{n}", "caption": CAPTIONS[n], "written": True, "url": URLS[n]} for n in rows]
    assert [hit.photo for hit in hits(store)] == expected


def test_rows_without_a_caption_or_a_web_address_are_left_out(store, lists, build):
    urls = [None, "", "file:///etc/okapi.jpg", "data:image/png;base64,AA", URLS[0], URLS[0], " HTTP://a.example/1 "]
    captions = [*["okapi"] * 4, None, " \n", "\x1b[31m okapi\r\ncalf"]
    save(lists / "a.parquet", {"URL": urls, "TEXT": captions, "LICENSE": [*"??????", "by-nc-sa"]})
    assert build().items[1].facts == {"captions": 1, "left_out": 6, "list": "a.parquet"}
    [hit] = hits(store)
    assert hit.photo["id"] == "a.parquet#6"
    assert list(map(hit.photo.get, ("caption", "url", "licence"))) == ["okapi calf", "HTTP://a.example/1", "by-nc-sa"]


def test_parts_change_no_score_and_no_tie(store, lists, build, tmp_path, monkeypatch):
    captions = [["okapi", "okapi calf", "fox", None][row * row % 7 % 4] for row in range(50)]
    save(lists / "a.parquet", {"url": [URLS[0]] * 50, "text": captions}, row_group_size=7)
    own = [Item("own.jpg", "key", "reused", {"caption": "okapi", "file": "own.jpg"})]
    assert len(build(photos=own).rows) == 2
    monkeypatch.setattr(caption_lists, "PART_ROWS", 10)
    monkeypatch.setattr(caption_lists, "BATCH_ROWS", 3)
    split = Store(Workspace.create(tmp_path / "split"), store.compute)
    parts = [row.id.removeprefix("a.parquet#") for row in build(photos=own, store=split).rows[1:]]
    assert parts == ["0-13", "14-27", "28-41", "42-49"]
    assert hits(split) == hits(store) and hits(split, depth=5) == hits(store)[:5]
    assert [hit.photo["id"] for hit in hits(split, depth=3)] == ["own.jpg", "a.parquet#0", "a.parquet#2"]


def test_only_a_new_file_is_indexed_and_a_moved_one_is_not(store, lists, build, tmp_path):
    save(lists / "a.parquet", PUBLISHED["COYO"])
    build()
    save(lists / "b.parquet", PUBLISHED["DataComp"])
    assert [row.state for row in build().rows] == ["computed", "reused", "computed"]
    moved = shutil.move(lists, tmp_path / "moved")
    assert {row.state for row in build([moved / "a.parquet", moved / "b.parquet"]).rows} == {"reused"}
    shutil.rmtree(moved)
    assert len(hits(store)) == 5


def test_a_bad_file_is_named_and_the_rest_are_indexed(store, lists, build):
    content = save(lists / "good.parquet", PUBLISHED["COYO"]).read_bytes()
    (lists / "good (1).PARQUET").write_bytes(content)
    (lists / "cut.parquet").write_bytes(content[:-20])
    (lists / "pages.parquet").write_bytes(content[:4] + bytes(200) + content[204:])
    save(lists / "columns.parquet", {"link": URLS, "text": CAPTIONS})
    save(lists / "latin.parquet", {"url": URLS, "text": [b"\xe9"] * 3})
    save(lists / "empty.parquet", pa.table(PUBLISHED["COYO"])[:0])
    save(lists / "unsafe.parquet", {"url": URLS, "text": CAPTIONS, "nsfw": [True] * 3})
    reasons = {row.id.partition(".")[0]: row.reason for row in build().dropped}
    expected = dict.fromkeys(("cut", "pages", "latin"), "not a whole parquet list")
    expected |= {"good": "copy of good (1)", "columns": "no column url", "empty": "no rows", "unsafe": "No row of"}
    assert reasons.keys() == expected.keys() and all(expected[name] in reasons[name] for name in expected)
    assert len(hits(store)) == 2


def test_a_mistake_stops_the_run_before_it_starts(store, lists, configure, monkeypatch):
    def fails(message, place=lists, **settings):
        with pytest.raises(MVRAGError, match=message):
            index_needs(configure(corpus={"lists": [place]}, **settings), Survey(store.workspace))

    fails("does not exist", lists / "absent")
    fails(r"holds no \.parquet files")
    save(lists / "a.parquet", {"url": URLS, "alt": CAPTIONS})
    fails("no column text or caption, only url, alt")
    save(lists / "a.parquet", PUBLISHED["COYO"])
    fails("cannot search caption lists", retrieval={"method": "clip_text"})
    monkeypatch.setattr(sharding, "MAX_CAPTIONS", 2)
    fails("3 rows, and an index holds 2")


def test_lists_are_dropped_only_on_request(store, lists, build, configure):
    save(lists / "a.parquet", PUBLISHED["COYO"])
    build()
    with pytest.raises(MVRAGError, match=r"Set corpus\.lists again"):
        index_needs(configure(), Survey(store.workspace))
    assert build([]).facts["captions"] == 0 and index_needs(configure(), Survey(store.workspace))


def test_a_folder_that_has_lost_its_lists_stops_the_run_until_that_is_confirmed(store, lists, configure):
    step = Step("bm25_index", ["corpus"], lambda: Stage(*guarded("bm25_index", index_corpus, index_needs)))
    store.workspace.write_manifest("corpus", Manifest([]))

    def captions(place=lists, **settings):
        manifest = step.build(configure(corpus={"lists": [place]}, **settings), store.workspace)
        store.workspace.write_manifest("bm25_index", manifest)
        return manifest.facts["captions"]

    files = [save(lists / f"{name}.parquet", {"url": URLS, "text": [name] * 3}) for name in ("fox", "gnu", "yak")]
    assert captions() == 9
    files[0].unlink()
    assert captions() == 6
    files[1].unlink()
    with pytest.raises(MVRAGError, match=r"had 2 caption lists in the last run, and has 1 now: gnu\.parquet") as early:
        step.stage().needs(configure(corpus={"lists": [lists]}), Survey(store.workspace))
    with pytest.raises(MVRAGError, match="had 2 caption lists"):
        captions()
    assert captions(confirm_loss=re.search("confirm_loss=([a-z-]+)", str(early.value))[1]) == captions() == 3
    save(lists / "elk.parquet", PUBLISHED["DataComp"])
    assert (captions(), captions(files[2])) == (6, 3)


def test_a_folder_with_photos_is_no_list(lists):
    assert not caption_lists.is_list(lists)
    assert caption_lists.is_list(save(lists / "metadata.parquet", PUBLISHED["COYO"])) and caption_lists.is_list(lists)
    (lists / "0.jpg").write_bytes(layouts.picture(0))
    assert not caption_lists.is_list(lists)


@pytest.mark.parametrize("source", ["--photos", "--workdir"])
def test_search_downloads_only_its_hits(mvrag, server, addresses, store, lists, build, source):
    server.files |= {f"/{name}.jpg": layouts.picture(seed) for seed, name in enumerate(("okapi", "unsafe", "fox"))}
    urls = [f"{server.url}/{name}.jpg" for name in ("dead", "okapi", "unsafe", "fox")]
    save(lists / "a.parquet", {"URL": urls, "TEXT": [*["okapi"] * 3, "fox"], "NSFW": ["", "", "NSFW", ""]})
    place = lists if source == "--photos" else build() and store.workspace.root
    printed = mvrag("search", "okapi", source, place, "--json", **{"download.own_hosts": addresses["own_hosts"][0]})
    assert [hit["url"] for hit in json.loads(printed)] == urls[1:2]
    assert set(server.asked()) == {"/dead.jpg", "/okapi.jpg"}
