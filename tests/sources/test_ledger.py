"""Every file of a source is used, rejected or counted as skipped, and the licence filter holds."""

import json
import os

import pytest
from dagster import DagsterInstance

from mvrag.sources.ledger import other_counts
from mvrag.sources.licences import licence_name
from mvrag.sources.objects.stage import load_objects
from mvrag.sources.photos.stage import load_corpus
from tests.support import layouts
from tests.support.layouts import picture
from tests.support.site import Site

OBJECTS = {
    "box.obj": b"mtllib box.mtl\nv 0 0 0\n",
    "box.mtl": b"newmtl a\nmap_Kd wood.png\n",
    "wood.png": picture(1),
    "preview.png": picture(2),
    "free.stl": b"solid a",
    "paid.stl": b"solid b",
    "chair.blend": b"",
    "old/table.off": b"",
    "old/stool.OFF": b"",
    ".DS_Store": b"",
    "metadata.csv": b"file,licence,Up,front\nfree.stl,CC-BY-4.0,z,-y\npaid.stl,CC-BY-NC-4.0,,\n",
}


def types(facts):
    return {one["type"]: one["files"] for one in facts["skipped"]}


def test_the_photos_of_several_folders_add_up(store, configure, tmp_path):
    members = {"1.jpg": picture(3), "1.txt": b"a cat", "1.cls": b"3", "2.txt": b"alone", "3.jpg": b"no"}
    first = {"tent/kept.jpg": picture(1), "tent/kept.txt": b"a tent", "tent/half.jpg": b"\xff\xd8", "tent/f": b""}
    first |= {"tent/half.txt": b"0 0.5 0.5 0.1 0.1", "tent/DSC_1.CR2": b"", "Thumbs.db": b""}
    second = {"0.tar": layouts.tar(members), "cut.tar": b"no tar", "DSC_2.cr2": b""}
    folders = [layouts.write(tmp_path / name, files) for name, files in {"one": first, "two": second}.items()]
    for _ in "computed", "reused":
        manifest = load_corpus(store, configure(corpus={"folders": folders}))
        assert (manifest.usable_count, manifest.counts["rejected"], manifest.facts["side_files"]) == (2, 3, 3)
        assert types(manifest.facts) == {".cr2": 2, ".txt": 2, ".cls": 1, "no suffix": 1, "hidden or system": 1}
        assert len(manifest.rows) + sum(other_counts(manifest.facts).values()) == len(first | second | members)


def test_a_folder_that_cannot_be_opened_costs_only_itself(store, configure, tmp_path, monkeypatch):
    folder = layouts.write(tmp_path / "disk", {"a.stl": b"solid", "lost+found/1.stl": b"", "private/2.stl": b""})
    os.mkfifo(folder / "pipe.stl")
    scandir = os.scandir

    # Permissions do not bind root, who runs the tests in a container.
    def refusing(path):
        if str(path).endswith(("lost+found", "private")):
            raise PermissionError(13, "Permission denied")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    manifest = load_objects(store, configure(objects={"folder": folder}))
    assert {row.id: row.state for row in manifest.rows} == {"a.stl": "computed", "private/": "rejected"}
    assert types(manifest.facts) == {"hidden or system": 2}


def test_objects_add_up_in_the_log_the_status_and_the_ui_and_a_filter_is_no_loss(tmp_path):
    site = Site(tmp_path)
    layouts.write(tmp_path / "models", OBJECTS)
    run = ("run", "objects", "--objects", "models", "--profile", "demo")
    log = site.call(*run).stderr
    assert "objects: 3 computed, 3 side files, 5 skipped" in log
    assert "Skipped chair.blend. Export it from Blender" in log and "Skipped 2 files (.off), such as old/" in log

    site.call(*run, "--set", "objects.licences=[cc0, by]")
    rows = {row.id: row for row in site.workspace.read_manifest("objects").rows}
    assert [name for name, row in rows.items() if row.usable] == ["free.stl"]
    assert [rows["free.stl"].facts[name] for name in ("caption", "up", "front")] == ["free", "z", "-y"]
    assert "CC-BY-NC-4.0" in rows["paid.stl"].reason and "no licence" in rows["box.obj"].reason
    assert sum(json.loads(site.call("status", "--json").stdout)["objects"].values()) == len(OBJECTS)
    with DagsterInstance.from_config(str(site.workspace.root / "dagster")) as instance:
        [key] = instance.all_asset_keys()
        shown = instance.get_latest_materialization_event(key).asset_materialization.metadata
    assert [shown[name].value for name in ("files", "rejected", "side_files", "skipped")] == [len(OBJECTS), 2, 3, 5]
    assert shown["skipped, by type"].records[0].data["type"] == ".off"


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("CC-BY-4.0 (http://creativecommons.org/licenses/by/4.0/)", "by"),
        ("https://creativecommons.org/licenses/by-sa/3.0/de/deed.en", "by-sa"),
        ("CC Attribution-NonCommercial-NoDerivs", "by-nc-nd"),
        ("CC-BY-NC4.0", "by-nc"),
        ("CCBYNC", "by-nc"),
        ("CC BY 4.0 NC", "by-nc"),
        ("CC BY / CC BY-NC", "by-nc"),
        ("CC0 1.0 Universal", "cc0"),
        ("CC0 / CC BY-NC", "cc0 cc by nc"),
        ("CC BY, editorial use only", "cc by editorial use only"),
        ("CC BY 非商用", "cc by 非商用"),
        ("by permission of the museum", "by permission of the museum"),
        ("not public domain", "not public domain"),
    ],
)
def test_no_licence_passes_for_a_freer_one(text, name):
    assert licence_name(text) == name
