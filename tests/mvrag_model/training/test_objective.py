from dataclasses import replace

import pytest
import torch

from mvrag_model import MVRAGPipeline
from mvrag_model.patch_autoencoder import PatchAutoencoder
from mvrag_model.training.batches import DRAWS, Modes
from mvrag_model.training.muon import orthogonalise
from mvrag_model.training.objective import Objective
from mvrag_model.training.pretraining import Pretraining, colour_matrices
from mvrag_model.training.settings import TrainingSettings
from mvrag_model.training.shards import index_shards
from mvrag_model.training.trainer import Trainer, make_accelerator


def prepare(base, shards, **settings):
    objective = Objective(MVRAGPipeline.from_pretrained(base.model), TrainingSettings(**settings), 0.5)
    return objective, objective.pixel_batches(index_shards(*shards), Modes(2))[0]


def test_training_changes_the_adapter_and_resampler_and_nothing_else(base, shards):
    objective, batches = prepare(base, shards, batch_size=4, learning_rate=1e-3, weight_decay=0)
    before = {name: value.clone() for name, value in objective.parts.state_dict().items()}
    trainer = Trainer(objective, make_accelerator(objective.settings, None, False))
    for step in range(2):
        trainer.step(step, [batches[step, range(4)]])
    after = objective.parts.state_dict()
    changed = {name for name in before if not torch.equal(before[name], after[name])}
    assert changed == {name for name in before if name.startswith("resampler.") or "_ip." in name}
    assert {name.split(".")[0] for name in before.keys() - changed} == {"unet", "vae", "text_encoder", "image_encoder"}


def test_only_3d_mode_has_the_asset_suffix_cameras_and_four_views(base, shards):
    objective, batches = prepare(base, shards, condition_dropout=0)
    calls = []
    objective.pipe.unet.register_forward_pre_hook(lambda _, arguments: calls.append(arguments))
    for step in range(2):
        batch = batches[step, range(3)]
        assert {prompt.endswith(", 3d asset") for prompt in objective.prompts(batch)} == {step == 0}
        objective(batch)
    (views, timesteps, _, cameras, *_), (photos, _, _, no_cameras, *_) = calls
    assert (len(views), cameras.shape, len(photos), no_cameras) == (12, (3, 4, 4, 4), 3, None)
    assert (timesteps.view(3, 4) == timesteps[::4, None]).all()


@pytest.mark.parametrize("dropped", [False, True])
def test_training_conditions_the_unet_as_inference_does_at_alpha_one_half(base, shards, dropped):
    objective, batches = prepare(base, shards, condition_dropout=float(dropped), fewer_references=1)
    pipe, sample, calls = objective.pipe, batches.sample(0, 0), []
    pipe.acceleration = "off"
    pipe.unet.register_forward_hook(lambda _, arguments, output: calls.append((arguments[0], output)))
    batch = batches[0, range(1)]
    batch.draws.fill_(1.0)
    objective(batch)
    references = [member.open().resize((16, 16)) for member in sample.references]
    pipe(sample.caption, references, alpha=0.5, guidance_scale=2, latents=calls[0][0])
    unconditional, conditional = calls[1][1].chunk(2)
    assert not torch.allclose(unconditional, conditional, atol=1e-4)
    torch.testing.assert_close(calls[0][1], unconditional if dropped else conditional, atol=1e-6, rtol=0)


@pytest.mark.parametrize("kind", ["epsilon", "v_prediction", "sample"])
def test_a_perfect_prediction_leads_the_sampler_to_the_clean_latents(base, shards, kind):
    objective, _ = prepare(base, shards)
    sampler = objective.pipe.scheduler
    for scheduler in (sampler, objective.schedule):
        scheduler.register_to_config(prediction_type=kind)
    clean, noise = torch.randn(2, 1, 8, 4, 4, generator=torch.Generator().manual_seed(0))
    timestep = torch.tensor([400])
    sampler.set_timesteps(10)
    noisy = objective.schedule.add_noise(clean, noise, timestep)
    step = sampler.step(objective.target(clean, noise, timestep), 400, noisy)
    torch.testing.assert_close(step.pred_original_sample, clean)


def test_a_disguise_recolours_views_and_references_alike(base, shards, tiny):
    data, settings = index_shards(*shards), replace(tiny, reference_share=1, disguise_share=1, condition_dropout=0)
    objective = Pretraining(MVRAGPipeline.from_pretrained(base.model), settings, data.captions())
    batch = objective.pixel_batches(data, Modes(0))[0][0, range(8)]
    changed = objective.augment(batch)
    before, after = (each.targets[::4, :, 8, 8].float() for each in (batch, changed))
    references = changed.references[batch.slots[:, 0] - 1, :, 8, 8].float()
    assert (after - references).abs().mean() < 12 < 30 < (after - before).abs().mean()
    assert (changed.targets[..., 0, 0] == 128).all()


def test_colour_matrices_keep_greys_and_brightness():
    matrices = colour_matrices(torch.rand(50, DRAWS, generator=torch.Generator().manual_seed(0)))
    torch.testing.assert_close(matrices.sum(1), torch.ones(50, 3))
    torch.testing.assert_close(matrices.sum(2), torch.ones(50, 3))


@pytest.mark.parametrize("shape", [(16, 64), (64, 16)])
def test_orthogonalise_approximates_the_polar_factor(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(left.T @ orthogonalise(matrix) @ right.T, torch.eye(16), atol=0.33, rtol=0)


def test_the_autoencoder_restores_images_that_its_latents_can_hold():
    coarse = torch.rand(60, 3, 8, 8, generator=torch.Generator().manual_seed(0)) * 2 - 1
    images = torch.nn.functional.interpolate(coarse, scale_factor=2)
    autoencoder = PatchAutoencoder(4, 16)
    autoencoder.fit(images[:50])
    restored = autoencoder.decode(autoencoder.encode(images[50:]).latents).sample
    torch.testing.assert_close(restored, images[50:], atol=0.01, rtol=0)


def test_the_parts_keep_the_order_by_which_stored_optimizer_states_are_numbered(base, shards):
    assert list(prepare(base, shards)[0].parts) == ["unet", "text_encoder", "vae", "resampler", "image_encoder"]
