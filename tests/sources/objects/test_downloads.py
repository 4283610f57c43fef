"""Objects pass through the disk on their way to Blender."""

import json
import shutil
import struct
from contextlib import suppress
from functools import cache

import psutil
import pytest
import trimesh

from mvrag.common import MVRAGError
from mvrag.rendering.worker import BlenderWorker
from mvrag.sources.objects.downloads import INCOMING, NOTES, waiting_files
from mvrag.sources.objects.stage import load_objects, render_stage
from mvrag.store import Job, Task
from mvrag.store.upkeep import collect_garbage, verify
from tests.support import layouts
from tests.support.layouts import glb_path, uid
from tests.support.servers import status
from tests.support.site import Site, wait_for

SMALL = {"size": 32, "denoise": False, "random_views": 0}
PADDING = 10**6


@cache
def glb(index):
    """A box, and a chunk that readers pass over."""
    box = trimesh.creation.box((1, 2, 1 + index)).export(file_type="glb")
    rest = box[12:] + struct.pack("<I4s", PADDING, b"PADS") + bytes(PADDING)
    return box[:8] + struct.pack("<I", 12 + len(rest)) + rest


@pytest.fixture
def render(server, store, online, blender, monkeypatch):
    server.files |= layouts.objaverse(3, glb)
    monkeypatch.setattr("mvrag.rendering.stage.BlenderWorker", lambda threads: blender)
    monkeypatch.setattr(BlenderWorker, "close", lambda self: None)

    def render(keep_files=False, **settings):
        server.requests.clear()
        config = online(objects={"dataset": "objaverse", "keep_files": keep_files}, render=SMALL | settings)
        store.workspace.write_manifest("objects", objects := load_objects(store, config))
        store.workspace.write_manifest("renders", renders := render_stage(store, config, objects))
        return renders

    return render


def on_disk(store):
    return list(store.workspace.root.rglob("*.glb"))


def test_a_file_is_fetched_only_for_a_render_that_is_missing(server, store, render):
    first = render()
    assert first.counts["computed"] == len(server.asked("glbs/")) == 3 and not on_disk(store)
    assert not verify(store.workspace) and not collect_garbage(store.workspace, dry_run=False)
    assert render().digest == first.digest and not server.requests

    store.folder(first.items[1]).joinpath("view_0.png").write_bytes(b"damaged")
    assert len(verify(store.workspace)) == 1
    assert render().digest == first.digest and server.asked() == [glb_path(1)]


def test_a_file_that_comes_again_must_be_the_same(server, store, render):
    render()
    server.files[glb_path(0)] = glb(7)
    server.faults = {glb_path(1): [b"<html>Busy</html>"], glb_path(2): [status(404)]}
    changed, same, gone = render(size=24).rows
    assert "no longer the file" in changed.reason and NOTES in changed.reason
    assert (same.state, gone.state) == ("computed", "failed") and not on_disk(store)
    server.files[glb_path(0)] = glb(0)
    assert render(size=24).counts == {"computed": 2, "reused": 1, "rejected": 0, "failed": 0}


def test_a_file_over_a_limit_is_not_fetched_again_until_the_limit_changes(server, render):
    assert render(max_faces=5).counts["rejected"] == 3
    assert "max_faces" in render(max_faces=5).rows[0].reason and not server.requests
    assert render().counts["computed"] == 3


def test_kept_files_serve_other_settings_until_they_are_given_up(server, store, render):
    passing = render()
    assert render(keep_files=True).digest == passing.digest and len(on_disk(store)) == 3
    assert render(keep_files=True, size=24).counts["computed"] == 3 and not server.requests
    collect_garbage(store.workspace, dry_run=False)
    assert len(on_disk(store)) == 3
    assert render(size=24).counts["reused"] == 3
    collect_garbage(store.workspace, dry_run=False)
    assert not on_disk(store)


def test_files_that_an_earlier_release_stored_are_used_and_kept(server, store, render):
    def as_released(index, out):
        (out / "object.glb").write_bytes(glb(index))
        return {"file": "object.glb"}

    [stored] = store.map(Task("object_files", as_released), [Job(uid(0), uid(0), 0)])
    assert stored.key == "object_files/f0/f00ee75b23268c491610ad693f4d7740"
    first = render()
    assert first.items[0].facts["content"] == stored.key and not server.asked(uid(0))
    assert render(keep_files=True).counts["reused"] == 3 and not server.asked(uid(0))
    render()
    collect_garbage(store.workspace, dry_run=False)
    assert on_disk(store) == [store.folder(stored) / "object.glb"]

    shutil.rmtree(store.workspace.store / "object_files")
    assert render().digest == first.digest and not server.requests


def test_the_demos_objects_take_no_licence_filter(store, configure):
    with pytest.raises(MVRAGError, match=r"Unset objects\.licences"):
        load_objects(store, configure(objects={"licences": ["cc0"]}))


def test_the_disk_holds_a_few_files_and_a_killed_run_fetches_no_finished_one_again(server, addresses, online, tmp_path):
    count, site, work, waiting = 24, Site(tmp_path), tmp_path / "work", []
    settings = {"objects": {"dataset": "objaverse"}, "render": SMALL, "compute": {"workers": 2, "connections": 2}}
    (tmp_path / "mvrag.yaml").write_text(json.dumps(settings | {"profile": "demo", "download": addresses}))

    def counting(content):
        """The disk fills only after a request, so the peak is the highest count at one."""

        def answer(request):
            waiting.append(len(list(work.glob(f"{INCOMING}/*"))))
            status(200, content)(request)

        return answer

    server.files |= layouts.objaverse(count, lambda index: counting(glb(index)))

    def rendered():
        return len(list(work.glob(f"store/renders/*/{'?' * 32}")))

    with site.started("run", "renders"):
        wait_for(lambda: rendered() >= 8)
        for process in site.processes():
            with suppress(psutil.NoSuchProcess):
                process.kill()
    finished, whole = rendered(), len(list(work.glob(f"{INCOMING}/*/object.glb")))
    assert finished < count - 1
    before = set(server.asked("glbs/"))
    server.requests.clear()

    assert site.run("renders") == {"renders": count - 1 - finished}
    again = server.asked("glbs/")
    # A file may lie whole beside its finished render, if the kill came between the two.
    assert count - 1 - finished - whole <= len(again) <= count - 1 - max(finished, len(before) - 2)
    assert len(before.intersection(again)) <= 2, "only those that were on their way"
    # What the killed run left of each worker and connection goes when the next one ends.
    assert max(waiting) <= waiting_files(online(**settings)) + 4 < count / 2 and not list(work.rglob("*.glb"))
