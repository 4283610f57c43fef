import json
import os
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mvrag_model import MVRAGPipeline, tuning
from mvrag_model.errors import MVRAGError
from mvrag_model.files import temporary_name
from mvrag_model.training import train_adapter, train_base
from mvrag_model.training.__main__ import main
from mvrag_model.training.jobs import TrainingJob
from mvrag_model.training.settings import TrainingSettings
from mvrag_model.training.trainer import Trainer

SETTINGS = TrainingSettings(steps=10, batch_size=5, learning_rate=1e-3, checkpoint_every=5)

# Generates from one finished adapter, then is killed while it trains another.
OTHER_PROCESS = f"""
import os, signal, sys, numpy, torch
from PIL import Image
from mvrag_model import MVRAGPipeline
from mvrag_model.training import train_adapter
from mvrag_model.training.settings import TrainingSettings

threads, adapter, base, folder, multiview, *classes = sys.argv[1:]
torch.set_num_threads(int(threads))
pipe = MVRAGPipeline.from_pretrained(adapter)
views = pipe("ball", [Image.new("RGB", (9, 9), "red")], alpha=0.5, generator=torch.manual_seed(0)).images
numpy.save(folder + "/views.npy", views)
kill = lambda done, total: done == 7 and os.kill(os.getpid(), signal.SIGKILL)
train_adapter(base, [multiview], classes, {SETTINGS!r}, folder, progress=kill)
"""


def weights(result):
    files = sorted(result.model.rglob("*.safetensors"))
    assert files
    return {f"{file.parent.name}.{name}": value for file in files for name, value in load_file(file).items()}


def views(pipe):
    return pipe("ball", [Image.new("RGB", (9, 9), "red")], alpha=0.5, generator=torch.manual_seed(0)).images


def leave_drafts(folder):
    targets = ["checkpoint.safetensors", "model/adapter.json", "encodings/targets-0.safetensors"]
    drafts = [temporary_name(folder / name) for name in targets]
    drafts += [folder / "model/.tmpatWmZj", folder / ".partial-samples.png", temporary_name(folder / "initial")]
    for file in [*drafts[:-1], drafts[-1] / "unet/config.json"]:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("half")
    return drafts


def interrupt(done, total):
    if done == 7:
        raise KeyboardInterrupt


@pytest.fixture(scope="module")
def straight(base, shards, tmp_path_factory):
    return train_adapter(base.model, *shards, SETTINGS, tmp_path_factory.mktemp("straight"))


@pytest.fixture(scope="module")
def killed(base, shards, straight, tmp_path_factory):
    folder = tmp_path_factory.mktemp("killed")
    arguments = [torch.get_num_threads(), straight.model, base.model, folder, *shards[0], *shards[1]]
    child = subprocess.run([sys.executable, "-c", OTHER_PROCESS, *map(str, arguments)], timeout=300)
    assert child.returncode == -signal.SIGKILL
    return folder


def test_a_killed_run_resumes_bit_for_bit(base, shards, straight, killed):
    with safe_open(killed / "checkpoint.safetensors", "pt") as file:
        assert json.loads(file.metadata()["record"])["data"]["objects"] == 10
        stored = {name.removeprefix("weights.") for name in file.keys() if name.startswith("weights.")}  # noqa: SIM118
    assert stored == MVRAGPipeline.from_pretrained(base.model).adapter_parameters().keys()
    resumed = train_adapter(base.model, *shards, SETTINGS, killed)
    assert (resumed.steps_run, resumed.losses) == (5, straight.losses)
    torch.testing.assert_close(weights(resumed), weights(straight), atol=0, rtol=0)


def test_an_adapter_gives_the_same_views_in_a_new_process(base, straight, killed):
    pipe = MVRAGPipeline.from_pretrained(base.model)
    untrained = views(pipe)
    pipe.load_adapter(straight.model)
    assert np.array_equal(np.load(killed / "views.npy"), views(pipe))
    assert not np.array_equal(untrained, views(pipe))


