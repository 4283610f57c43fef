"""Rendering speed, with seven views per object and one thread per Blender.

python benchmarks/rendering.py baseline OBJECTS_DIR   CPU time and PSNR beside a process per object
python benchmarks/rendering.py workers OBJECTS_DIR    two workers against one; needs two idle cores
python benchmarks/rendering.py demo                   CPU time per demo object at 64 px
"""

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
from mvrag.config.rendering import OBJECT_RADIUS
from mvrag.demo.concepts import concept, write_object
from mvrag.rendering.environment import worker_python
from mvrag.rendering.stage import sample_cameras
from mvrag.rendering.worker import BlenderWorker
from mvrag.views import CAMERAS_FILE, view_path

app = typer.Typer(help=__doc__, add_completion=False)
SETTINGS = RenderSettings(random_views=(3, 3))
VIEWS = 7
REFERENCES = Path(tempfile.gettempdir(), "mvrag-references")


def sample_models(folder: Path, count: int) -> list[Path]:
    return random.Random(0).sample(sorted(folder.absolute().glob("*.glb")), count)


def cpu_seconds(worker: BlenderWorker) -> float:
    return sum(psutil.Process(worker.start().popen.pid).cpu_times()[:2]) + time.process_time()


def render(worker: BlenderWorker, model: Path, out: Path, settings: RenderSettings = SETTINGS) -> float:
    before = cpu_seconds(worker)
    worker.render(model, sample_cameras(settings, seed_for(model.name)), out, settings)
    return cpu_seconds(worker) - before


def render_plainly(kind: str, model: Path, cameras: Path, out: Path) -> float:
    script = Path(__file__).with_name("rendering_baseline.py")
    command = [worker_python(), "-EsB", script, kind, model, cameras, OBJECT_RADIUS, SETTINGS.size, out]
    before = os.times()
    subprocess.run([str(part) for part in command], check=True, stdout=subprocess.DEVNULL)
    return sum(os.times()[2:4]) - sum(before[2:4])


def psnr(folder: Path, reference: Path) -> float:
    """On a mid-grey background."""
    rgba = (
        np.array([[Image.open(view_path(each, view)) for view in range(VIEWS)] for each in (folder, reference)]) / 255
    )
    ours, exact = (rgba[..., :3] - 0.5) * rgba[..., 3:]
    return float(-10 * np.log10(np.mean((ours - exact) ** 2)))


@app.command()
def baseline(folder: Path, count: int = 8, references: Path = REFERENCES) -> None:
    """PSNR is against 512 samples with Blender's default bounces. Those take minutes each, and are kept."""
    # With a core to spare, the baseline's idle threads would spin and double its CPU time.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    rows = []
    print(f"{'':32}{'CPU-s':>8}{'dB':>8}{'baseline CPU-s':>16}{'dB':>8}")
    row_format = "{:32}{:8.2f}{:8.1f}{:16.1f}{:8.1f}"
    with BlenderWorker(threads=1) as worker, tempfile.TemporaryDirectory() as scratch:
        ours, theirs = Path(scratch, "ours"), Path(scratch, "theirs")
        for model in sample_models(folder, count):
            our_time = render(worker, model, ours)
            cameras = ours / CAMERAS_FILE
            their_time = render_plainly("baseline", model, cameras, theirs)
            reference = references.absolute() / digest(model.name, cameras.read_text())
            if not view_path(reference, VIEWS - 1).exists():
                render_plainly("reference", model, cameras, reference)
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
