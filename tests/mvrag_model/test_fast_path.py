"""The fast path against the plain one. Without CUDA, a stand-in has a graph's habit of reusing its output."""

import copy

import diffusers
import pytest
import torch
import torch._inductor.config
from numpy.testing import assert_allclose

from mvrag_model import MVRAGPipeline, best_device, compiling, steps
from mvrag_model.errors import MVRAGError
from tests.support.pipelines import views


@pytest.fixture
def recordings(monkeypatch):
    outputs = []

    def record(work, device):
        outputs.append(output := work())
        return lambda: output.copy_(work())

    monkeypatch.setattr(steps, "record", record)
    return outputs


def assert_agrees_with_plain(pipe, tolerance=1e-5, **options):
    plain = MVRAGPipeline(**pipe.components, **pipe.parameters)
    plain.acceleration = "off"
    assert_allclose(views(pipe, **options), views(plain, **options), atol=tolerance)


def test_one_recording_serves_the_probe_and_any_prompt(pipe, photos, recordings):
    for count in (4, 1, 0, 3):
        assert_agrees_with_plain(pipe, prompt="x" * count, images=photos[:count], elevation=10 * count)
    assert len(recordings) == 1


def test_new_shapes_are_recorded_and_old_ones_dropped(pipe, photos, recordings):
    for options in ({}, {"images": photos, "alpha": 0.2}, {}, {"height": 8}, {}):
        assert_agrees_with_plain(pipe, **options)
    assert len(recordings) == 3 and len(pipe._steps.steps) == steps.KEPT_STEPS


def test_weights_updated_in_place_keep_the_recording(pipe, photos, recordings):
    views(pipe, images=photos[:2])
    with torch.no_grad():
        for parameter in (*pipe.adapter_parameters().values(), *pipe.unet.conv_in.parameters()):
            parameter.mul_(1.5)
        pipe.image_encoder.get_input_embeddings().weight.neg_()
        pipe.image_encoder.embeddings.position_embedding.weight.neg_()
    assert_agrees_with_plain(pipe, images=photos[:2])
    assert len(recordings) == 1


@pytest.mark.parametrize(
    "change",
    [
        lambda pipe: pipe.to(torch.float64),
        lambda pipe: pipe.unet.conv_in.register_parameter("bias", torch.nn.Parameter(torch.ones(16))),
        lambda pipe: setattr(pipe, "unet", copy.deepcopy(pipe.unet)),
    ],
)
def test_moved_or_replaced_weights_are_recorded_again(pipe, photos, recordings, change):
    views(pipe, images=photos[:1])
    change(pipe)
    assert_agrees_with_plain(pipe, 1e-4, images=photos[:1])
    assert len(recordings) == 2


def test_a_scheduler_may_keep_earlier_predictions(pipe, recordings):
    pipe.scheduler = diffusers.PNDMScheduler.from_config(pipe.scheduler.config, skip_prk_steps=True)
    assert_agrees_with_plain(pipe, guidance_scale=1)


def test_inference_mode_leaves_nothing_unusable_behind(pipe, photos):
    with torch.inference_mode():
        views(pipe, images=photos[:1])
    assert_agrees_with_plain(pipe, images=photos[:1])
    assert not pipe.unconditional_features().is_inference()


def test_constant_work_is_done_once(pipe, photos):
    projections, encoded = [], []
    pipe.unet.cross_attentions[0].to_k_ip.register_forward_hook(lambda *_: projections.append(1))
    pipe.image_encoder.register_forward_pre_hook(lambda _, inputs: encoded.append(len(inputs[0])))
    for _ in range(2):
        views(pipe, images=photos[:3], alpha=0.5)
    assert len(projections) == 2 and sum(encoded) == 1 + 3 + 3


def test_the_step_and_the_decoder_each_compile_once_and_whole(pipe, photos, monkeypatch):
    graphs, real_compile = [], torch.compile

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    options = {"backend": backend, "fullgraph": True}
    monkeypatch.setattr(torch, "compile", lambda function, **rest: real_compile(function, **options, **rest))
    monkeypatch.setattr(steps, "can_compile", lambda device: True)
    pipe.acceleration = "compile"
    for count in (2, 0):
        assert_agrees_with_plain(pipe, images=photos[:count])
    assert len(graphs) == 2


def test_choice_of_acceleration(monkeypatch):
    cpu, cuda = torch.device("cpu"), torch.device("cuda")
    monkeypatch.setattr(steps, "can_compile", lambda device: True)
    cases = [(cuda, 0), (cuda, 8), (cuda, steps.COMPILE_AFTER_PROMPTS), (cpu, 10**6)]
    assert [steps.resolve("auto", *case) for case in cases] == ["graph", "graph", "compile", "graph"]
    with torch.autocast("cpu"):
        assert steps.resolve("compile", cpu, 1) == "off"
    with pytest.raises(MVRAGError, match="turbo"):
        steps.resolve("turbo", cpu, 1)


def test_without_a_c_compiler_the_plain_path_runs_and_says_so(pipe, caplog):
    pipe.acceleration = "compile"
    compiling.can_compile.cache_clear()
    try:
        with torch._inductor.config.patch({"cpp.cxx": ("/no/such/compiler",), "force_disable_caches": True}):
            assert_agrees_with_plain(pipe)
            views(pipe)
    finally:
        compiling.can_compile.cache_clear()
    assert caplog.text.count("torch.compile cannot start") == 1


def test_progress_counts_the_probe_and_the_main_pass(pipe, photos):
    reports = []
    views(pipe, images=photos[:1], progress=lambda *report: reports.append(report))
    assert reports == [(done, 5) for done in range(1, 6)]


def test_half_precision_on_the_best_device(saved, photos):
    half = MVRAGPipeline.from_pretrained(saved, device="auto", dtype=torch.float16)
    assert half.device.type == best_device()[0].type
    for count in (2, 1):
        assert_agrees_with_plain(half, 0.02, images=photos[:count])
