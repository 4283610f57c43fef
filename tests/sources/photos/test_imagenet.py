import json

import pytest

from mvrag.common import MVRAGError
from mvrag.common.seeds import rank
from mvrag.curation.class_subset import filter_classes
from mvrag.sources.photos import imagenet
from mvrag.sources.photos.files import by_concept, open_photo
from mvrag.sources.photos.imagenet_names import synsets
from mvrag.sources.photos.stage import load_classes
from tests.support import layouts
from tests.support.layouts import HUB, imagenet_class, picture
from tests.support.servers import CHAT, status

BIRD, MACHINE, PERSON, TENCH = "n02012849", "n03126707", "n00007846", "n01440764"
CLASSES = {wnid: imagenet_class(wnid, count) for wnid, count in {BIRD: 9, MACHINE: 6, PERSON: 7, TENCH: 2}.items()}
PHOTOS = {name: content for photos in CLASSES.values() for name, content in photos.items()}


def shards(key=lambda index, name: name[:-5]):
    members = [{}, {}]
    for index, (name, content) in enumerate(PHOTOS.items()):
        stem = key(index, name)
        members[index % 2] |= {f"{stem}.cls": 7, f"{stem}.jpg": content, f"{stem}.json": {"class_name": name[:9]}}
    return {f"imagenet_w21-train-{index:04}.tar": layouts.tar(one) for index, one in enumerate(members)}


