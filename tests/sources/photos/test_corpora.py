import io
import json
import tarfile

import pytest

from mvrag.common import MVRAGError, Rejected
from mvrag.common.images import load_image
from mvrag.sources.photos.files import by_concept, open_photo, photo_path
from mvrag.sources.photos.folder import folder_photos, list_photos
from mvrag.sources.photos.stage import load_corpus
from tests.support import layouts
from tests.support.layouts import picture
from tests.support.servers import status
from tests.support.web import query_of

RECORDS = [
    {"key": "000000000", "caption": "Citroën DS, 1955", "url": "a", "LICENSE": "creativecommons.org/licenses/by/2.0/"},
    {"key": "000000001", "caption": None, "url": "b", "LICENSE": "?"},
    {"key": "000000002", "caption": "something", "url": "c", "LICENSE": "?"},
]
RECORDS = [record | {"NSFW": mark} for record, mark in zip(RECORDS, ["UNLIKELY", "UNSURE", "NSFW"], strict=True)]
SAMPLES = {
    f"{record['key']}.{suffix}": content
    for index, record in enumerate(RECORDS)
    for suffix, content in {"jpg": picture(index), "json": record, "txt": (record["caption"] or "").encode()}.items()
}
BESIDE = {"00000.parquet": layouts.parquet([*RECORDS, RECORDS[0] | {"key": "000000009"}]), "00000_stats.json": {}}
CAPTIONS = [["A red bus.", " A bus on a\nstreet."], ["A cat."]]


@pytest.fixture
def photos(store, tmp_path):
    return lambda files, within="": folder_photos(store, layouts.write(tmp_path / "data", files) / within)


@pytest.mark.parametrize(
    "files",
    [{"00000.tar": layouts.tar(SAMPLES)}, {f"00000/{name}": content for name, content in SAMPLES.items()}],
    ids=["tars", "folders"],
)
def test_img2dataset_output(files, photos, store, tmp_path):
    car, uncaptioned, marked = photos(files | BESIDE)
    assert [car.facts[name] for name in ("caption", "concept", "licence", "url")] == [
        *["Citroën DS, 1955"] * 2,
        "by",
        "a",
    ]
    assert open_photo(store.workspace.root, car.facts).tobytes() == load_image(picture(0)).tobytes()
    assert uncaptioned.usable and not uncaptioned.facts["written"] and "00000" not in uncaptioned.facts["caption"]
    assert marked.state == "rejected" and "NSFW" in marked.reason
    assert list_photos(store, tmp_path / "data") == {photo.id: photo.facts for photo in (car, uncaptioned)}
    assert not list(store.workspace.root.rglob("*.jpg"))


def test_a_photo_has_one_key_loose_or_packed_and_a_changed_tar_is_read_again(photos, store):
    loose, packed = photos({"a.jpg": picture(1), "red_fox.tar": layouts.tar({"IMG_1.jpg": picture(1)})})
    assert loose.key == packed.key and packed.facts["concept"] == packed.facts["caption"] == "red fox"
    assert photo_path(store.workspace.root, packed.facts).endswith("red_fox.tar#IMG_1.jpg")
    assert photos({})[1].state == "reused"
    assert photos({"red_fox.tar": layouts.tar({"IMG_1.jpg": picture(2)})})[1].key != packed.key
    photos({"red_fox.tar": b""})
    with pytest.raises(Rejected, match=r"red_fox\.tar#IMG_1\.jpg"):
        open_photo(store.workspace.root, packed.facts)


@pytest.mark.parametrize("cut", [0, 1, 600])
def test_a_cut_shard_gives_its_whole_photos_and_is_reported(photos, cut):
    whole = layouts.tar({"fox/1.jpg": picture(1), "fox/._1.jpg": b"mac", "fox/2.jpg": b"no", "fox/3.jpg": picture(3)})
    rows = photos({"00000.tar": whole[: whole.index(b"fox/3.jpg") + cut]})
    assert {row.id: row.usable for row in rows} == {
        "00000.tar": False,
        "00000.tar#fox/1.jpg": True,
        "00000.tar#fox/2.jpg": False,
    }


def test_member_names_and_links_reach_nothing_outside(photos, server, store, online, tmp_path):
    private = layouts.write(tmp_path, {"private.jpg": picture(9)}) / "private.jpg"
    names = ["../../../../../../escaped.jpg", "../escaped.jpg", f"{tmp_path}/escaped.jpg"]
    packed = io.BytesIO(layouts.tar({name: picture(1) for name in names}))
    with tarfile.open(fileobj=packed, mode="a") as archive:
        link = tarfile.TarInfo("link.jpg")
        link.type, link.linkname = tarfile.SYMTYPE, str(private)
        archive.addfile(link)
    assert [row.facts["member"] for row in photos({"00000.tar": packed.getvalue()})] == names

    server.files |= layouts.coco_zips(CAPTIONS) | {
        "/coco/zips/val2017.zip": layouts.zipped(dict.fromkeys(names, picture(1)))
    }
    [photo] = load_corpus(store, online(corpus={"coco": "val2017"})).items
    assert list(tmp_path.parent.rglob("escaped.jpg")) == [store.workspace.root / photo.facts["file"]]


