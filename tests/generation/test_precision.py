import json
import logging
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mvrag.common.progress import progress


def made(mvrag, *options):
    folder = Path(mvrag("generate", *options).strip())
    return folder, json.loads((folder / "record.json").read_bytes())["precision"]


def test_the_cpus_precision_is_printed_recorded_and_reproduced(mvrag, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "mvrag_model")
    asked = "a mug", "--model", "starter", "--seed", 0, "--steps", 1, "--device", "cpu"
    exact, precision = made(mvrag, *asked, "--precision", "float32")
    assert precision == "float32"
    monkeypatch.setattr("mvrag_model.devices.cpu_has_bfloat16", lambda: True)
    halved, precision = made(mvrag, *asked)
    assert precision == "bfloat16" and "runs on CPU, in bfloat16" in caplog.text
    views = [np.asarray(Image.open(folder / "view_0.png")) / 255 for folder in (exact, halved)]
    assert 0 < np.abs(views[0] - views[1]).mean() < 5e-3
    assert made(mvrag, "--again", exact, "--device", "cpu")[1] == "float32"


@pytest.mark.parametrize(("start", "left"), [(1, "about 02:40 left"), (7, "about 00:40 left")])
def test_a_log_gives_the_time_left_also_after_resuming(monkeypatch, caplog, start, left):
    caplog.set_level(logging.INFO, "mvrag")
    clock = [0]
    monkeypatch.setattr("time.monotonic", lambda: clock[0])
    with progress("steps") as report:
        for done in (start, start + 1):
            clock[0] += 20
            report(done, 10)
    assert caplog.messages[-1].endswith(left)
