import hashlib
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mvrag.common import MVRAGError
from mvrag.common.images import read_rgba
from mvrag.common.seeds import rank, seeded_sample
from mvrag.sources.licences import licence_name
from mvrag.sources.objects.stage import load_objects, render_stage
from mvrag.views import read_cameras, view_path
from mvrag_model.cameras import orthogonal_cameras
from tests.support import layouts
from tests.support.layouts import HUB, glb_path, uid
from tests.support.servers import status, trickle


@pytest.fixture
def load(server, store, online):
    server.files |= layouts.objaverse(12)

    def load(seed=0, download=None, **objects):
        server.requests.clear()
        defaults = {"dataset": "objaverse", "keep_files": True}
        return load_objects(store, online(download or {}, seed=seed, objects=defaults | objects))

    return load


def ids(manifest):
    return {item.id for item in manifest.items}


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.text("abcd", max_size=2), max_size=40), st.integers(1, 8))
def test_a_sample_is_the_lowest_ranks_whatever_the_order(names, count):
    expected = sorted(sorted(set(names), key=lambda name: rank(3, name))[:count])
    assert [name for (name,) in seeded_sample(zip(names), count, 3)] == expected


def test_only_the_sample_is_fetched_and_a_larger_one_contains_it(server, load):
    one = load(count=1)
    assert len(server.asked("glbs/")) == len(server.asked("metadata/")) == 1
    five = load(count=5)
    assert ids(one) < ids(five) and len(server.asked("glbs/")) == 4
    assert five.counts == {"computed": 4, "reused": 1, "rejected": 0, "failed": 0}
    assert load(count=5).digest == five.digest and not server.requests
    assert ids(load(seed=1, count=5)) != ids(five)


def test_objects_have_a_caption_or_their_name_and_credits(server, store, load):
    server.files |= layouts.objaverse(14)
    rows = {row.id: row for row in load().rows}
    assert rows[uid(2)].facts["caption"] == 'A "fine" thing, number 2'
    facts = rows[uid(1)].facts
    assert (facts["caption"], facts["licence"], facts["author"]) == ("Model 1", "by-nc", "maker1")
    assert (store.workspace.root / facts["file"]).read_bytes() == layouts.empty_glb(1)
    assert rows[uid(3)].usable
    assert "age-restricted" in rows[uid(13)].reason and not server.asked(uid(13))


def test_the_licence_filter_comes_before_the_sample(load):
    chosen = load(count=5, licences=["CC0", "CC BY 4.0"]).items
    assert len(chosen) == 5 and {item.facts["licence"] for item in chosen} == {"cc0", "by"}
    with pytest.raises(MVRAGError, match="Choose from: by, by-nc, by-sa, cc0"):
        load(licences=["free"])


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("by-nc-sa", "by-nc-sa"),
        ("Creative Commons - Attribution - Non-Commercial - Share Alike", "by-nc-sa"),
        ("Attribution-NonCommercial-NoDerivs License", "by-nc-nd"),
        ("creativecommons.org/licenses/by-sa/3.0/", "by-sa"),
        ("Creative Commons Zero v1.0 Universal", "cc0"),
        ("MIT No Attribution", "mit no attribution"),
        ("MIT License", "mit"),
        (None, "unknown"),
    ],
)
def test_licence_spellings(text, name):
    assert licence_name(text) == name


def test_faults_store_nothing_and_the_next_run_retries_only_them(server, store, load):
    whole = layouts.empty_glb(0)
    faults = [
        status(401),
        status(404),
        status(429),
        status(200, b"<html>Sorry</html>"),
        status(200, b'{"error": "Sorry"}'),
        status(200, whole[:100], Content_Length=len(whole)),
        status(200, whole[:100], Content_Length=None),
    ]
    server.faults = {glb_path(index): [fault] * 2 for index, fault in enumerate(faults)}
    first = load()
    assert {row.id for row in first.rows if row.state == "failed"} == set(map(uid, range(7)))
    assert "7 of the 12 items of objects failed" in str(first.problem("objects", 0.1, False))
    assert len(list(store.workspace.store.rglob("*.glb"))) == 5

    server.faults = {glb_path(0): [trickle(b"HTTP/1.0 200 OK\r\n\r\nglTF")]}
    assert load(download={"timeout": 1, "attempts": 1}).counts == {
        "computed": 6,
        "reused": 5,
        "rejected": 0,
        "failed": 1,
    }
    assert sorted(server.asked()) == sorted(map(glb_path, range(7)))


@pytest.mark.parametrize("name", ["object-paths", "metadata/000-001", "Cap3D_automated"])
def test_an_error_page_in_place_of_a_list_stops_the_run_and_is_not_kept(server, load, name):
    [path] = [path for path in server.files if name in path]
    server.faults[path] = [status(200, b"<html>Sorry, try later</html>\n")] * 2
    with pytest.raises(MVRAGError, match=f"Cannot get .*{name}.*error page"):
        load()
    assert len(load().items) == 12


