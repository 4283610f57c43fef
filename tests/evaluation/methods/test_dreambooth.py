import pytest
import torch

from mvrag.common import Rejected
from mvrag.config import Config
from mvrag.config.evaluation import DreamBoothSettings
from mvrag.evaluation.methods.dreambooth import DreamBooth, class_of
from mvrag.evaluation.methods.personalization import Personalization
from mvrag_model import MVRAGPipeline
from tests.support.pictures import generation, picture, read_views

QUICK = DreamBoothSettings(steps=3, class_samples=2, batch_size=2, learning_rate=1e-3, precision="fp32")


@pytest.mark.parametrize(
    ("prompt", "name"),
    [
        ("Bolognese dog", "dog"),
        ("Cadillac 341 automobile car", "car"),
        ("A yellow bell pepper on a table", "bell pepper"),
        ("Labubu", "Labubu"),
        ("BMW 319", "BMW 319"),
    ],
)
def test_the_class_is_the_imagenet_name_that_ends_the_prompt(prompt, name):
    assert class_of(prompt) == name


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_views_depend_on_the_references_and_not_on_earlier_ones(imagedream_folder, tmp_path, precision):
    config = Config(evaluation={"dreambooth": QUICK.changed(precision=precision)})
    baseline = DreamBooth(tmp_path, config, str(imagedream_folder), "")
    dog = generation("Bolognese dog", [picture(0), picture(1), picture(2)], steps=2)
    facts = baseline.generate(dog, tmp_path / "first")
    baseline.generate(dog.changed(images=[picture(3)]), tmp_path / "other")
    baseline.generate(dog, tmp_path / "again")
    first, other, again = (read_views(tmp_path / name) for name in ("first", "other", "again"))
    assert abs(first - again).mean() < 0.5 < abs(first - other).mean()
    assert (facts["class"], facts["tuning_steps"], facts["alpha"]) == ("dog", 3, 1)
    with pytest.raises(Rejected, match="no references"):
        baseline.generate(dog.changed(images=[]), tmp_path)


def tune(folder, **settings):
    """The losses, the names of the weights that moved, and what the U-Net saw in training."""
    pipeline = MVRAGPipeline.from_pretrained(folder)
    tuning = Personalization(pipeline, QUICK.model_copy(update=settings))
    weights = tuning.trainer.objective.parts.state_dict()
    before, seen = {name: value.clone() for name, value in weights.items()}, []
    tuning.trainer.objective.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    losses = tuning.run(generation("sks jug", [picture(0)], steps=2), "jug")
    return losses, {name for name, value in weights.items() if not torch.equal(value, before[name])}, seen


def test_tuning_lowers_the_loss_and_moves_only_the_base_unet(imagedream_folder):
    losses, moved, seen = tune(imagedream_folder, steps=16, class_weight=0)
    assert sum(losses[-4:]) < 0.9 * sum(losses[:4])
    assert {"unet.conv_in.weight", "unet.conv_out.weight"} <= moved
    assert all(name.startswith("unet.") and "_ip." not in name for name in moved)
    assert all(batch.cameras is None and batch.captions == ["sks jug"] * 2 for batch in seen)


def test_the_class_loss_is_added_at_its_weight(imagedream_folder):
    ([once], _, [_, class_batch]), ([twice], *_), ([almost_none], *_) = (
        tune(imagedream_folder, steps=1, class_weight=weight) for weight in (1, 2, 1e-9)
    )
    assert twice - once == pytest.approx(once - almost_none, rel=1e-4)
    assert twice > once
    assert class_batch.captions == ["jug"] and class_batch.cameras.shape == (1, 4, 4, 4)
