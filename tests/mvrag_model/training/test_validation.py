import json
from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from mvrag_model import MVRAGPipeline
from mvrag_model.training import train_adapter
from mvrag_model.training.batches import Batches
from mvrag_model.training.settings import TrainingSettings
from mvrag_model.training.shards import CaptionedImage, Rendered, TrainingData
from mvrag_model.training.validation import split

SETTINGS = TrainingSettings(steps=20, batch_size=4, learning_rate=1e-3, validation_share=0.2, checkpoint_every=7)


def weights(result):
    return load_file(result.model / "adapter.safetensors")


@pytest.fixture(scope="module")
def straight(base, rendered, shards, tmp_path_factory):
    return train_adapter(base.model, rendered, shards[1], SETTINGS, tmp_path_factory.mktemp("straight"))


@pytest.mark.parametrize(("count", "aside"), [(1, 0), (9, 0), (10, 1), (57, 5), (5000, 64)])
def test_a_concept_is_set_aside_with_its_photos(count, aside):
    names = [f"thing {index}" for index in range(count)]
    classes = [[CaptionedImage("a photo", None, name.title())] * 2 for name in reversed(names)]
    training, validating = split(TrainingData([Rendered(name, None, [], []) for name in names], classes, ""), 0.1)
    kept, taken = ({item.caption for item in side.objects} for side in (training, validating))
    assert (len(taken), len(kept), kept | taken) == (aside, count - aside, set(names))
    assert {photos[0].concept.lower() for photos in validating.classes} == taken


def test_the_best_step_is_kept_and_its_losses_reach_tensorboard(straight):
    assert [step for step, _ in straight.validation] == [0, 12, 20]
    best = min(straight.validation, key=lambda point: point[1])[0]
    assert best == straight.best_step == json.loads((straight.model / "adapter.json").read_text())["step"] > 0
    logged = EventAccumulator(str(straight.logs)).Reload().Scalars("loss/validation")
    assert [each.value for each in logged] == pytest.approx([loss for _, loss in straight.validation])


def test_a_run_that_only_does_harm_keeps_the_weights_that_it_started_from(base, rendered, tmp_path):
    result = train_adapter(base.model, rendered, [], replace(SETTINGS, steps=4, learning_rate=10), tmp_path)
    start = {
        name: value.detach() for name, value in MVRAGPipeline.from_pretrained(base.model).adapter_parameters().items()
    }
    assert result.best_step == 0
    torch.testing.assert_close(weights(result), start, atol=0, rtol=0)


def test_an_interrupted_run_resumes_bit_for_bit_with_its_validation(base, rendered, shards, straight, tmp_path):
    def interrupt(done, total):
        if done == 16:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_adapter(base.model, rendered, shards[1], SETTINGS, tmp_path, progress=interrupt)
    resumed = train_adapter(base.model, rendered, shards[1], SETTINGS, tmp_path)
    assert (resumed.steps_run, resumed.validation) == (6, straight.validation)
    torch.testing.assert_close(weights(resumed), weights(straight), atol=0, rtol=0)


def test_passes_show_each_training_object_that_often_and_no_other(base, rendered, shards, tmp_path, monkeypatch):
    seen, load = {True: [], False: []}, Batches.__getitem__

    def watched(self, part):
        batch = load(self, part)
        seen[torch.is_grad_enabled()] += batch.captions if batch.cameras is not None else []
        return batch

    monkeypatch.setattr(Batches, "__getitem__", watched)
    result = train_adapter(base.model, rendered, shards[1], replace(SETTINGS, steps=None, passes=3), tmp_path)
    trained, validated = seen[True], set(seen[False])
    assert (result.steps_run, len(validated)) == (12, 2) and validated.isdisjoint(trained)
    assert [trained.count(name) for name in set(trained)] == [3] * 8


def test_cached_encodings_make_another_run_since_their_samples_are_fixed(base, rendered, shards, straight, tmp_path):
    settings = replace(SETTINGS, cache_encodings=True)
    assert settings.cache_key() != SETTINGS.cache_key()
    assert train_adapter(base.model, rendered, shards[1], settings, tmp_path).losses["3d"] != straight.losses["3d"]