@pytest.fixture
def xl(server, load):
    def row(address, source, content, licence="MIT License", metadata="{}"):
        names = ("fileIdentifier", "source", "license", "fileType", "sha256", "metadata")
        values = (address, source, licence, address.rpartition(".")[2], hashlib.sha256(content).hexdigest(), metadata)
        return dict(zip(names, values, strict=True))

    github = "https://github.com/ada/toys/blob/abc123"
    parts = {
        "sketchfab": [row(f"https://sketchfab.com/3d-models/{uid(2)}", "sketchfab", b"", "cc0") | {"fileType": "glb"}],
        "smithsonian": [row("https://3d-api.si.edu/content/a.glb", "smithsonian", b"a", "cc0", '{"title": "A skull"}')],
        "github": [
            row(f"{github}/my models/red_car #2.fbx", "github", b"car"),
            row(f"{github}/gone.glb", "github", b"gone", None),
            row(f"{github}/changed.glb", "github", b"before"),
            row(f"{github}/scene.blend", "github", b"scene"),
            row(f"{server.url}/elsewhere.glb", "github", b"elsewhere"),
        ],
    }
    for part, rows in parts.items():
        server.files[HUB.format("allenai/objaverse-xl", f"{part}/{part}.parquet")] = layouts.parquet(rows)
    server.files |= {
        "/smithsonian/content/a.glb": b"a",
        "/github/ada/toys/abc123/my models/red_car #2.fbx": b"car",
        "/github/ada/toys/abc123/changed.glb": b"after",
    }
    return parts


def test_xl_takes_each_part_from_its_own_host(server, load, xl):
    manifest = load(dataset="objaverse_xl")
    assert {(item.facts["caption"], item.facts["author"], item.facts["licence"]) for item in manifest.items} == {
        ('A "fine" thing, number 2', "maker2", "cc0"),
        ("A skull", "Smithsonian Institution", "cc0"),
        ("red car #2", "ada", "mit"),
    }
    assert manifest.counts["rejected"] == 3 and not manifest.problem("objects", 0.1, False)
    assert not server.asked("elsewhere") and not server.asked("blend")
    assert len(load(dataset="objaverse_xl", licences=["cc0"]).rows) == 2


def test_xl_from_a_list_of_ones_own(server, load, xl, tmp_path):
    layouts.write(
        tmp_path, {"mine.parquet": layouts.parquet(xl["github"][:1]), "bad.parquet": layouts.parquet([{"a": 1}])}
    )
    assert len(load(dataset="objaverse_xl", xl_list=str(tmp_path / "mine.parquet")).items) == 1
    assert not server.asked(".parquet")
    with pytest.raises(MVRAGError, match="lacks the column"):
        load(dataset="objaverse_xl", xl_list=str(tmp_path / "bad.parquet"))


@pytest.fixture
def gobjaverse(server, store, online):
    server.files |= layouts.objaverse(4)
    index = {f"0/{100 + number}": f"000-{number:03}/{uid(number)}.glb" for number in range(4)}
    server.files["/gobjaverse/gobjaverse_280k_index_to_objaverse.json"] = json.dumps(index).encode()

    def render(**objects):
        config = online(objects={"dataset": "gobjaverse"} | objects, render={"size": 32})
        return render_stage(store, config, load_objects(store, config))

    return render


def test_ready_made_renders_keep_their_cameras(server, store, gobjaverse):
    for number in range(3):
        base = f"/gobjaverse/objaverse/0/{100 + number}/campos_512_v4"
        server.files |= {f"{base}/{name}": content for name, content in layouts.gobjaverse_views().items()}
    renders = gobjaverse()
    assert renders.counts["failed"] == 1 and not server.asked(".glb")
    assert len(server.asked(".png")) == sum(item.facts["views"] for item in renders.items) >= 18
    for item in renders.items:
        cameras, front = read_cameras(store.folder(item))
        trained_with = orthogonal_cameras(cameras[0].elevation, cameras[0].azimuth - front + 90)
        for position, pose in enumerate(trained_with):
            view = read_rgba(view_path(store.folder(item), position))
            given = layouts.gobjaverse_camera(view.getpixel((0, 0))[0] // 5)
            columns = np.array([given[name] for name in ("x", "y", "z", "origin")]).T * [1, -1, -1, 1 / 1.8]
            np.testing.assert_allclose(pose[:3], columns, atol=1e-5)
            assert view.size == (32, 32)


def test_ready_made_renders_in_each_layout_on_disk(server, gobjaverse, tmp_path):
    views, folder = layouts.gobjaverse_views(), tmp_path / "renders"
    layouts.write(folder / "0/100/campos_512_v4", views)
    layouts.write(folder / "0/101", views)
    archive = layouts.tar({f"102/campos_512_v4/{name}": content for name, content in views.items()})
    layouts.write(folder, {"0/102.tar": archive[:5000]})
    assert gobjaverse(gobjaverse_folder=str(folder)).counts == {"computed": 2, "reused": 0, "rejected": 1, "failed": 0}
    layouts.write(folder, {"0/102.tar": archive})
    assert len(gobjaverse(gobjaverse_folder=str(folder)).items) == 3
    assert not server.asked("campos")


def test_the_licence_filter_holds_for_ready_made_renders_and_where_xls_list_is_wrong(server, store, online, gobjaverse):
    def licences(**objects):
        rows = load_objects(store, online(objects={"licences": ["cc0"], **objects})).rows
        return {row.id: row.facts["licence"] for row in rows if row.usable}

    assert licences(dataset="gobjaverse") == {uid(2): "cc0"}
    row = {"source": "sketchfab", "license": "cc0", "fileType": "glb", "sha256": "", "metadata": "{}"}
    listed = [row | {"fileIdentifier": f"https://sketchfab.com/3d-models/{uid(index)}"} for index in (1, 2)]
    server.files[HUB.format("allenai/objaverse-xl", "sketchfab/sketchfab.parquet")] = layouts.parquet(listed)
    assert licences(dataset="objaverse_xl", xl_parts=["sketchfab"]) == {uid(2): "cc0"}
