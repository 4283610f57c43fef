from copy import deepcopy

import pytest
import torch
from numpy.testing import assert_allclose
from transformers import AutoModel

from mvrag_model import cpu
from mvrag_model.pixels import as_batches, preprocess
from tests.support.pipelines import views


@pytest.fixture
def always_onednn(monkeypatch):
    monkeypatch.setattr(cpu, "MIN_WORK", 1)


@pytest.mark.parametrize("bias", [True, False])
@pytest.mark.parametrize("shape", [(12,), (5, 12), (2, 7, 12), (2, 3, 4, 12), (0, 12)])
def test_a_tuned_layer_gives_the_same_values_and_gradients(always_onednn, shape, bias):
    torch.manual_seed(0)
    plain = torch.nn.Linear(12, 9, bias)
    tuned = cpu.tune_for_cpu(deepcopy(plain))
    for inputs in (torch.randn(shape), torch.randn(shape[::-1]).permute(*reversed(range(len(shape))))):
        with torch.no_grad():
            torch.testing.assert_close(tuned(inputs), plain(inputs))
        for layer in (plain, tuned):
            layer(inputs).sum().backward()
    torch.testing.assert_close(tuned.weight.grad, plain.weight.grad)
    assert tuned.state_dict().keys() == plain.state_dict().keys()


def test_generation_does_not_depend_on_the_library_that_multiplies(pipe, photos, monkeypatch):
    expected = views(pipe, images=photos[:2])
    monkeypatch.setattr(cpu, "MIN_WORK", 1)
    assert_allclose(views(pipe, images=photos[:2]), expected, atol=1e-3)


def test_the_class_token_is_that_of_the_whole_network(always_onednn, pipe, photos):
    pixels = preprocess(as_batches(photos, pipe.device), pipe.probe.processor)
    expected = AutoModel.from_pretrained(pipe.config.probe_model)(pixels).pooler_output
    torch.testing.assert_close(pipe.probe(photos), torch.nn.functional.normalize(expected))
