import subprocess
import sys
import threading

import pytest
from PIL import Image

from mvrag.app import limits
from mvrag.app.jobs import JobQueue
from mvrag.app.photos import PhotoShelf
from mvrag.common import MVRAGError
from tests.support.queues import drain


def test_errands_come_between_the_results_of_a_job_and_all_on_one_thread():
    queue, done = JobQueue(), []

    def note(what):
        done.append((what, threading.get_ident()))

    def work(_):
        asker = threading.Thread(target=queue.errand, args=[lambda: note("search")])
        asker.start()
        asker.join()
        yield note("first")
        yield note("second")

    queue.submit(work)
    later = queue.submit(lambda _: iter([note("later")]))
    assert queue.ahead_of(later) == 1
    drain(queue)
    assert done == [(what, threading.get_ident()) for what in ("first", "search", "second", "later")]


def test_a_failure_stops_nothing_else():
    queue = JobQueue()
    broken, errand, sound = queue.submit(lambda _: 1 / 0), queue.errand(lambda: [][0]), queue.submit(lambda _: iter([]))
    drain(queue)
    assert (broken.state, sound.state) == ("failed", "done") and "ZeroDivisionError" in broken.error
    assert isinstance(errand.exception(), MVRAGError)


def test_a_full_queue_refuses_until_a_job_is_cancelled():
    queue = JobQueue()
    jobs = [queue.submit(iter) for _ in range(limits.WAITING_JOBS)]
    with pytest.raises(limits.QueueFull):
        queue.submit(iter)
    queue.cancel(jobs[3])
    assert queue.ahead_of(queue.submit(iter)) == limits.WAITING_JOBS - 1


def test_only_the_last_jobs_are_remembered(monkeypatch):
    monkeypatch.setattr(limits, "FINISHED_JOBS", 2)
    queue = JobQueue()
    jobs = [queue.submit(lambda _: iter([])) for _ in range(4)]
    drain(queue)
    queue.submit(iter)
    assert queue.get(jobs[-1].id) is jobs[-1]
    with pytest.raises(limits.UnknownItem):
        queue.get(jobs[0].id)


def test_forgetting_a_photo_deletes_an_upload_and_never_a_users_file(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "KNOWN_PHOTOS", 2)
    (uploads := tmp_path / "uploads").mkdir()
    Image.new("RGB", (8, 8)).save(own := tmp_path / "own.png")
    shelf = PhotoShelf(uploads)
    found = shelf.add({"file": str(own), "caption": "", "score": None})
    sent = [shelf.upload(own.read_bytes(), f"{number}.png") for number in range(4)]
    assert own.exists() and len(list(uploads.iterdir())) == 2 and shelf.preview(sent[-1].id)
    with pytest.raises(limits.UnknownItem):
        shelf.get(found.id)


def test_the_commands_import_no_gradio():
    code = "import sys, mvrag.cli; sys.exit(bool({'gradio', 'fastapi'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
