"""A user's folder: a small catalogue, photos, a settings file and a work folder, driven through the commands."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import psutil
import pytest
from filelock import FileLock
from PIL import ImageDraw

from mvrag.demo.concepts import concept, write_object
from mvrag.store import Workspace
from mvrag.store.cache import CHECKSUMS
from mvrag_model.backgrounds import clutter

BIN = Path(sys.executable).parent
TIMED = re.compile(r"tfevents|^record\.json$")
CONCEPTS = [concept("tests", index) for index in range(8)]
SETTINGS = """\
profile: demo
objects: {folder: objects}
corpus: {folders: photos}
class_filter: {judge: none, min_photos: 3}
benchmark: {max_cases: 2, known_cases: 1, held_out_share: 0.5}
base_model: {checkpoint: starter}
training: {steps: 2, batch_size: 2, learning_rate: 5.0e-5}
generation: {steps: 2, probe_steps: 1}
evaluation: {reconstructed_cases: 1}
compute: {workers: 1}
"""


@dataclass
class Site:
    root: Path
    bin: Path = BIN

    @classmethod
    def create(cls, root):
        site = cls(root)
        (root / "objects").mkdir(parents=True)
        for one in CONCEPTS[:6]:
            site.add_object(one)
            site.add_photos(one)
        (root / "mvrag.yaml").write_text(SETTINGS)
        return site

    def copy(self, root):
        shutil.copytree(self.root, root)
        return Site(root)

    def add_object(self, one, instance=0):
        write_object(one, self.root / "objects" / f"{one.name}.glb", instance)

    def add_photos(self, one):
        folder = self.root / "photos" / one.name
        folder.mkdir(parents=True)
        for index in range(4):
            photo = clutter(64, np.random.default_rng([CONCEPTS.index(one), index]))
            ImageDraw.Draw(photo).ellipse((12, 8, 52, 56), tuple(round(255 * value) for value in one.colours[0]))
            photo.save(folder / f"{index}.jpg")

    @property
    def workspace(self):
        return Workspace(self.root / "work")

    def options(self, **environment):
        """The tag finds every descendant, also one that has lost its parent."""
        own = {"XDG_CONFIG_HOME": str(self.root), "MVRAG_TEST_SITE": str(self.root)}
        return {"cwd": self.root, "env": os.environ | own | environment, "text": True}

    def call(self, *arguments, program="mvrag", check=True, **environment):
        command = [self.bin / program, *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, timeout=900, **self.options(**environment))
        assert not (check and result.returncode), result.stderr[-3000:]
        return result

    @contextmanager
    def started(self, *arguments, **environment):
        with (self.root / "background.log").open("a") as log:
            command = [self.bin / "mvrag", *map(str, arguments)]
            process = subprocess.Popen(command, stdout=log, stderr=log, **self.options(**environment))
        try:
            yield process
        finally:
            for left in self.processes():
                with suppress(psutil.NoSuchProcess):
                    left.kill()
            process.wait()

    def processes(self):
        found = psutil.process_iter(["environ"])
        return [one for one in found if (one.info["environ"] or {}).get("MVRAG_TEST_SITE") == str(self.root)]

    def run(self, *arguments):
        """What each asset computed, for those that ran and computed anything."""
        before = time.time_ns()
        self.call("run", *arguments)
        status = json.loads(self.call("status", "--json").stdout)
        ran = [name for name in status if self.workspace.manifest_path(name).stat().st_mtime_ns > before]
        assert ran
        return {name: status[name]["computed"] for name in ran if status[name]["computed"]}

    def outputs(self):
        """Each asset's files by content, leaving out those that record a time."""
        workspace, found = self.workspace, {}
        for asset in workspace.headers().keys() - {"bm25_index", "eval_report"}:
            for item in workspace.read_manifest(asset).items:
                listing = workspace.folder(item.key) / CHECKSUMS
                files = json.loads(listing.read_bytes()) if listing.exists() else {}
                found |= {(asset, item.id, name): content for name, content in files.items() if not TIMED.search(name)}
                found[asset, item.id, ""] = item.key, item.facts.get("scores")
        return found | json.loads((workspace.root / "reports/latest/scores.json").read_bytes())


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.2)
    return value


def free_port():
    """The next port is free too."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as first, suppress(OSError, OverflowError):
            socket.create_server(("127.0.0.1", first.getsockname()[1] + 1)).close()
            return first.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """The whole pipeline, run once for all of pytest's workers. Tests that change it take `site`."""
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "finished"
    with FileLock(root.with_suffix(".lock")):
        if not root.exists():
            Site.create(root).call("run")
    return Site(root)


@pytest.fixture
def site(finished, tmp_path):
    return finished.copy(tmp_path / "site")


@pytest.fixture
def new_site(tmp_path):
    return Site.create(tmp_path / "new")
