from copy import deepcopy

import pytest
import torch
from numpy.testing import assert_allclose
from torch.nn.functional import scaled_dot_product_attention
from transformers import AutoModel

from mvrag_model import MVRAGPipeline, cpu, winograd
from mvrag_model.attention import split_heads
from mvrag_model.pixels import as_batches, preprocess
from mvrag_model.tuning import tuned_process
from tests.support.pipelines import views


@pytest.fixture
def onednn_calls(monkeypatch):
    """Tunes the process, sends products of every size to oneDNN, and lists the inputs that reach it."""
    if not cpu.HAS_MKL:
        pytest.skip("the CPU tuning needs Linux and MKL")
    calls, multiply = [], torch.ops.mkldnn._linear_pointwise

    def counted(inputs, *rest):
        calls.append(inputs.shape)
        return multiply(inputs, *rest)

    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", counted)
    monkeypatch.setattr(cpu, "MIN_WORK", 1)
    monkeypatch.setattr(cpu, "PREFERS_ONEDNN", True)
    with tuned_process():
        yield calls


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(12,), (5, 12), (2, 7, 12), (2, 3, 4, 12), (0, 12)])
def test_a_tuned_layer_gives_the_same_values_and_gradients(onednn_calls, shape, bias):
    torch.manual_seed(0)
    plain = torch.nn.Linear(12, 9, bias)
    tuned = cpu.tune_for_cpu(deepcopy(plain))
    for inputs in (torch.randn(shape), torch.randn(shape[::-1]).permute(*reversed(range(len(shape))))):
        with torch.no_grad():
            torch.testing.assert_close(tuned(inputs), plain(inputs))
        for layer in (plain, tuned):
            layer(inputs).sum().backward()
    assert onednn_calls == ([] if 0 in shape else [shape, shape])
    torch.testing.assert_close(tuned.weight.grad, plain.weight.grad)
    assert tuned.state_dict().keys() == plain.state_dict().keys()


def test_generation_does_not_depend_on_the_library_that_multiplies(saved, photos, request):
    plain = MVRAGPipeline.from_pretrained(saved)
    expected = views(plain, images=photos[:2])
    calls = request.getfixturevalue("onednn_calls")
    views(plain, images=photos[:2])
    assert not calls
    assert_allclose(views(MVRAGPipeline.from_pretrained(saved), images=photos[:2]), expected, atol=1e-3)
    assert calls


def test_the_class_token_is_that_of_the_whole_network(pipe, photos):
    pixels = preprocess(as_batches(photos, pipe.device), pipe.probe.processor)
    expected = AutoModel.from_pretrained(pipe.config.probe_model)(pixels).pooler_output
    torch.testing.assert_close(pipe.probe(photos), torch.nn.functional.normalize(expected))


@pytest.mark.parametrize("is_starter", [False, True])
def test_float16_weights_stay_small_and_give_what_float32_does(saved, photos, is_starter):
    source, probe = "starter" if is_starter else saved, MVRAGPipeline.from_pretrained(saved).config.probe_model
    rounded = MVRAGPipeline.from_pretrained(source, dtype=torch.float16, probe_model=probe).to(torch.float32)
    with tuned_process():
        narrow = MVRAGPipeline.from_pretrained(source, dtype=torch.float16, probe_model=probe)
        assert_allclose(views(narrow, images=photos[:2]), views(rounded, images=photos[:2]), atol=1e-3)
    assert narrow.precision == narrow.resampler.proj_in.weight.dtype == torch.float16


@pytest.mark.parametrize("tokens", [512, 700])
def test_attention_in_blocks_is_attention(tokens):
    torch.manual_seed(0)
    query, key, value = (split_heads(part, 2) for part in torch.randn(2, tokens, 3 * 32).chunk(3, dim=-1))
    # Trained keys share a large offset.
    key = (key + 4 * torch.randn(16)).bfloat16().float()
    expected = scaled_dot_product_attention(query, key, value)
    torch.testing.assert_close(cpu.attend_in_blocks(query, key, value), expected, atol=1e-5, rtol=0)
    halved = cpu.attend_in_blocks(*(part.bfloat16() for part in (query, key, value)))
    assert (halved - expected).norm() / expected.norm() < 0.02


@pytest.mark.parametrize(
    ("shape", "options", "is_tiled"),
    [
        ((2, 256, 4, 4), {}, True),
        ((1, 260, 8, 12), {"bias": False}, True),
        ((1, 256, 6, 8), {}, False),
        ((1, 256, 8, 8), {"stride": 2}, False),
        ((1, 256, 8, 8), {"padding_mode": "circular"}, False),
    ],
)
def test_a_wide_convolution_gives_the_same_values_in_tiles(monkeypatch, shape, options, is_tiled):
    torch.manual_seed(0)
    calls, convolve = [], winograd.convolve
    monkeypatch.setattr(winograd, "convolve", lambda *parts: calls.append(parts) or convolve(*parts))
    narrow = torch.nn.Conv2d(shape[1], 300, 3, padding=1, **options).half()
    plain, inputs = deepcopy(narrow).float(), torch.randn(shape)
    with tuned_process(), torch.no_grad():
        cpu.tune_for_cpu(torch.nn.Sequential(torch.nn.Linear(1, 1), narrow))
        torch.testing.assert_close(narrow(inputs), plain(inputs), atol=5e-5, rtol=0)
    assert bool(calls) == is_tiled


def test_a_large_feed_forward_input_is_taken_in_parts():
    torch.manual_seed(0)
    layer, hidden, sizes = torch.nn.Linear(320, 320), torch.randn(3, 1100, 320), []
    expected = layer(hidden)
    layer.register_forward_pre_hook(lambda _, inputs: sizes.append(inputs[0].shape[:-1].numel()))
    with torch.no_grad():
        torch.testing.assert_close(cpu.FeedForwardInParts([layer])(hidden), expected)
    assert sizes == [1024, 1024, 1024, 228]