def test_an_interrupted_base_resumes_bit_for_bit_after_a_move(base, shards, tiny, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train_base(*shards, tiny, tmp_path / "here", progress=interrupt)
    resumed = train_base(*shards, tiny, (tmp_path / "here").rename(tmp_path / "there"))
    assert resumed.steps_run == 5
    torch.testing.assert_close(weights(resumed), weights(base), atol=0, rtol=0)


def test_a_finished_run_is_kept_and_another_run_is_refused_its_folder(base, shards, straight):
    folder = straight.model.parent
    assert train_adapter(base.model, *shards, SETTINGS, folder) == replace(straight, steps_run=0)
    with pytest.raises(MVRAGError, match="other data, seed"):
        train_adapter(base.model, shards[0], [], replace(SETTINGS, seed=1), folder)


def test_losses_and_samples_reach_the_result_and_tensorboard(straight):
    events = EventAccumulator(str(straight.logs)).Reload()
    for mode, steps in {"3d": [1, 3, 5, 7, 9], "2d": [2, 4, 6, 8, 10]}.items():
        assert [step for step, _ in straight.losses[mode]] == steps
        assert [(each.step, each.value) for each in events.Scalars(f"loss/{mode}")] == straight.losses[mode]
    assert len(events.Tags()["images"]) == 1
    assert all(np.array(Image.open(path)).std() > 0 for path in (straight.samples, straight.curves))
    record = json.loads((straight.model / "adapter.json").read_text())
    assert (record["step"], record["settings"]["learning_rate"], record["data"]["classes"]) == (10, 1e-3, 2)


@pytest.mark.parametrize("change", [{"micro_batch_size": 2, "gradient_checkpointing": True}, {"cache_encodings": True}])
def test_saving_memory_or_time_leaves_the_result_alone(base, shards, straight, change, tmp_path):
    result = train_adapter(base.model, *shards, replace(SETTINGS, **change), tmp_path)
    torch.testing.assert_close(weights(result), weights(straight), atol=1e-4, rtol=0)


def test_a_small_card_trains_like_a_large_one_though_the_autoencoder_samples(saved, shards, tmp_path):
    whole, parts = (
        train_adapter(saved, *shards, replace(SETTINGS, steps=2, micro_batch_size=size), tmp_path / str(size))
        for size in (None, 2)
    )
    for mode, [(_, loss)] in whole.losses.items():
        assert parts.losses[mode][0][1] == pytest.approx(loss, rel=1e-5)


def test_running_out_of_memory_names_the_settings(base, shards, tmp_path, monkeypatch):
    monkeypatch.setattr(Trainer, "step", Mock(side_effect=torch.OutOfMemoryError("CUDA out of memory.")))
    with pytest.raises(MVRAGError, match=r"training\.micro_batch_size.*gradient_checkpointing"):
        train_adapter(base.model, *shards, SETTINGS, tmp_path)


def test_a_script_needs_no_main_guard_for_the_loaders_workers(base, shards, tmp_path):
    (script := tmp_path / "train.py").write_text(
        "from pathlib import PosixPath\n"
        "from mvrag_model.training import train_adapter\n"
        "from mvrag_model.training.settings import TrainingSettings\n"
        f"settings = {replace(SETTINGS, steps=2, workers=1)!r}\n"
        f"print(train_adapter({base.model!r}, *{shards!r}, settings, {tmp_path / 'run'!r}).steps_run)\n"
    )
    assert subprocess.check_output([sys.executable, script], text=True, timeout=300) == "2\n"


def test_the_resampler_learns_at_its_share_of_the_rate(base, shards, tmp_path):
    result = train_adapter(base.model, *shards, replace(SETTINGS, steps=1, resampler_rate=0.1), tmp_path)
    before, moved = MVRAGPipeline.from_pretrained(base.model).adapter_parameters(), {"resampler": 0, "unet": 0}
    for name, value in load_file(result.model / "adapter.safetensors").items():
        part = name.partition(".")[0]
        moved[part] = max(moved[part], (value - before[name]).abs().max().item())
    # Adam's first step is as long as its rate.
    assert moved == pytest.approx({"resampler": 1e-4, "unet": 1e-3}, rel=0.1)


def test_two_processes_share_one_shard_and_match_one_process(base, shards, straight, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", socket.if_indextoname(1))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(sys.path))
    launch = ("--multi_gpu", "--num_processes=2", "--main_process_ip=127.0.0.1", f"--main_process_port={port}")
    settings, drafts = (
        replace(SETTINGS, launch=launch, micro_batch_size=2, cache_encodings=True),
        leave_drafts(tmp_path),
    )
    result = train_adapter(base.model, *shards, settings, tmp_path)
    assert result.steps_run == 10 and not any(map(os.path.exists, drafts))
    torch.testing.assert_close(weights(result), weights(straight), atol=1e-4, rtol=0)


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(base, shards, tmp_path):
    settings = replace(SETTINGS, learning_rate=1e30, checkpoint_every=1)
    with pytest.raises(MVRAGError, match="not finite at step 2"):
        train_adapter(base.model, *shards, settings, tmp_path)
    assert all(value.isfinite().all() for value in load_file(tmp_path / "checkpoint.safetensors").values())
    assert json.loads((tmp_path / "model" / "adapter.json").read_text())["step"] == 1


def test_a_text_only_base_learns_and_then_takes_an_adapter(shards, tiny, tmp_path):
    settings = replace(tiny, steps=30, checkpoint_every=30, reference_share=0, learning_rate=5e-3)
    result = train_base(shards[0], [], settings, tmp_path / "base")
    losses = [loss for _, loss in result.losses["3d"]]
    assert list(result.losses) == ["3d"]
    assert np.mean(losses[-5:]) < 0.7 * np.mean(losses[:5])
    tuned = train_adapter(result.model, *shards, replace(SETTINGS, steps=2), tmp_path / "adapter")
    assert views(MVRAGPipeline.from_pretrained(tuned.model)).shape == (4, 16, 16, 3)


def test_a_launched_process_opts_in_to_the_tuning(shards, tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(TrainingJob, "read", lambda folder: TrainingJob(folder, *shards, SETTINGS))
    monkeypatch.setattr(TrainingJob, "train", lambda *_: seen.append(tuning.active))
    monkeypatch.setattr(sys, "argv", ["training", str(tmp_path)])
    main()
    assert seen == [True] and not tuning.active


def test_a_base_records_the_camera_that_it_is_given_or_the_usual_one(base, shards, tiny, tmp_path):
    given = train_base(*shards, replace(tiny, steps=1, fov=25.0), tmp_path)
    for result, camera in [(base, {"fov": 40, "distance": 2}), (given, {"fov": 25, "distance": 2})]:
        config = MVRAGPipeline.from_pretrained(result.model).config
        assert config.items() >= camera.items() and config.mvrag_recipe
        assert json.loads((result.model.parent / "record.json").read_text())["settings"].items() >= camera.items()


def test_a_resumed_run_removes_the_drafts_of_a_killed_one_and_nothing_else(base, shards, straight, tmp_path):
    settings = replace(SETTINGS, cache_encodings=True)
    with pytest.raises(KeyboardInterrupt):
        train_adapter(base.model, *shards, settings, tmp_path, progress=interrupt)
    drafts, own = leave_drafts(tmp_path), tmp_path / "notes.tmp"
    own.write_text("mine")
    left = []
    resumed = train_adapter(
        base.model, *shards, settings, tmp_path, progress=lambda *_: left.extend(filter(os.path.exists, drafts))
    )
    assert resumed.steps_run == 5 and not left and list(tmp_path.rglob("*.tmp")) == [own]
    torch.testing.assert_close(weights(resumed), weights(straight), atol=1e-4, rtol=0)
