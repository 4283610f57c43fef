import io
import json
import tarfile
from collections import Counter
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from mvrag_model.errors import MVRAGError
from mvrag_model.training.batches import Batches, Modes, Pixels, micro_batches
from mvrag_model.training.settings import ScratchSettings, TrainingSettings
from mvrag_model.training.shards import index_shards


@pytest.fixture
def batches(rendered, shards):
    settings = TrainingSettings(batch_size=5, condition_dropout=0.3)
    return Batches(index_shards(rendered, shards[1]), Modes(2), settings, Pixels(16, 12), (2, 4, 4))


@pytest.mark.filterwarnings("ignore:This DataLoader will create")
def test_any_number_of_workers_gives_the_same_samples_also_without_shared_memory(batches, monkeypatch):
    runs = [list(batches.load(range(3, 8), [range(3), range(3, 5)], workers)) for workers in (0, 1)]
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=64 * 2**20))
    runs.append(list(batches.load(range(3, 8), [range(3), range(3, 5)], 4)))
    assert not any(batch.targets.is_shared() for batch in runs[2])
    assert len(runs[0]) == 10
    for other in runs[1:]:
        for ours, theirs in zip(runs[0], other, strict=True):
            for a, b in zip(ours, theirs, strict=True):
                assert torch.equal(a, b) if isinstance(a, torch.Tensor) else a == b


def test_each_epoch_shows_each_object_once_in_a_new_order(batches):
    epochs = [[batches.sample(step, slot).caption for step in steps for slot in range(5)] for steps in ((0, 2), (4, 6))]
    assert sorted(epochs[0]) == sorted(epochs[1]) == [f"ball{index} toy" for index in range(10)]
    assert epochs[0] != epochs[1]


def test_an_object_gets_new_references_and_a_new_grey_each_time(batches):
    first = batches.data.objects[0]
    samples = [batches.sample(step, slot) for step in range(0, 160, 2) for slot in range(5)]
    samples = [one for one in samples if one.caption == first.caption and len(one.references) == 4]
    drawn = [
        picture.open().tobytes() for one in samples for picture in one.references if picture != first.references[3]
    ]
    assert len(set(drawn)) == len(drawn) == 3 * len(samples) > 60
    greys = [{target.open().getpixel((0, 0))[0] for target in one.targets} for one in samples]
    assert all(len(grey) == 1 for grey in greys)
    assert len(levels := set.union(*greys)) > 15 and min(levels) >= 102 and max(levels) <= 153
    # A reference is never made from the view that it must predict.
    assert {getattr(picture, "view", None) for one in samples for picture in one.references} == {
        *first.renders.unposed,
        None,
    }


def test_2d_mode_holds_one_photo_of_a_class_out(batches):
    classes = [{photo.image for photo in photos} for photos in batches.data.classes]
    assert sorted(map(len, classes)) == [2, 6]
    for step in range(1, 40, 2):
        sample = batches.sample(step, 0)
        members = [*sample.targets, *sample.references]
        assert sample.cameras is None and len(sample.targets) == 1
        assert len(set(members)) == len(members) > 1
        assert any(photos.issuperset(members) for photos in classes)


def test_dropout_and_short_reference_lists_come_at_their_rates(batches):
    samples = [batches.sample(step, slot) for step in range(0, 400, 2) for slot in range(5)]
    counts = Counter(len(sample.references) for sample in samples)
    assert set(counts) == {1, 2, 3, 4}
    assert counts[4] / len(samples) == pytest.approx(0.75, abs=0.05)
    assert sum(sample.dropped for sample in samples) / len(samples) == pytest.approx(0.3, abs=0.05)


@pytest.mark.parametrize(
    ("settings", "photos", "expected"),
    [
        (TrainingSettings(), True, "323232"),
        (TrainingSettings(), False, "333333"),
        (TrainingSettings(use_2d_mode=False), True, "333333"),
        (TrainingSettings(use_3d_mode=False), True, "222222"),
        (ScratchSettings(photo_step_every=3), True, "332332"),
    ],
)
def test_the_order_of_modes(shards, settings, photos, expected):
    modes = Modes.choose(index_shards(shards[0], shards[1] if photos else []), settings)
    assert "".join(modes.at(step)[0][0] for step in range(6)) == expected
    assert [modes.at(step)[1] for step in range(6)] == [expected[:i].count(expected[i]) for i in range(6)]


@pytest.mark.parametrize(("processes", "size"), [(1, None), (1, 5), (5, 2), (24, 6)])
def test_processes_and_micro_batches_cover_each_slot_once(processes, size):
    settings = TrainingSettings(micro_batch_size=size)
    parts = [part for process in range(processes) for part in micro_batches(settings, process, processes)]
    assert sorted(slot for part in parts for slot in part) == list(range(24))
    assert max(map(len, parts)) <= (size or 24)


def test_unusable_shards_are_named(shards, tmp_path):
    cut = tmp_path / "cut.tar"
    cut.write_bytes(shards[0][0].read_bytes()[:3000])
    for path in (cut, tmp_path / "absent.tar", shards[1][0]):
        with pytest.raises(MVRAGError, match=path.name):
            index_shards([path], [])
    with pytest.raises(MVRAGError, match="no object"):
        Modes.choose(index_shards([], shards[1]), TrainingSettings())


@pytest.mark.parametrize(
    "change",
    [{"steps": 0}, {"learning_rate": float("nan")}, {"condition_dropout": 1.1}, {"widths": (50,)}, {"image_size": 60}],
)
def test_settings_out_of_range_are_refused(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        ScratchSettings(**change)


def test_the_cache_key_ignores_how_a_run_is_executed():
    settings = TrainingSettings()
    assert replace(settings, workers=3, checkpoint_every=7).cache_key() == settings.cache_key()
    assert replace(settings, text_weight=0.1).cache_key() != settings.cache_key()


def test_the_data_digest_is_the_one_that_stored_runs_hold(tmp_path):
    label = json.dumps({"caption": "a jug", "class": "jug"}).encode()
    files = {"./0.json": label, "./0.jpg": b"x" * 700, "1.json": label, "1.jpg": b"y" * 30}
    with tarfile.open(tmp_path / "shard.tar", "w") as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            tar.addfile(entry, io.BytesIO(content))
    assert index_shards([], [tmp_path / "shard.tar"]).digest == "b82c485b5376c00975effe204374f5b8"


def test_a_shard_that_is_cut_between_two_samples_is_refused(shards, tmp_path):
    with tarfile.open(shards[0][0]) as tar:
        end = tar.getmember("0001.json").offset
    (tmp_path / "cut.tar").write_bytes(shards[0][0].read_bytes()[:end])
    with pytest.raises(MVRAGError, match="cut short"):
        index_shards([tmp_path / "cut.tar"], [])