@pytest.mark.parametrize("within", ["", "val2017"])
def test_coco_from_its_root_or_its_photo_folder(photos, within):
    annotations, pictures = layouts.coco(CAPTIONS)
    others = {"annotations/captions_train2017.json": b"not read", "annotations/instances_val2017.json": b"not read"}
    bus, cat = photos(annotations | pictures | others, within)
    assert (bus.facts["caption"], bus.facts["licence"]) == ("A red bus. A bus on a street.", "Attribution License")
    assert list(by_concept([bus, cat])) == ["cat", "red bus"]


def test_coco_is_downloaded_once_and_half_a_zip_is_not_kept(server, store, online):
    server.files |= layouts.coco_zips(CAPTIONS)
    config = online(corpus={"coco": "val2017"})
    server.faults["/coco/zips/val2017.zip"] = [status(200, server.files["/coco/zips/val2017.zip"][:900])] * 2
    with pytest.raises(MVRAGError, match="Cannot get COCO val2017"):
        load_corpus(store, config)
    first = load_corpus(store, config)
    server.requests.clear()
    assert [photo.facts["concept"] for photo in first.items] == ["A red bus.", "A cat."]
    assert load_corpus(store, config).digest == first.digest and not server.requests


def test_a_folder_with_only_a_compressed_archive_says_so(photos):
    with pytest.raises(MVRAGError, match=r"winter21_whole\.tar\.gz\. Unpack it"):
        photos({"winter21_whole.tar.gz": b""})


@pytest.fixture
def commons(web):
    web.on_commons("Axolotl map.gif", mime="image/gif")
    web.on_commons("Axolotl icon.jpg", width=40)
    web.on_commons("Axolotl.jpg", licence="")
    first = web.on_commons("Axolotl_in a tank.jpg", picture(4))
    return first, web.on_commons("Second.jpg", about="axolotl", width=700), web.on_commons("Third.jpg", about="axolotl")


def test_commons_gives_credited_photos_by_concept_name(server, commons, store, online):
    concepts = ["Axolotl", 'NOT -a "thing" intitle:x']
    config = online({"contact": "me@example.org"}, corpus={"commons": concepts, "commons_photos": 2})
    manifest = load_corpus(store, config)
    assert [photo.facts["caption"] for photo in manifest.items] == ["Axolotl. Axolotl in a tank", "Axolotl. Second"]
    facts = manifest.items[0].facts
    assert (facts["author"], facts["licence"], facts["url"]) == ("Zoë K.", "CC BY-SA 4.0", "https://wiki.test/page/3")
    assert open_photo(store.workspace.root, facts).tobytes() == load_image(picture(4)).tobytes()
    assert [row.id for row in manifest.dropped] == concepts[1:]
    searches = {query_of(request)["gsrsearch"] for request in server.requests if request.route == "/commons"}
    assert searches == {"axolotl filetype:bitmap", "not a thing intitle x filetype:bitmap"}
    assert all(
        r.headers["User-Agent"].startswith("mvrag/") and "me@example.org" in r.headers["User-Agent"]
        for r in server.requests
    )


def test_an_error_from_commons_is_not_taken_for_an_answer(server, commons, store, online):
    config = online(corpus={"commons": ["axolotl"], "commons_photos": 2})
    server.faults["/commons"] = [status(200, json.dumps({"error": {"code": "ratelimited"}}).encode())] * 2
    for path in commons[:2]:
        server.faults[path] = [status(200, b"<html>Too many requests</html>")] * 2
    states = [[row.state for row in load_corpus(store, config).rows] for _ in range(3)]
    assert states == [["failed"], ["failed", "failed", "computed"], ["computed", "computed"]]


def test_a_photo_that_commons_refuses_gives_way_to_the_next(server, commons, store, online):
    server.files[commons[0]] = status(429, Retry_After=600)
    manifest = load_corpus(store, online(corpus={"commons": ["axolotl"], "commons_photos": 2}))
    assert [row.id for row in manifest.items] == ["axolotl/Second.jpg", "axolotl/Third.jpg"]
    assert manifest.counts["failed"] == 0 and "429. Try again later" in manifest.dropped[0].reason
    assert not server.asked("original")
