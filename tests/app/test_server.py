"""`mvrag serve` as a user runs it: one process, asked through its API and in a browser."""

import io
import json
import re
import signal
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import httpx2
import numpy as np
import pytest
import trimesh
from PIL import Image
from playwright.sync_api import expect

from mvrag.app import limits
from mvrag.common import MVRAGError
from mvrag.common.layout import PROJECT_ROOT
from mvrag.rendering.environment import environment_folder
from tests.support.lab import photo, write_photos
from tests.support.servers import Server
from tests.support.site import Site, answers, free_port, wait_for

PATIENCE = 180
MARKUP = "<img src=x onerror=alert(1)> ${alert(2)} {{7}}"
SETTINGS = """\
generation: {steps: 2, alpha: 0.5}
reconstruction: {resolution: 16, faces: 200, render_size: 32, texture_size: 64}
"""


@dataclass
class Served:
    root: Path
    url: str
    api: httpx2.Client

    def ended(self, job):
        while job["state"] in ("queued", "running"):
            job = self.api.get(f"/api/jobs/{job['id']}?wait=30").json()
        return job

    def generate(self, **order):
        return self.ended(self.api.post("/api/jobs", json=order).raise_for_status().json())

    def record(self, result_id):
        return json.loads((self.root / "outputs" / result_id / "record.json").read_bytes())


def jpeg(name="own"):
    photo(name, 0).convert("RGB").save(content := io.BytesIO(), "JPEG")
    return content.getvalue()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    root, port = tmp_path_factory.mktemp("served"), free_port()
    table = write_photos(root / "photos", ["red jug", "blue mug"], 6) / "metadata.jsonl"
    credit = {"author": MARKUP, "licence": "CC BY 4.0", "url": "https://photos.invalid/1"}
    table.write_text("\n".join(json.dumps(json.loads(line) | credit) for line in table.read_text().splitlines()))
    (root / "mvrag.yaml").write_text(SETTINGS)
    (root / "temporary").mkdir()
    # A cache of its own, but for Blender.
    blender = root / "cache/mvrag" / environment_folder().name
    blender.parent.mkdir(parents=True)
    blender.symlink_to(environment_folder())
    own = {"XDG_CACHE_HOME": str(root / "cache"), "TMPDIR": str(root / "temporary")}
    url = f"http://127.0.0.1:{port}"
    with (
        Site(root).started("serve", "--photos", "photos", "--model", "starter", "--port", port, **own) as process,
        httpx2.Client(base_url=url, timeout=PATIENCE) as api,
    ):
        wait_for(lambda: url in (root / "background.log").read_text() or process.poll() is not None)
        assert process.poll() is None, (root / "background.log").read_text()
        yield Served(root, url, api)
        process.send_signal(signal.SIGTERM)
        assert process.wait(PATIENCE) == 0 and not answers(port)
    assert "Traceback" not in (root / "background.log").read_text()
    assert not list((root / "temporary").glob("mvrag-*"))


@pytest.fixture(scope="module")
def jug(served):
    """The example of the manual, as it stands there."""
    [example] = re.findall(r"(?s)```python\n(.*?)```", (PROJECT_ROOT / "docs/serving.md").read_text())
    (served.root / "jug.jpg").write_bytes(jpeg())
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(served.root)
        exec(example.replace("http://127.0.0.1:7860", served.url), names := {})
    names["api"].close()
    return names["job"]["results"][0]


def test_the_manuals_example_gives_a_mesh_of_that_height_from_those_photos(served, jug):
    assert trimesh.load(served.root / "jug.glb").extents[1] == pytest.approx(0.25, rel=1e-3)
    captions = [one["caption"] for one in served.record(jug["id"])["references"]]
    assert captions[0] == "jug.jpg" and [caption[:7] for caption in captions[1:]] == ["red jug"] * 3
    assert "CC BY 4.0" in served.api.get(jug["files"]["credits.csv"]).text


def downloaded(served, result, *kinds):
    return {kind: served.api.get(result["meshes"][kind]).raise_for_status().content for kind in kinds}


def test_stl_and_obj_hold_the_same_mesh(served, jug, tmp_path):
    files = downloaded(served, jug, "glb", "stl", "obj")
    glb, stl = (trimesh.load_mesh(io.BytesIO(files[kind]), kind) for kind in ("glb", "stl"))
    zipfile.ZipFile(io.BytesIO(files["obj"])).extractall(tmp_path)
    obj = trimesh.load_mesh(tmp_path / "model.obj")
    assert np.allclose(stl.extents[[0, 2, 1]], glb.extents, atol=1e-5)
    assert np.allclose(obj.triangles, glb.triangles, atol=1e-5)
    assert np.allclose(obj.visual.uv[obj.faces], glb.visual.uv[glb.faces], atol=1e-5)
    assert np.array_equal(obj.visual.material.image, glb.visual.material.baseColorTexture)


@pytest.mark.long
def test_blender_writes_the_other_formats(served, jug):
    files = downloaded(served, jug, "fbx", "usdz")
    assert files["fbx"].startswith(b"Kaydara FBX")
    assert any(name.endswith(".png") for name in zipfile.ZipFile(io.BytesIO(files["usdz"])).namelist())


