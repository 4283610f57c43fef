"""A long-lived Blender process, seen from outside."""

import contextlib
import json
import logging
import os
import selectors
import signal
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from subprocess import PIPE
from typing import Any, Self

import numpy as np

from mvrag.common import Failed, Rejected
from mvrag.config import RenderSettings
from mvrag.config.rendering import OBJECT_RADIUS
from mvrag.rendering.environment import start_error, take_gpu_slot, worker_python, worker_script
from mvrag.rendering.model_files import OverLimit, check_model
from mvrag.views import Camera, view_path, write_cameras

# Long enough to compile kernels for a GPU.
START_SECONDS = 1200
CONVERT_SECONDS = 600
log = logging.getLogger(__name__)


def render_request(
    path: Path,
    cameras: Sequence[Camera],
    out_dir: Path,
    settings: RenderSettings,
    root: Path | None = None,
    *,
    normalise: bool = True,
) -> dict[str, Any]:
    model = check_model(path, root or path.parent, settings)
    views = []
    for index, camera in enumerate(cameras):
        file = str(view_path(out_dir, index).absolute())
        views.append({"file": file, "camera_to_world": camera.camera_to_world.tolist(), "fov": camera.fov})
    request = settings.model_dump() | model | {"samples": settings.samples_per_pixel}
    return request | {"radius": OBJECT_RADIUS if normalise else None, "views": views}


class BlenderProcess:
    """Raises TimeoutError when no reply comes, and EOFError with the cause when the process has ended."""

    def __init__(self, threads: int, only_cpu: bool = False) -> None:
        python = worker_python()
        self.scratch = tempfile.TemporaryDirectory(prefix="mvrag-blender-", ignore_cleanup_errors=True)
        self.log = Path(self.scratch.name, "log.txt")
        self.gpu_slot = None if only_cpu else take_gpu_slot()
        arguments = [self.scratch.name, str(threads), *([] if self.gpu_slot else ["--cpu"])]
        # -E and -s keep the caller's packages, built for another Python, out of it.
        command = [str(python), "-EsB", "-Xutf8", str(worker_script()), *arguments]
        env = {**os.environ, "TMPDIR": self.scratch.name, "OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        with self.log.open("wb") as errors:
            # In a session of its own, since Ctrl-C is for the caller to handle.
            self.popen = subprocess.Popen(
                command, stdin=PIPE, stdout=PIPE, stderr=errors, env=env, start_new_session=True
            )

    def send(self, request: dict[str, Any]) -> None:
        assert self.popen.stdin
        with contextlib.suppress(BrokenPipeError):
            self.popen.stdin.write(json.dumps(request).encode() + b"\n")
            self.popen.stdin.flush()

    def receive(self, timeout: float) -> dict[str, Any]:
        assert self.popen.stdout
        with selectors.DefaultSelector() as selector:
            selector.register(self.popen.stdout, selectors.EVENT_READ)
            if not selector.select(timeout):
                raise TimeoutError(f"no answer in {timeout:g} s")
        if line := self.popen.stdout.readline():
            return json.loads(line)
        if (status := self.popen.wait()) < 0:
            raise EOFError(signal.strsignal(-status))
        raise EOFError(self.log.read_text(errors="replace").strip().rpartition("\n")[2] or f"status {status}")

    def stop(self) -> None:
        self.popen.kill()
        with contextlib.suppress(BrokenPipeError), self.popen:
            pass
        self.scratch.cleanup()
        if self.gpu_slot:
            self.gpu_slot.release()


class BlenderWorker:
    """Renders one object at a time. Blender starts at the first one, and again after a crash or a hang.

    `threads` is the number of CPU threads, 0 for all. Blender leaks about 1 MB per object, so it is also
    replaced every `recycle_after` objects.
    """

    def __init__(self, threads: int = 0, recycle_after: int = 500) -> None:
        self.threads = threads
        self.recycle_after = recycle_after
        self.device: str | None = None
        self.process: BlenderProcess | None = None
        self.objects_left = 0
        self.only_cpu = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        if self.process:
            self.process.stop()
            self.process = None

    def start(self) -> BlenderProcess:
        """Make sure that Blender runs. Raises MVRAGError where it cannot."""
        if self.process and self.objects_left > 0 and self.process.popen.poll() is None:
            return self.process
        self.close()
        self.process = BlenderProcess(self.threads, self.only_cpu)
        self.objects_left = 0
        try:
            self.device = self.process.receive(START_SECONDS)["device"]
        except (TimeoutError, EOFError) as error:
            # If the CPU fails too, the GPU was not at fault.
            self.only_cpu = self.process.gpu_slot is not None
            self.close()
            if not self.only_cpu:
                raise start_error(str(error)) from error
            process = self.start()
            log.warning("Blender cannot use the GPU (%s), so it renders on the CPU. Check the GPU's driver.", error)
            return process
        self.objects_left = self.recycle_after
        return self.process

    def render(
        self,
        path: Path,
        cameras: Sequence[Camera],
        out_dir: Path,
        settings: RenderSettings,
        root: Path | None = None,
        *,
        normalise: bool = True,
    ) -> list[str]:
        """Write a view folder and return its notes, or raise Rejected for a bad file and Failed for a hang or a crash.

        The model may use files under `root`, by default its own folder. Without `normalise`, it keeps its
        position and size.
        """
        request = render_request(path, cameras, out_dir, settings, root, normalise=normalise)
        out_dir.mkdir(parents=True, exist_ok=True)
        reply = self.ask(request, path.name, settings.timeout)
        write_cameras(out_dir, cameras, centre=reply["centre"], scale=reply["scale"])
        return reply["notes"]

    def triangles(self, path: Path, settings: RenderSettings, root: Path | None = None) -> np.ndarray:
        """[T, 3, 3]: the corners of what `render` would show, whatever the file's format, and without its scenery."""
        with tempfile.TemporaryDirectory(prefix="mvrag-triangles-") as folder:
            file = Path(folder, "triangles.npy")
            request = render_request(path, [], file.parent, settings, root) | {"triangles_file": str(file)}
            self.ask(request, path.name, settings.timeout)
            return np.load(file)

    def convert(self, source: Path, target: Path) -> None:
        """A GLB with one texture to USDZ or FBX. The texture is named after `source`, and left beside it."""
        self.ask({"source": str(source), "target": str(target)}, target.name, CONVERT_SECONDS)

    def ask(self, request: dict[str, Any], name: str, timeout: float) -> dict[str, Any]:
        process = self.start()
        self.objects_left -= 1
        reply = None
        try:
            process.send(request)
            reply = process.receive(timeout)
        except TimeoutError as error:
            raise Failed(f"{name} took over {timeout:g} s to render. Simplify it, or raise timeout.") from error
        except EOFError as error:
            raise Failed(f"Blender stopped on {name} ({error}). If it does so again, export it anew.") from error
        finally:
            # Also after an interrupt, or the late reply would be taken for the next object's.
            if reply is None:
                self.close()
        if "rejected" in reply:
            raise (OverLimit if reply["over_limit"] else Rejected)(f"{name} {reply['rejected']}")
        return reply
