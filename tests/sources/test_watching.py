import os
import random
import time

import pytest

from mvrag.sources.watching import Sweep, Watch


def grow(folder, rng, depth=3):
    folder.mkdir()
    for index in range(rng.randint(1, 4)):
        (folder / f"{index}.jpg").write_text("a")
    for index in range(rng.randint(depth > 2, 3) if depth else 0):
        grow(folder / f"sub {index}", rng, depth - 1)


def swept(folder, deadline):
    """The total of one pass, and its slices. Between them the state is text, as in the sensor's cursor."""
    sweep, slices = Sweep(), 0
    while not sweep.finished:
        sweep.advance(folder, deadline)
        sweep, slices = Sweep.model_validate_json(sweep.model_dump_json()), slices + 1
    return sweep.finished[0], slices


@pytest.mark.parametrize("seed", range(5))
def test_a_pass_in_the_smallest_slices_equals_one_in_a_single_go_and_shows_every_change(tmp_path, seed):
    grow(folder := tmp_path / "photos", rng := random.Random(seed))
    (folder / "empty").mkdir()
    (folder / "loop").symlink_to(folder)
    (folder / "dangling").symlink_to(tmp_path / "disk")
    (folder / os.fsdecode(b"\xff.png")).touch()
    total, slices = swept(folder, 0)
    assert (total, 1) == swept(folder, float("inf")) and slices == len(list(folder.rglob("*")))
    files = rng.sample(sorted(folder.rglob("*.jpg")), 2)
    time.sleep(0.02)  # A file's time has the kernel's tick as its step.
    changes = lambda: files[0].write_text("b"), files[1].unlink, lambda: files[0].rename(files[1])
    totals = [total]
    for change in (*changes, lambda: grow(tmp_path / "disk", rng, 0)):
        change()
        totals.append(swept(folder, 0)[0])
    assert len(set(totals)) == 5


def test_hidden_files_and_work_folders_are_no_change(store, tmp_path):
    before = swept(tmp_path, 0)[0]
    (tmp_path / ".DS_Store").touch()
    (store.workspace.root / "run.lock").touch()
    assert swept(tmp_path, 0)[0] == before


def test_a_file_that_leaves_the_unread_end_of_a_huge_folder_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setattr("mvrag.sources.watching.MAX_ENTRIES", 3)
    for index in range(9):
        (tmp_path / f"{index}.jpg").touch()
    total, slices = swept(tmp_path, 0)
    time.sleep(0.02)
    list(tmp_path.iterdir())[-1].unlink()
    assert slices == 4 and swept(tmp_path, 0)[0] != total


def test_a_small_folder_does_not_wait_for_a_large_one(tmp_path):
    grow(large := tmp_path / "large", random.Random(0))
    (small := tmp_path / "small").mkdir()
    watch, watched = Watch(), {"training": [large, small], "corpus": [small]}
    assert [list(watch.advance(watched, 0)) for _ in range(2)] == [[], ["corpus"]]