def test_clients_that_ask_at_once_each_get_their_own_result(served):
    orders = [{"prompt": ("red jug", "blue mug")[number % 2], "seeds": [100 + number // 2]} for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        results = [job["results"][0] for job in pool.map(lambda order: served.generate(**order), orders)]
    assert [{"prompt": one["prompt"], "seeds": [one["seed"]]} for one in results] == orders
    assert all(photo["caption"].startswith(one["prompt"]) for one in results for photo in one["references"])
    views = [served.api.get(one["files"]["view_0.png"]).content for one in results]
    [alone] = served.generate(**orders[3])["results"]
    assert len(set(views)) == 8 and served.api.get(alone["files"]["view_0.png"]).content == views[3]
    assert served.api.get("/api/results?containing=MUG+blue&limit=1").json() == [alone]


def test_a_cancelled_job_keeps_what_it_finished_and_leaves_no_draft(served):
    order = {"prompt": "cancelled jug", "photos": [], "seeds": list(range(8)), "mesh": True}
    running, waiting = (served.api.post("/api/jobs", json=order).json() for _ in range(2))
    assert waiting["ahead"] == 1 and served.api.delete(f"/api/jobs/{waiting['id']}").json()["state"] == "cancelled"
    wait_for(lambda: served.api.get(f"/api/jobs/{running['id']}").json()["results"])
    job = served.ended(served.api.delete(f"/api/jobs/{running['id']}").json())
    kept = {path.name for path in (served.root / "outputs").iterdir() if path.name.startswith(("cancelled", "."))}
    assert job["state"] == "cancelled" and kept == {result["id"] for result in job["results"]} != set()


def test_a_name_without_photos_and_photos_without_a_name(served):
    job = served.generate(prompt="axolotl")
    assert "text alone" in job["notes"][0] and job["results"][0]["references"] == []
    own = served.api.post("/api/photos?name=../../写真.jpg", content=jpeg()).json()
    [result] = served.generate(photos=[own["id"]], alpha=0.25)["results"]
    assert (result["prompt"], result["alpha"]) == ("an object", 0.25)
    assert result["references"][0]["caption"] == "../../写真.jpg"


def test_awkward_photos_can_be_uploaded_and_shown(served, shared):
    for file in (shared / "data/awkward_photos").glob("*.[!m]*"):
        own = served.api.post("/api/photos", params={"name": file.name}, content=file.read_bytes())
        assert Image.open(io.BytesIO(served.api.get(own.raise_for_status().json()["preview"]).content)).format == "JPEG"


@pytest.mark.parametrize(
    ("path", "sent", "status", "message"),
    [
        ("jobs", {"json": {"prompt": " \n"}}, 422, "^Type the name of an object, or add photos of it.$"),
        ("jobs", {"data": {"prompt": "jug"}}, 422, "Content-Type: application/json"),
        ("search", {"json": {"prompt": ""}}, 422, "Type the name"),
        ("jobs", {"json": {"prompt": "x" * 501}}, 422, "prompt: .* at most 500"),
        ("jobs", {"json": {"prompt": "jug", "seeds": [0] * 9}}, 422, "seeds: .* at most 8"),
        ("jobs", {"json": {"prompt": "jug", "seed": 1}}, 422, "seed: Extra"),
        ("jobs", {"json": {"prompt": "jug", "height": 0}}, 422, "height: "),
        ("jobs", {"json": {"prompt": "jug", "photos": ["photos/red_jug/0.png"]}}, 404, "upload it again"),
        ("jobs", {"content": b" " * (limits.BODY_BYTES + 1)}, 413, "limit of 1 MB"),
        ("photos?name=cut.jpg", {"content": jpeg()[:700]}, 422, "^cut.jpg cannot be read"),
        ("photos?name=empty.png", {"content": b""}, 422, "^empty.png is not a picture"),
        ("photos", {"content": bytes(limits.UPLOAD_MEGABYTES * 2**20 + 1)}, 413, "limit of 50 MB"),
        ("results/none/mesh", {}, 404, "no result none"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(served, path, sent, status, message):
    response = served.api.post(f"/api/{path}", **sent)
    assert response.status_code == status and re.search(message, response.json()["detail"])


def test_no_other_file_is_served(served, jug):
    private, folder = served.root / "record.json", served.root / "outputs" / jug["id"]
    private.write_text("private")
    (folder / "notes.txt").write_text("private")
    (folder / "view_9.png").symlink_to(private)
    (served.root / "outputs/linked").symlink_to(served.root)
    results = ["%2e%2e/record.json", "linked/record.json", "%00/record.json", f"{'x' * 300}/record.json"]
    results += [f"{jug['id']}/{name}" for name in ("notes.txt", "view_9.png", "..%2f..%2frecord.json")]
    paths = [*(f"/api/results/{one}" for one in results), f"/gradio_api/file={private}", f"/static/{private}"]
    assert [path for path in paths if served.api.get(path).status_code not in (403, 404)] == []
    assert served.api.post("/gradio_api/upload", files={"files": jpeg()}).status_code == 404


def test_no_address_is_fetched(served, serve):
    elsewhere = Server(serve)
    file = {"path": f"{elsewhere.url}/photo.jpg", "meta": {"_type": "gradio.FileData"}}
    event = {"data": [file, file], "fn_index": 0, "session_hash": "test"}
    assert served.api.post("/gradio_api/queue/join", json=event).status_code == 422
    assert {served.api.get(f"/gradio_api/{route}={file['path']}").status_code for route in ("file", "proxy")} == {404}
    assert elsewhere.requests == [] and served.api.get("/config").json()["analytics_enabled"] is False


@pytest.mark.parametrize(
    ("path", "headers", "status"),
    [
        ("/api/results", {"Host": "rebound.invalid"}, 403),
        ("/api/results", {"Host": "localhost.rebound.invalid"}, 403),
        ("/api/results", {"Origin": "http://127.0.0.1:1"}, 403),
        ("/api/results", {"Origin": "null"}, 403),
        ("/api/results", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}, 403),
        ("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}, 200),
        ("/api/openapi.json", {"Host": "localhost:9000", "Origin": "http://localhost:9000"}, 200),
    ],
)
def test_other_sites_are_refused_but_a_link_and_a_tunnel_work(served, path, headers, status):
    assert served.api.get(path, headers=headers).status_code == status


def test_a_busy_port_is_named(mvrag):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(MVRAGError, match="another with --port"):
        mvrag("serve", "--model", "starter", "--port", taken.getsockname()[1])


@pytest.mark.parametrize(("width", "seed"), [(1280, 11), (360, 12)], ids=["desktop", "phone"])
def test_from_a_name_to_a_downloaded_mesh(served, browser, width, seed):
    problems, name = [], f"red jug {MARKUP}"
    with browser.new_context(viewport={"width": width, "height": 800}, is_mobile=width < 500) as context:
        context.set_default_timeout(1000 * PATIENCE)
        page = context.new_page()
        context.on("request", lambda request: served.url in request.url or problems.append(request.url))
        page.on("pageerror", problems.append)
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        # What the page's own policy blocks is never requested, but is logged.
        page.on("console", lambda said: said.type == "error" and "422" not in said.text and problems.append(said.text))

        def press(label):
            page.get_by_role("button", name=label, exact=True).click()

        def shows(text, within="body"):
            page.locator(within).get_by_text(text).first.wait_for()

        def upload(file, content):
            page.locator("[type=file]").set_input_files({"name": file, "mimeType": "image/jpeg", "buffer": content})

        page.goto(served.url)
        shows("toy-sized")
        press("Generate")
        shows("Type the name of an object, or add photos of it.", "#status")
        upload("cut.jpg", jpeg()[:700])
        shows(re.compile("cut.jpg cannot be read .* Replace or remove it"))

        page.get_by_label("Name", exact=True).fill("blue mug")
        page.keyboard.press("Enter")
        page.get_by_label("Use blue mug").first.uncheck()
        page.get_by_label("Name", exact=True).fill("red jug")
        press("Find photos")
        found = page.get_by_label("Use red jug")
        found.nth(1).uncheck()
        shows(f"{MARKUP} · CC BY 4.0", "#found")
        press("Find more")
        found.nth(5).wait_for()
        assert [box.is_checked() for box in found.all()] == [True, False, True, True, False, False]
        ticked = [box.get_attribute("aria-label")[4:] for box in found.all() if box.is_checked()]
        upload(f"{name}.jpg", jpeg())
        page.get_by_label("First seed").fill(str(seed))
        page.get_by_label("Height in m").fill("0.4")
        page.get_by_label("Make a mesh of each").set_checked(width > 500)
        page.get_by_label("Seeds").click()
        page.get_by_role("option", name="1" if width > 500 else "2").click()
        press("Generate")
        if width < 500:
            page.get_by_role("button", name=re.compile(f"red jug seed {seed + 1}$")).click()
            shows(f"seed {(seed := seed + 1)}", "#stage")
            press("Make the mesh")
        shows(re.compile(rf"seed {seed}\s+· \d+ triangles"), "#stage")

        canvas = page.frame_locator("#stage iframe").locator("canvas[data-ready]")
        before = canvas.screenshot()
        canvas.press("ArrowLeft")
        assert canvas.screenshot() != before
        with page.expect_download() as download:
            page.get_by_role("link", name="GLB").click()
        assert download.value.suggested_filename == f"red-jug-seed{seed}.glb"
        assert trimesh.load(download.value.path(), "glb").extents[1] == pytest.approx(0.4, rel=1e-3)
        used = [one["caption"] for one in served.record(f"red-jug-seed{seed}")["references"]]
        assert used == [f"{name}.jpg", *ticked]
        assert page.evaluate("document.documentElement.scrollWidth") <= width

        page.get_by_placeholder("Filter by name").press_sequentially("zq")
        shows("No result has that name.")
        expect(page.get_by_role("button", name="Generate")).to_be_enabled()
    assert problems == []
