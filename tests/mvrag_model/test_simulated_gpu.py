"""The CUDA branches of generation, training, LGM and scoring, and their memory at full size, with no GPU."""

import gc
import weakref

import numpy as np
import pytest
import torch
from PIL import Image

from mvrag.config import GenerationSettings
from mvrag.generation.sampling import Generation, generate_views, load_pipeline
from mvrag.models.encoders import CLIP, DINOv2, SigLIP
from mvrag.reconstruction.lgm import lgm_cameras, load_lgm, predict_gaussians
from mvrag.reconstruction.lgm_network import LGM, LGMConfig
from mvrag.reconstruction.pictures import View
from mvrag_model import ImageEmbedder, MVRAGPipeline
from mvrag_model.checkup.hardware import GENERATION_GIB, TRAINING_GIB
from mvrag_model.checkup.stand_ins import full_size_pipeline, full_size_probe, write_shards
from mvrag_model.errors import MVRAGError
from mvrag_model.memory import GIB
from mvrag_model.placement import placed
from mvrag_model.training.batches import Modes
from mvrag_model.training.fitting import micro_batch_size
from mvrag_model.training.objective import Objective
from mvrag_model.training.settings import TrainingSettings
from mvrag_model.training.shards import index_shards
from mvrag_model.training.trainer import Trainer, make_accelerator
from tests.support.fake_gpu import fake_gpu
from tests.support.reference import TINY_LGM

PHOTOS = [Image.new("RGB", (64, 48), "red")] * 4
META = torch.device("meta")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return index_shards(*write_shards(tmp_path_factory.mktemp("shards")))


def generate(pipe, **options):
    return pipe("car", PHOTOS, num_inference_steps=2, num_probe_steps=1, generator=torch.Generator(), **options)


def trainer_of(pipe, data, **changes):
    settings = TrainingSettings(steps=10, batch_size=2, **changes)
    objective = Objective(pipe, settings, 0.5)
    return Trainer(objective, make_accelerator(settings, None, False)), objective.pixel_batches(data, Modes(2))[0]


def white_views():
    return [View(np.ones((64, 64, 4), np.float32), camera) for camera in lgm_cameras(15)]


def test_generation_records_once_and_waits_only_at_its_ends(saved):
    with fake_gpu() as gpu:
        pipe = MVRAGPipeline.from_pretrained(saved, device="auto")
        assert (pipe.device.type, pipe.probe.model.dtype) == ("cuda", torch.float16)
        gpu.syncs.clear()
        generate(pipe)
    assert gpu.captures == 1 and len(gpu.syncs) <= 4, gpu.syncs


def planted(saved, fault):
    pipe = MVRAGPipeline.from_pretrained(saved, device="auto")
    pipe.unet.conv_in.register_forward_pre_hook(lambda _, inputs: fault(inputs[0]))
    return pipe


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda x: x + torch.ones(x.shape, dtype=x.dtype), "device"),
        (lambda x: x + torch.randn(1, device=x.device, generator=torch.Generator()), "CPU generator"),
        (lambda x: x.float(), "mixes|type"),
        (lambda x: x + x.new_zeros(2**40).sum(), "out of memory"),
    ],
)
def test_the_simulation_catches_planted_faults(saved, fault, message):
    with fake_gpu(), pytest.raises(RuntimeError, match=message):
        generate(planted(saved, fault), alpha=0.5)


@pytest.mark.parametrize(
    "fault", [lambda x: x * x.sum().item(), lambda x: x + torch.ones(2, dtype=x.dtype).to(x.device).sum()]
)
def test_a_step_that_cannot_be_recorded_runs_plainly_and_says_so(saved, fault, caplog):
    with fake_gpu():
        assert generate(planted(saved, fault), alpha=0.5).images.shape == (4, 16, 16, 3)
    assert "Cannot record a CUDA graph" in caplog.text and "during graph capture" in caplog.text