LAYOUTS = {
    "folders": {f"{name[:9]}/{name}": content for name, content in PHOTOS.items()},
    "21K-P": {
        f"imagenet21k_resized/imagenet21k_{'val' if '_0.' in name else 'train'}/{name[:9]}/{name}": content
        for name, content in PHOTOS.items()
    },
    "class tars": {f"winter21_whole/{wnid}.tar": layouts.tar(photos) for wnid, photos in CLASSES.items()},
    "shards": shards(),
    "shards with numbered keys": shards(lambda index, name: f"{index:09}"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_opens_only_the_photos_of_kept_classes(layout, llm, store, online, tmp_path, monkeypatch):
    opened = []
    monkeypatch.setattr(imagenet, "bytes_digest", lambda content: opened.append(content) or str(hash(content)))
    llm.unwanted = ["human being"]
    config = online(classes={"folder": str(layouts.write(tmp_path / "data", LAYOUTS[layout])), "max_photos": 7})
    manifest = load_classes(store, config)

    classes = by_concept(manifest.items)
    assert {name: len(photos) for name, photos in classes.items()} == {f"crane {BIRD}": 7, f"crane {MACHINE}": 6}
    assert {photo.facts["caption"] for photo in manifest.items} == {"crane"}
    assert {row.id: row.reason for row in manifest.dropped} == {
        f"person {PERSON}": "Too broad.",
        f"tench {TENCH}": "Only 2 of the 5 photos that a class needs.",
    }
    assert len(opened) == 13 and set(opened) <= {*CLASSES[BIRD].values(), *CLASSES[MACHINE].values()}
    assert open_photo(store.workspace.root, manifest.items[0].facts).size == (48, 48)

    questions = [json.loads(request.body["messages"][1]["content"]) for request in llm.requests]
    assert any("wading bird" in question["definition"] for question in questions)
    assert len(filter_classes(store, config, manifest).items) == 2
    assert load_classes(store, config).digest == manifest.digest
    assert len(llm.requests) == 4 and len(opened) == 13


def test_bad_photos_and_a_cut_tar_cost_only_themselves(store, online, tmp_path):
    odd = {
        f"{BIRD}_20.JPEG": picture(1, mode="CMYK"),
        f"{BIRD}_21.JPEG": picture(2, kind="PNG"),
        f"{BIRD}_22.JPEG": picture(3, size=20),
        f"{BIRD}_23.JPEG": picture(4)[:700],
    }
    files = {f"{BIRD}.tar": layouts.tar(CLASSES[BIRD] | odd), f"{MACHINE}.tar": layouts.tar(CLASSES[MACHINE])[:3000]}
    manifest = load_classes(store, online(classes={"folder": str(layouts.write(tmp_path / "data", files))}))
    assert len(manifest.items) == 11
    assert {row.id for row in manifest.dropped} == {f"{BIRD}_22", f"{BIRD}_23", f"crane {MACHINE}"}


@pytest.fixture
def order(server):
    """The first classes that seed 0 tries. The server has all but the second."""
    order = sorted(synsets(), key=lambda wnid: rank(0, wnid))[:6]
    server.files |= {
        f"/imagenet/{wnid}.tar": layouts.tar(imagenet_class(wnid, 5)) for wnid in order if wnid != order[1]
    }
    return order


def wnids(manifest):
    return {item.facts["wnid"] for item in manifest.items}


def test_single_classes_are_downloaded_until_enough_are_kept(llm, order, store, online):
    llm.unwanted = [synsets()[order[2]].definition[:20]]
    manifest = load_classes(store, online(classes={"dataset": "imagenet21k", "max_classes": 3}))
    assert wnids(manifest) == {order[0], order[3], order[4]}
    assert len(llm.asked(CHAT)) == 5 and not llm.asked(order[2])


def test_a_failed_class_keeps_its_place_and_many_stop_the_run(server, order, store, online):
    config = online(classes={"dataset": "imagenet21k", "max_classes": 3})
    whole = server.files[f"/imagenet/{order[0]}.tar"]
    server.faults[f"/imagenet/{order[0]}.tar"] = [status(200, b"<html>Log in</html>"), status(200, whole[:3072])]
    with pytest.raises(MVRAGError, match="1 of 3 ImageNet classes failed"):
        load_classes(store, config)
    server.requests.clear()
    assert wnids(load_classes(store, config)) == {order[0], order[2], order[3]}
    assert not server.asked(order[2])


@pytest.mark.parametrize(
    "answer", [status(403), status(410), status(302, Location="/home"), b"<!DOCTYPE html>No such synset"]
)
def test_an_absent_class_is_replaced_however_the_server_says_so_and_not_asked_for_again(
    server, order, store, online, answer
):
    server.files |= {f"/imagenet/{order[1]}.tar": answer, "/home": b"<html>Welcome</html>"}
    config = online(classes={"dataset": "imagenet21k", "max_classes": 3})
    assert wnids(load_classes(store, config)) == {order[0], order[2], order[3]}
    server.requests.clear()
    again = load_classes(store, config)
    assert len(wnids(again)) == 3 and "2021" in again.dropped[0].reason and not server.requests
    assert len(list(store.workspace.store.glob("imagenet_tars/*/*"))) == 3


def test_a_ban_halfway_stops_the_run_and_is_not_taken_for_absence(server, order, store, online, monkeypatch):
    monkeypatch.setattr(imagenet, "MAX_ABSENT", 3)
    config = online(classes={"dataset": "imagenet21k", "max_classes": 4})
    server.faults = {f"/imagenet/{wnid}.tar": [status(403)] for wnid in order[2:]}
    with pytest.raises(MVRAGError, match=r"cannot be had, and 1 can.*answered 403"):
        load_classes(store, config)
    server.faults.clear()
    assert wnids(load_classes(store, config)) == {order[0], *order[2:5]}


def test_a_wrong_address_does_not_walk_through_every_class(server, store, online):
    with pytest.raises(MVRAGError, match=r"100 ImageNet classes cannot be had, and 0 can.*answered 404"):
        load_classes(store, online(classes={"dataset": "imagenet21k", "max_classes": 50}))
    assert len(server.requests) == 100


def test_gated_shards_come_from_the_hub_with_a_token(server, store, online, monkeypatch):
    def gated(content):
        return lambda request: status(*((200, content) if request.headers["Authorization"] else (401,)))(request)

    server.files |= {HUB.format("timm/imagenet-w21-wds", name): gated(content) for name, content in shards().items()}
    config = online(classes={"dataset": "imagenet21k_hub", "hub_shards": 2})
    with pytest.raises(MVRAGError, match="hf auth login"):
        load_classes(store, config)
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    manifest = load_classes(store, config)
    assert wnids(manifest) == {BIRD, MACHINE, PERSON}
    store.workspace.write_manifest("image_classes", manifest)
    assert not any(b"hf_secret" in file.read_bytes() for file in store.workspace.root.rglob("*") if file.is_file())
