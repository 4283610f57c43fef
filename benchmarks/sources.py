"""The data stages beside the usual way of doing them, in CPU-seconds and wall time.

python -m benchmarks.sources download   beside the `objaverse` package (pip install objaverse), on loopback
python -m benchmarks.sources shards     one class of photos, beside a Pillow and WebDataset loop
python -m benchmarks.sources listing    photos with a .txt each, beside a loop that reads those as UTF-8
"""

import io
import multiprocessing
import os
import tempfile
import time
import urllib.request
from collections.abc import Callable
from contextlib import redirect_stdout
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import typer
from PIL import Image
from webdataset import TarWriter

from mvrag.config.loading import load_config
from mvrag.curation.class_subset import filter_classes
from mvrag.curation.shards import pack_classes
from mvrag.demo.concepts import invented_word
from mvrag.sources.objects.stage import load_objects
from mvrag.sources.photos.folder import list_photos
from mvrag.sources.photos.stage import load_classes
from mvrag.store import Manifest, Store, Workspace
from mvrag_model.backgrounds import clutter
from mvrag_model.tuning import tuned_process
from tests.support import layouts

app = typer.Typer(help=__doc__, add_completion=False)
CONNECTIONS = 8


def measure(name: str, count: int, work: Callable[[], object]) -> None:
    before = os.times()
    with Path(os.devnull).open("w") as silence, redirect_stdout(silence):
        work()
    *cpu, wall = np.subtract(os.times(), before)
    print(f"{name:42} {1000 * sum(cpu) / count:7.3g} CPU-ms each {count / wall:7.1f} a second")


def serve(files: dict[str, bytes], latency: float, handshakes: int) -> str:
    """In a process that is not waited for, so that its time counts for neither side."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def setup(self) -> None:
            time.sleep(handshakes * latency)
            super().setup()

        def do_GET(self) -> None:
            time.sleep(latency)
            self.send_response_only(200)
            self.send_header("Content-Length", str(len(files[self.path])))
            self.end_headers()
            self.wfile.write(files[self.path])

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        multiprocessing.Process(target=server.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}/hub"


@app.command()
def download(
    count: int = 120, megabytes: float = 4, latency: float = 0.05, handshakes: int = 0, earlier: int = 45_000
) -> None:
    """At the start of the paper's 90,000 objects, and halfway through. A new HTTPS connection takes two handshakes."""
    import objaverse

    # The package's address is fixed, so its workers must inherit the redirection to loopback.
    multiprocessing.set_start_method("fork")
    model = layouts.empty_glb(0) + os.urandom(round(megabytes * 1e6))
    hub, retrieve = serve(layouts.objaverse(count, lambda _: model), latency, handshakes), urllib.request.urlretrieve
    urllib.request.urlretrieve = lambda url, path: retrieve(hub + url.removeprefix("https://huggingface.co"), path)
    config = load_config(overrides={"objects": {"dataset": "objaverse", "keep_files": True}, "download.hub_url": hub})
    compute = config.compute.changed(connections=CONNECTIONS)
    with tempfile.TemporaryDirectory() as scratch:
        load_objects(Store(Workspace.create(Path(scratch, "imports")), compute), config)
        for present in (0, earlier):
            theirs, store = (
                Path(scratch, f"theirs{present}"),
                Store(Workspace.create(Path(scratch, str(present))), compute),
            )
            for index in range(present):
                folder = theirs / "glbs" / f"000-{index % 160:03}"
                folder.mkdir(parents=True, exist_ok=True)
                (folder / f"{index}.glb").touch()
                store.workspace.folder(f"kept_objects/{index % 256:02x}/{index}").mkdir(parents=True)
            objaverse._VERSIONED_PATH = str(theirs)
            measure(
                f"objaverse package, {present:,} on disk",
                count,
                lambda: objaverse.load_objects(objaverse.load_uids(), CONNECTIONS),
            )
            measure(f"mvrag, {present:,} on disk", count, lambda store=store: load_objects(store, config))


@app.command()
def shards() -> None:
    """Ours includes the scan that checks and hashes each photo."""
    for size, count in (((4000, 3000), 24), ((500, 375), 400)):
        with tempfile.TemporaryDirectory() as scratch:
            folder, rng = Path(scratch, "photos", "mug"), np.random.default_rng(0)
            folder.mkdir(parents=True)
            grain = Image.effect_noise(size, 40).convert("RGB")
            for index in range(count):
                Image.blend(clutter(512, rng).resize(size), grain, 0.1).save(folder / f"{index}.jpg", quality=90)
            label = f"{size[0]}×{size[1]}"
            measure(f"Pillow and WebDataset, {label}", count, lambda folder=folder: plain_shard(folder))
            measure(f"mvrag, {label}", count, lambda folder=folder: our_shard(folder))


@app.command()
def listing(count: int = 20_000) -> None:
    """What each `search --photos` and each run does first. No photo is opened."""
    with tempfile.TemporaryDirectory() as scratch, tuned_process():
        (folder := Path(scratch, "photos")).mkdir()
        for index in range(count):
            (folder / f"{index:06}.jpg").touch()
            (folder / f"{index:06}.txt").write_text(f"A photo of a {invented_word('listing', index)} on a table\n")
        store = Store(Workspace.create(Path(scratch, "work")), load_config().compute)
        measure("A loop", count, lambda: [one.with_suffix(".txt").read_text() for one in sorted(folder.rglob("*.jpg"))])
        for label in ("the first time", "again"):
            measure(f"mvrag, {label}", count, lambda: list_photos(store, folder))


def plain_shard(folder: Path, side: int = 384) -> None:
    with TarWriter(str(folder.parents[1] / "plain.tar")) as writer:
        for path in sorted(folder.iterdir()):
            image, encoded = Image.open(path).convert("RGB"), io.BytesIO()
            if (shrink := side / min(image.size)) < 1:
                image = image.resize((round(image.width * shrink), round(image.height * shrink)))
            image.save(encoded, "JPEG", quality=92)
            writer.write({"__key__": path.stem, "jpg": encoded.getvalue(), "json": {"class": folder.name}})


def our_shard(folder: Path) -> None:
    config = load_config(
        overrides={"profile": "paper", "classes.folder": str(folder.parent), "class_filter.judge": "none"}
    )
    store = Store(Workspace.create(folder.parents[1] / "work"), config.compute)
    photos = load_classes(store, config)
    pack_classes(store, config, photos, filter_classes(store, config, photos), Manifest([]))


if __name__ == "__main__":
    app()