def test_a_batch_that_does_not_fit_is_split_and_one_prompt_that_does_not_names_the_remedy(saved, tmp_path):
    sampling = GenerationSettings(steps=1, alpha=0.5)
    batch = [Generation(prompt="a jug", seed=seed, sampling=sampling) for seed in range(3)]
    folders = [tmp_path / str(seed) for seed in range(3)]
    with fake_gpu() as gpu:
        # A gibibyte for each prompt: four views, with guidance.
        pipe = planted(saved, lambda x: x + x.new_zeros(len(x) * GIB // 16)[0])
        gpu.capacity = 1.5 * GIB
        assert [one["seed"] for one in generate_views(pipe, batch, folders)] == [0, 1, 2]
        pipe.release_graphs()
        gpu.capacity = 0.5 * GIB
        with pytest.raises(MVRAGError, match=r"ran out of memory in generation.*--device cpu"):
            generate_views(pipe, batch[:1], folders[:1])
    assert all((folder / "view_3.png").exists() for folder in folders)


@pytest.mark.parametrize(("bf16", "precision"), [(True, "bf16"), (False, "fp16")])
def test_a_training_step_in_each_mode_and_its_samples(saved, data, bf16, precision):
    with fake_gpu(bf16):
        trainer, batches = trainer_of(MVRAGPipeline.from_pretrained(saved), data)
        assert trainer.accelerator.mixed_precision == precision
        for step in range(2):
            trainer.step(step, [batches[step, range(2)]])
        # Or a run on several GPUs would hang on the idle one.
        assert len(trainer.optimizers[0].state) == len(trainer.parameters)
        with trainer.accelerator.autocast():
            assert generate(trainer.objective.pipe, alpha=0.5, output_type="pt").images.is_cuda


def test_a_step_without_foreach_kernels_as_on_apple_silicon(saved, data, monkeypatch):
    for name in ("_device_has_foreach_support", "_has_foreach_support"):
        monkeypatch.setattr(torch.nn.utils.clip_grad, name, lambda *_: False)
    trainer, batches = trainer_of(MVRAGPipeline.from_pretrained(saved), data)
    assert trainer.step(0, [batches[0, range(2)]]) > 0


def test_the_trained_model_is_freed_without_the_collector(saved, data):
    trainer = trainer_of(MVRAGPipeline.from_pretrained(saved), data, precision="bf16")[0]
    unet = weakref.ref(trainer.objective.pipe.unet)
    gc.collect()
    del trainer
    assert unet() is None


def test_scoring_runs_on_the_gpu_in_float32(dinov2, clip_folder, siglip_folder):
    with fake_gpu():
        for encoder in DINOv2(str(dinov2)), CLIP(str(clip_folder)), SigLIP(str(siglip_folder)):
            assert len(encoder.images(PHOTOS)) == 4
            assert {(one.device.type, one.dtype) for one in encoder._parts[0].parameters()} == {("cuda", torch.float32)}
        assert len(encoder.texts(["a jug"])) == 1


@pytest.mark.parametrize(
    ("device", "precision", "expected"),
    [(None, None, "Simulated GPU, in float16"), ("cpu", None, "CPU, in float32"), (None, "float32", "GPU, in float32")],
)
def test_the_chosen_device_and_precision_reach_each_model_and_are_printed(saved, caplog, device, precision, expected):
    caplog.set_level("INFO", "mvrag_model")
    with fake_gpu(), placed(device, precision):
        pipe, lgm = load_pipeline(str(saved)), load_lgm(str(TINY_LGM))
        assert len(predict_gaussians(lgm, white_views()))
        weights = lgm.conv.weight, pipe.unet.conv_in.weight, next(pipe.probe.parameters())
        assert len({(one.device, one.dtype) for one in weights}) == 1
    assert caplog.text.count(expected) == 2


def test_the_published_model_and_lgm_each_fit_a_6_gb_card():
    pipe = full_size_pipeline(META)
    with META:
        pipe._probe, lgm = (pipe.config.probe_model, ImageEmbedder(*full_size_probe())), LGM(LGMConfig())
    with fake_gpu(gib=GENERATION_GIB) as gpu:
        pipe.acceleration = "off"
        pipe.to("cuda")("car", PHOTOS, num_inference_steps=1, num_probe_steps=1)
        assert gpu.peak > 4 * GIB
        del pipe
        gc.collect()
        assert len(predict_gaussians(lgm.to("cuda", torch.float16), white_views()))


def test_fine_tuning_fits_itself_to_an_8_gb_card_and_fills_a_large_one(data):
    pipe = full_size_pipeline(META).to(torch.float32)
    with fake_gpu(gib=TRAINING_GIB) as gpu:
        trainer, batches = trainer_of(pipe, data)
        size = micro_batch_size(trainer, batches)
        # The second has the optimizer's state beside it.
        for step in (0, 2):
            trainer.step(step, [batches[step, range(size)]] * 2)
        gpu.capacity = 40 * GIB
        assert size < 3 and micro_batch_size(trainer, batches) >= 24
