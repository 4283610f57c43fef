from copy import deepcopy

import pytest
import torch
from numpy.testing import assert_allclose
from transformers import AutoModel

from mvrag_model import MVRAGPipeline, devices
from mvrag_model.pixels import as_batches, preprocess
from mvrag_model.tuning import tuned_process
from tests.support.pipelines import HAS_MKL, views


@pytest.fixture
def onednn_calls(monkeypatch):
    """Tunes the process, sends products of every size to oneDNN, and lists the inputs that reach it."""
    if not HAS_MKL:
        pytest.skip("the CPU tuning needs Linux and MKL")
    calls, multiply = [], torch.ops.mkldnn._linear_pointwise

    def counted(inputs, *rest):
        calls.append(inputs.shape)
        return multiply(inputs, *rest)

    monkeypatch.setattr(torch.ops.mkldnn, "_linear_pointwise", counted)
    monkeypatch.setattr(devices, "MIN_WORK", 1)
    with tuned_process():
        yield calls


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(12,), (5, 12), (2, 7, 12), (2, 3, 4, 12), (0, 12)])
def test_a_tuned_layer_gives_the_same_values_and_gradients(onednn_calls, shape, bias):
    torch.manual_seed(0)
    plain = torch.nn.Linear(12, 9, bias)
    tuned = devices.tune_for_cpu(deepcopy(plain))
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
