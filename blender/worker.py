# /// script
# requires-python = "==3.13.*"
# dependencies = [
#     "attrs==26.2.0", "blenderproc==2.8.0", "bpy==5.3.1", "cattrs==26.2.1", "certifi==2026.10.19.post1",
#     "charset-normalizer==3.5.3", "cloudpickle==3.1.3", "cmeel==0.62.0", "cmeel-assimp==6.0.5",
#     "cmeel-zlib==1.3.2", "contourpy==1.4.0", "cycler==0.12.1", "cython==3.3.2", "dracopy==2.2.0",
#     "fonttools==4.69.1", "gitdb==4.0.12", "gitpython==3.3.4", "h5py==3.16.0", "idna==3.22", "imageio==2.39.0",
#     "joblib==1.6.0", "kiwisolver==1.5.1", "lazy-loader==0.6", "markdown-it-py==4.4.0", "matplotlib==3.11.2",
#     "mdurl==0.1.2", "narwhals==2.31.0", "networkx==3.7", "numpy==2.6.0", "opencv-python-headless==5.1.0.95",
#     "packaging==26.4", "pillow==13.1.0", "plyfile==1.1.5", "progressbar==2.5", "pygments==2.21.1",
#     "pyparsing==3.3.4", "pypng==0.20220715.0", "python-dateutil==4.0.0", "pyyaml==6.0.5", "requests==2.34.2",
#     "rich==15.0.0", "scikit-image==0.26.0", "scikit-learn==1.10.0", "scipy==1.18.1", "setuptools==84.2.1",
#     "smmap==5.0.3", "threadpoolctl==3.8.0", "tifffile==2027.1.6", "trimesh==5.3.0", "typing-extensions==4.16.0",
#     "tzdata==2026.6", "urllib3==2.8.1", "zstandard==0.26.0",
# ]
# ///
"""The render worker: one JSON request per line of standard input, one JSON reply per line of standard output.

bpy is built for one Python alone, hence an environment of its own. The pins include what BlenderProc imports
without declaring it.
"""

import json
import os
import random
import select
import shutil
import signal
import sys
import types
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO


def die_with_parent(scratch: Path) -> None:
    """A process watches, not a thread: a hung importer never releases the interpreter lock."""
    worker = os.getpid()
    if os.fork() == 0:
        os.close(sys.stdout.fileno())
        hangup = select.poll()
        hangup.register(sys.stdin, select.POLLHUP)
        hangup.poll()
        if os.getppid() == worker:
            os.kill(worker, signal.SIGKILL)
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)


def take_standard_output() -> TextIO:
    """Keep it for replies. Blender's own code prints to the descriptor."""
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    return replies


def import_blenderproc() -> None:
    """BlenderProc expects to run in a Blender that it downloaded, and to install packages there."""
    import bpy

    bpy.utils.expose_bundled_modules()
    os.environ["INSIDE_OF_THE_INTERNAL_BLENDER_PYTHON_ENVIRONMENT"] = "1"
    installer: Any = types.ModuleType("blenderproc.python.utility.SetupUtility")
    installer.SetupUtility = types.SimpleNamespace(setup=lambda packages: None)
    sys.modules[installer.__name__] = installer
    # Its import takes site-packages off the path once.
    sys.path.append(next(folder for folder in sys.path if Path(folder, "blenderproc").is_dir()))
    import blenderproc  # noqa: F401


@contextmanager
def seeing_cores(count: int) -> Iterator[None]:
    """Blender sizes its thread pool by the cores that it sees at start. Threads beyond Cycles' share spin for ever."""
    if sys.platform != "linux" or not count:
        yield
        return
    cores = list(os.sched_getaffinity(0))
    os.sched_setaffinity(0, random.sample(cores, min(count, len(cores))))
    yield
    for thread in Path("/proc/self/task").iterdir():
        with suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread.name), cores)


def main() -> None:
    scratch, threads = Path(sys.argv[1]), int(sys.argv[2])
    die_with_parent(scratch)
    replies = take_standard_output()
    with seeing_cores(threads):
        import_blenderproc()

        import cycles_renderer
        import exporters
        from unusable import Unusable

        device = cycles_renderer.choose_device(threads, only_cpu="--cpu" in sys.argv)
    print(json.dumps({"device": device}), file=replies, flush=True)
    for line in sys.stdin:
        try:
            request = json.loads(line)
            reply = exporters.convert(request) if "target" in request else cycles_renderer.render(request, scratch)
        except Unusable as error:
            reply = {"rejected": str(error), "over_limit": error.over_limit}
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
