"""Using the library leaves the user's process as it was."""

import subprocess
import sys

from tests.support.lab import write_photos

CODE = """
import gc, os, sys, warnings
from pathlib import Path

import numpy, pillow_heif
from PIL import Image

Image.init()
def state():
    return gc.get_threshold(), list(warnings.filters), dict(os.environ), list(Image.ID), list(sys.path)

before = state()
import mvrag
from mvrag.retrieval.library import Library

pillow_heif.from_pillow(Image.new("RGB", (16, 16), "red")).save("photo.heic")
assert mvrag.load_image("photo.heic").getpixel((8, 8))[0] > 250
assert len(Library.of_folder(Path("photos")).retriever.references("red jug")) == 2
assert state() == before, [(old, new) for old, new in zip(before, state()) if old != new]
"""


def test_reading_photos_and_searching_change_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    write_photos(tmp_path / "photos", ["red jug"], 2)
    done = subprocess.run([sys.executable, "-c", CODE], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
