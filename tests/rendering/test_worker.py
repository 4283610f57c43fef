import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest

from mvrag.common import Failed, MVRAGError
from mvrag.rendering.environment import GPU_SLOTS, take_gpu_slot, worker_python
from mvrag.rendering.worker import BlenderProcess, BlenderWorker
from mvrag.views import Camera

FRONT = [Camera(0, 0, 2, 30)]
ENDLESS = {"samples": 2**22, "size": 256}


def test_a_hang_and_a_crash_each_cost_one_object(blender, textured_square, rendered, tmp_path):
    model = textured_square(tmp_path)
    before = rendered(model)
    hung = blender.process.popen
    with pytest.raises(Failed, match=r"square\.obj took over 0\.3 s"):
        rendered(model, timeout=0.3, **ENDLESS)
    assert hung.poll() is not None
    assert (rendered(model) == before).all()

    threading.Timer(0.3, blender.process.popen.send_signal, [signal.SIGKILL]).start()
    with pytest.raises(Failed, match=r"Blender stopped on square\.obj \(Killed"):
        rendered(model, **ENDLESS)
    assert (rendered(model) == before).all()


def test_no_object_takes_the_texture_of_the_one_before(textured_square, rendered, tmp_path):
    colours = ["red", "lime", "blue"]
    models = [textured_square(tmp_path / colour, colour=colour) for colour in colours]
    for turn in range(45):
        assert rendered(models[turn % 3], FRONT, size=16)[0, 8, 8, :3].argmax() == turn % 3


def test_pictures_do_not_depend_on_threads_or_recycling(textured_square, rendered, tmp_path):
    model = textured_square(tmp_path)
    rendered(model, FRONT, denoise=True)
    expected = (tmp_path / "out/view_0.png").read_bytes()
    processes = []
    with BlenderWorker(threads=2, recycle_after=2) as worker:
        assert worker.process is None
        for _ in range(3):
            rendered(model, FRONT, worker=worker, denoise=True)
            assert (tmp_path / "out/view_0.png").read_bytes() == expected
            processes.append(worker.process)
    assert processes[0] is processes[1] is not processes[2]
    assert all(process.popen.poll() is not None and not process.log.exists() for process in processes)


def test_blenders_beyond_the_gpu_slots_render_on_the_cpu(textured_square, rendered, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    slots = [take_gpu_slot() for _ in range(GPU_SLOTS)]
    with BlenderWorker(threads=1) as worker:
        assert rendered(textured_square(tmp_path), FRONT, worker=worker).any()
        assert "--cpu" in worker.process.popen.args and worker.device == "CPU"
    slots.pop().release()
    process = BlenderProcess(threads=1)
    assert "--cpu" not in process.popen.args and take_gpu_slot() is None
    process.stop()
    assert take_gpu_slot()


@pytest.mark.parametrize("failure", ["raise RuntimeError('CUDA error')", "import os; os.abort()"])
def test_a_gpu_that_cannot_start_gives_way_to_the_cpu(failure, monkeypatch, tmp_path, caplog):
    script = tmp_path / "worker.py"
    script.write_text(f"import sys\nif '--cpu' not in sys.argv: {failure}\nprint('{{\"device\": \"CPU\"}}')")
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr("mvrag.rendering.worker.worker_script", lambda: script)
    with BlenderWorker(recycle_after=0) as worker:
        assert worker.start() is not worker.start()
        assert worker.device == "CPU" and worker.process.gpu_slot is None
    (warning,) = caplog.messages
    assert "renders on the CPU" in warning and ("CUDA error" in warning or "Abort" in warning)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_stuck_blender_dies_with_its_parent():
    script = (
        "from mvrag.rendering.worker import BlenderWorker; process = BlenderWorker(1).start();"
        "print(process.popen.pid, process.scratch.name, flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        pid, scratch = parent.stdout.readline().decode().split(maxsplit=1)
        os.kill(int(pid), signal.SIGSTOP)
        parent.kill()
    deadline = time.monotonic() + 10
    while is_running(int(pid)) or Path(scratch.strip()).exists():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_missing_system_library_is_named_with_its_remedy(monkeypatch, tmp_path):
    script = tmp_path / "worker.py"
    script.write_text("import ctypes; ctypes.CDLL('libXi.so.999')")
    monkeypatch.setattr("mvrag.rendering.worker.worker_script", lambda: script)
    with pytest.raises(MVRAGError, match=r"^Blender needs .* libXi\.so\.999.*apt-get install .*libxi6") as caught:
        BlenderWorker().start()
    assert type(caught.value) is MVRAGError


def test_blender_installs_once_and_says_when_it_cannot(blender, monkeypatch, tmp_path):
    blender.start()
    monkeypatch.setenv("UV_OFFLINE", "1")
    monkeypatch.setenv("UV_CACHE_DIR", str(tmp_path / "uv"))
    assert worker_python().exists()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with pytest.raises(MVRAGError, match=r"^Cannot install Blender [^\n]*$"):
        worker_python()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux, for /proc")
def test_an_idle_blender_sleeps_and_may_use_every_core(blender, textured_square, rendered, tmp_path):
    rendered(textured_square(tmp_path))
    threads = [psutil.Process(thread.id) for thread in psutil.Process(blender.process.popen.pid).threads()]
    assert all(os.sched_getaffinity(thread.pid) == os.sched_getaffinity(0) for thread in threads)
    deadline = time.monotonic() + 30
    while any(thread.status() == psutil.STATUS_RUNNING for thread in threads):
        assert time.monotonic() < deadline
        time.sleep(0.05)
