import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import open_clip
import pytest
import torch
import torchmetrics
from transformers import AutoModel, AutoProcessor

from mvrag.common import MVRAGError
from mvrag.config.retrieval import CLIP_MODEL, SIGLIP_MODEL
from mvrag.models.encoders import CLIP, InstanceRetrieval, SigLIP, read_state
from tests.support import tiny_models
from tests.support.pictures import picture

PICTURES = [picture(0), picture(1, (30, 70)), picture(2).convert("RGBA")]
TEXTS = ["a dog", "Citroën 2CV", "very " * 100 + "long"]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("mvrag_model.cpu.CPU_BATCH_SIZE", 2)


@torch.no_grad()
def test_clip_from_the_hub_agrees_with_open_clip(hub, clip_folder):
    hub.repos[CLIP_MODEL] = clip_folder
    name = f"local-dir:{clip_folder}"
    model, _, transform = open_clip.create_model_and_transforms(name)
    images = model.eval().encode_image(torch.stack([transform(each) for each in PICTURES]), normalize=True)
    texts = model.encode_text(open_clip.get_tokenizer(name)(TEXTS), normalize=True)
    clip = CLIP()
    before_download = clip.revision()
    np.testing.assert_allclose(clip.images(PICTURES), images, atol=1e-6)
    np.testing.assert_allclose(clip.texts(TEXTS), texts, atol=1e-6)
    assert clip.revision() == before_download


@torch.no_grad()
def test_siglip_from_the_hub_agrees_with_transformers(hub, siglip_folder):
    hub.repos[SIGLIP_MODEL] = siglip_folder
    inputs = AutoProcessor.from_pretrained(siglip_folder)(
        text=TEXTS,
        images=[each.convert("RGB") for each in PICTURES],
        padding="max_length",
        truncation=True,
        return_tensors="pt",
    )
    direct = AutoModel.from_pretrained(siglip_folder)(**inputs)
    siglip = SigLIP()
    np.testing.assert_allclose(siglip.images(PICTURES), direct.image_embeds, atol=1e-6)
    np.testing.assert_allclose(siglip.texts(TEXTS), direct.text_embeds, atol=1e-6)


@torch.no_grad()
def test_instance_retrieval_agrees_with_its_network(tmp_path):
    model, transform = tiny_models.instance_retrieval_model(), open_clip.image_transform(50, is_train=False)
    direct = model.fc1(model.backbone(torch.stack([transform(each) for each in PICTURES])))
    encoder = InstanceRetrieval(tiny_models.save_instance_retrieval(tmp_path / "weights.pth"))
    np.testing.assert_allclose(encoder.images(PICTURES), torch.nn.functional.normalize(direct), atol=1e-6)


def test_instance_retrieval_takes_only_its_own_plain_weights(tmp_path):
    torch.save(torch.nn.Linear(1, 1), tmp_path / "pickled.pth")
    torch.save(torch.nn.Linear(1, 1).state_dict(), tmp_path / "other.pth")
    for name, message in [("pickled.pth", "plain weights"), ("other.pth", "backbone.conv1"), ("absent.pth", "Kaggle")]:
        with pytest.raises(MVRAGError, match=message):
            InstanceRetrieval(tmp_path / name).images(PICTURES)


def test_a_file_of_the_old_format_loads_only_if_it_is_a_published_one(tmp_path):
    published = Path(torchmetrics.functional.image.__file__).with_name("lpips_models") / "alex.pth"
    assert "lin0.model.1.weight" in read_state(published, "LPIPS")
    (altered := tmp_path / "altered.pth").write_bytes(published.read_bytes() + b".")
    with pytest.raises(MVRAGError, match="plain weights"):
        read_state(altered, "LPIPS")


@pytest.mark.parametrize("kind", [CLIP, SigLIP])
def test_weights_that_cannot_be_had_give_one_line(hub, kind, clip_folder, siglip_folder, tmp_path):
    own, other = (clip_folder, siglip_folder) if kind is CLIP else (siglip_folder, clip_folder)
    damaged = shutil.copytree(own, tmp_path / "damaged")
    next(damaged.glob("*.safetensors")).write_bytes(b"half a file")
    for encoder in (kind(), kind(str(other)), kind(str(damaged))):
        with pytest.raises(MVRAGError) as caught:
            encoder.images(PICTURES)
        assert encoder.source in str(caught.value) and "\n" not in str(caught.value)
    assert kind(str(damaged)).revision() != kind(str(own)).revision()


def test_imports_and_revisions_need_no_torch(clip_folder):
    code = (
        "import sys, mvrag.evaluation.methods.stage, mvrag.models.encoders as encoders;"
        "encoders.CLIP(sys.argv[1]).revision(); assert not {'torch', 'faiss'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code, str(clip_folder)], check=True)
