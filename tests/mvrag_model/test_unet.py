import pytest
import torch

from mvrag_model import MultiViewUNet
from tests.support.pipelines import tiny_unet


@pytest.fixture
def unet():
    torch.manual_seed(0)
    return tiny_unet(position_bias=True)


@pytest.fixture
def batch():
    generator = torch.Generator().manual_seed(1)
    shapes = {"latents": (8, 4, 8, 8), "text": (2, 5, 16), "cameras": (2, 4, 4, 4), "tokens": (2, 12, 16)}
    tensors = {name: torch.randn(shape, generator=generator) for name, shape in shapes.items()}
    return tensors | {"timesteps": torch.tensor([900, 20])}


def test_views_see_each_other_but_objects_do_not(unet, batch):
    before = unet(**batch)
    batch["latents"][0].neg_()
    change = (unet(**batch) - before).abs().flatten(1).amax(1)
    assert (change[:4] > 1e-4).all() and (change[4:] == 0).all()


def test_padding_and_weights_apply_to_each_object(unet, batch):
    mask = torch.arange(12) < torch.tensor([[4], [0]])
    weights = {"text_weight": torch.tensor([0.3, 1.0]), "retrieval_weight": torch.tensor([1.2, 0.5])}
    together = unet(**batch, token_mask=mask, **weights)
    first, second = ({name: value.chunk(2)[row] for name, value in batch.items()} for row in range(2))
    alone = unet(**first | {"tokens": first["tokens"][:, :4]}, text_weight=0.3, retrieval_weight=1.2)
    torch.testing.assert_close(together, torch.cat([alone, unet(**second | {"tokens": None})]))


def test_gradient_checkpointing_gives_the_same_gradients(unet, batch):
    trained = unet.retrieval_parameters()
    unet.requires_grad_(False)
    for parameter in trained.values():
        parameter.requires_grad_()
    plain = torch.autograd.grad(unet(**batch).square().sum(), list(trained.values()))
    unet.enable_gradient_checkpointing()
    checkpointed = torch.autograd.grad(unet(**batch).square().sum(), list(trained.values()))
    torch.testing.assert_close(checkpointed, plain)
    assert len(plain) == 8 and all(gradient.any() for gradient in plain)


def test_position_bias_is_saved_and_fits_any_size(unet, batch, tmp_path):
    batch["latents"] = torch.randn(8, 4, 6, 10)
    before = unet(**batch)
    torch.nn.init.normal_(unet.conv_in.position_bias)
    unet.save_pretrained(tmp_path)
    torch.testing.assert_close(MultiViewUNet.from_pretrained(tmp_path)(**batch), unet(**batch))
    assert not torch.allclose(unet(**batch), before)
