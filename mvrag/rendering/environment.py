"""The worker's script and its own Python environment."""

import logging
import os
import re
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock, Timeout
from uv import find_uv_bin

from mvrag.common import MVRAGError, digest
from mvrag.common.layout import PROJECT_ROOT

# The Debian packages of what the bpy wheel links to and does not bundle.
SYSTEM_PACKAGES = "libgl1 libice6 libsm6 libx11-6 libxext6 libxfixes3 libxi6 libxrender1 libxkbcommon0"
BLENDER_PYTHON = "3.13"
# Each Blender reserves GPU memory of its own, so one for every core would exhaust it.
GPU_SLOTS = 4


def worker_script() -> Path:
    return PROJECT_ROOT / "blender" / "worker.py"


def environment_folder() -> Path:
    """Named after the script's pins, so that every checkout and release with the same ones shares it."""
    pins = worker_script().read_text(encoding="utf-8").partition("\n# ///\n")[0]
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "mvrag", f"blender-{digest(pins)[:12]}")


def worker_python() -> Path:
    """The interpreter that has Blender. The first call on a machine downloads about 500 MB."""
    folder = environment_folder()
    python, installed = folder / "bin" / "python", folder / "installed"
    # uv must run only once. The bpy wheel is mislabelled, so uv reinstalls it every time, under running workers.
    with FileLock(folder.with_suffix(".lock")):
        if not (installed.exists() and python.exists()):
            logging.getLogger(__name__).info("Installing Blender in %s (about 500 MB, once)", folder)
            options = ["--quiet", "--compile-bytecode", "--active", "--script", str(worker_script())]
            # pyenv hides each Python that is not selected, and uv would download one that is already there.
            env = {**os.environ, "VIRTUAL_ENV": str(folder), "PYENV_VERSION": BLENDER_PYTHON}
            command = [find_uv_bin(), "sync", *options]
            result = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
            if result.returncode:
                cause = " ".join(result.stderr.split())[-400:]
                raise MVRAGError(f"Cannot install Blender ({cause}). Check the network and free disk space.")
            installed.touch()
    return python


def take_gpu_slot() -> BaseFileLock | None:
    """The right to use the visible GPUs, until it is released or this process ends. None if all are taken."""
    name = f"mvrag-gpu-{digest(os.getuid(), os.environ.get('CUDA_VISIBLE_DEVICES'))[:12]}"
    for number in range(GPU_SLOTS):
        slot = FileLock(Path(tempfile.gettempdir(), f"{name}-{number}.lock"), thread_local=False)
        with suppress(Timeout):
            slot.acquire(blocking=False)
            return slot
    return None


def start_error(last_words: str) -> MVRAGError:
    if missing := re.search(r"(lib[\w+.-]+): cannot open shared object file", last_words):
        # The loader stops at the first, and a machine without one usually lacks most.
        remedy = f"On Debian or Ubuntu, run: sudo apt-get install -y {SYSTEM_PACKAGES}"
        return MVRAGError(f"Blender needs the system library {missing[1]}. {remedy}")
    return MVRAGError(f"Blender cannot start ({last_words}). Delete {environment_folder()} to reinstall it.")
