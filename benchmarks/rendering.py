"""Rendering speed, with seven views per object and one thread per Blender.

python benchmarks/rendering.py baseline OBJECTS_DIR   CPU time and PSNR beside a process per object
python benchmarks/rendering.py workers OBJECTS_DIR    two workers against one; needs two idle cores
python benchmarks/rendering.py demo                   CPU time per demo object at 64 px
"""

import json
import os
import queue
import random
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
import typer
from PIL import Image

from mvrag.common import digest, seed_for
from mvrag.config import RenderSettings
from mvrag.demo.concepts import concept, write_object
from mvrag.rendering.environment import worker_python
from mvrag.rendering.stage import sample_cameras
from mvrag.rendering.worker import BlenderWorker, render_request
from mvrag.views import Camera, view_path

app = typer.Typer(help=__doc__, add_completion=False)
SETTINGS = RenderSettings(random_views=(3, 3))
# One of the orthogonal views and one of the random. A reference takes about 10 CPU-s for each.
COMPARED_VIEWS = 0, 4
REFERENCES = Path(tempfile.gettempdir(), "mvrag-references")


def sample_models(folder: Path, count: int) -> list[Path]:
    return random.Random(1).sample(sorted(folder.absolute().glob("*.glb")), count)


def cameras_of(model: Path) -> list[Camera]:
    return sample_cameras(SETTINGS, seed_for(model.name))


def cpu_seconds(worker: BlenderWorker) -> float:
    return sum(psutil.Process(worker.start().popen.pid).cpu_times()[:2]) + time.process_time()


def render(worker: BlenderWorker, model: Path, out: Path, settings: RenderSettings = SETTINGS) -> float:
    before = cpu_seconds(worker)
    worker.render(model, cameras_of(model), out, settings)
    return cpu_seconds(worker) - before


def render_plainly(kind: str, model: Path, out: Path) -> float:
    request = render_request(model, cameras_of(model), out, SETTINGS)
    if kind == "reference":
        request["views"] = [request["views"][view] for view in COMPARED_VIEWS]
    command = [str(worker_python()), "-EsB", str(Path(__file__).with_name("rendering_baseline.py")), kind]
    before = os.times()
    subprocess.run(command, input=json.dumps(request).encode(), check=True, stdout=subprocess.DEVNULL)
    return sum(os.times()[2:4]) - sum(before[2:4])


def reference_for(model: Path, references: Path) -> Path:
    folder = references.absolute() / digest(model.name, repr(cameras_of(model)))
    if not view_path(folder, COMPARED_VIEWS[-1]).exists():
        render_plainly("reference", model, folder)
    return folder


def psnr(folder: Path, reference: Path) -> float:
    """On a mid-grey background."""
    rgba = (
        np.array([[Image.open(view_path(each, view)) for view in COMPARED_VIEWS] for each in (folder, reference)]) / 255
    )
    ours, exact = (rgba[..., :3] - 0.5) * rgba[..., 3:]
    return float(-10 * np.log10(np.mean((ours - exact) ** 2)))


@app.command()
def baseline(folder: Path, count: int = 8, references: Path = REFERENCES) -> None:
    """PSNR is against 256 samples with Blender's default bounces, which are kept for the next time."""
    # With a core to spare, the baseline's idle threads would spin and double its CPU time.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    rows = []
    print(f"{'':32}{'CPU-s':>8}{'dB':>8}{'baseline CPU-s':>16}{'dB':>8}")
    row_format = "{:32}{:8.2f}{:8.1f}{:16.1f}{:8.1f}"
    with BlenderWorker(threads=1) as worker, tempfile.TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs")
        for model in sample_models(folder, count):
            our_time = render(worker, model, ours)
            their_time = render_plainly("baseline", model, theirs)
            reference = reference_for(model, references)
            rows.append([our_time, psnr(ours, reference), their_time, psnr(theirs, reference)])
            print(row_format.format(model.name, *rows[-1]), flush=True)
    means = np.mean(rows, axis=0)
    print(row_format.format("mean", *means))
    print(f"1/{means[2] / means[0]:.1f} of the baseline's CPU time, not counting the worker's start")


@app.command()
def workers(folder: Path, count: int = 24) -> None:
    """Wall time, once the workers have started."""
    one, two = (wall_seconds(sample_models(folder, count), workers) for workers in (1, 2))
    print(f"{count} objects: one worker {one:.1f} s, two workers {two:.1f} s, {one / two:.2f}× as fast")


def wall_seconds(models: list[Path], worker_count: int) -> float:
    idle: queue.Queue[BlenderWorker] = queue.Queue()
    with ExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        for _ in range(worker_count):
            worker = stack.enter_context(BlenderWorker(threads=1))
            worker.start()
            idle.put(worker)

        def on_idle_worker(model: Path) -> None:
            worker = idle.get()
            try:
                render(worker, model, scratch / model.name)
            finally:
                idle.put(worker)

        start = time.perf_counter()
        with ThreadPoolExecutor(worker_count) as pool:
            list(pool.map(on_idle_worker, models))
        return time.perf_counter() - start


@app.command()
def demo(count: int = 48) -> None:
    settings = SETTINGS.model_copy(update={"size": 64, "denoise": False})
    with BlenderWorker(threads=1) as worker, tempfile.TemporaryDirectory() as scratch:
        seconds = []
        for index in range(count):
            write_object(concept("demo", index), model := Path(scratch, f"{index}.glb"))
            seconds.append(render(worker, model, Path(scratch), settings))
    print(f"{np.mean(seconds):.2f} CPU-s per object")


if __name__ == "__main__":
    app()
