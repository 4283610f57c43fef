from pathlib import Path

import numpy as np
import pytest
import torch
from diffusers import DDIMScheduler, StableDiffusionPipeline
from PIL import Image

from mvrag.common import MVRAGError, seed_for
from mvrag.config import VariationSettings
from mvrag.curation.retrieval_views import REFERENCES, TARGETS, simulate_retrievals
from mvrag.curation.variations import _Vary, vary_renders
from mvrag.store import Item, Manifest
from mvrag.views import Camera, view_path, write_cameras
from tests.support import tiny_models
from tests.support.pictures import picture


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return {
        "model": str(tiny_models.save_stable_diffusion(tmp_path_factory.mktemp("diffusion"))),
        "adapter": str(tiny_models.save_ip_adapter(tmp_path_factory.mktemp("adapter"))),
    }


def rendered(store, count):
    """Objects with four posed views and one random view each."""
    items = []
    for number in range(count):
        folder = store.workspace.folder(f"renders/{number}")
        folder.mkdir(parents=True, exist_ok=True)
        for view in range(5):
            picture(10 * number + view, (16, 16)).convert("RGBA").save(view_path(folder, view))
        write_cameras(folder, [Camera(10, 90 * view, 2, 40) for view in range(5)])
        items.append(Item(str(number), "", "computed", {"render": f"renders/{number}", "caption": "", "content": ""}))
    return Manifest(items)


def test_a_batch_from_the_hub_agrees_with_diffusers_on_each_render_alone(store, hub, models, tmp_path):
    settings = VariationSettings(per_object=1, steps=2, adapter_scale=0.7)
    with pytest.raises(MVRAGError, match=settings.model):
        vary_renders(store, settings, [])
    hub.repos |= {getattr(settings, name): Path(folder) for name, folder in models.items()}
    renders = [(item.facts["render"], 7) for item in rendered(store, 2).items]
    files, _ = vary_renders(store, settings, renders)

    direct = StableDiffusionPipeline.from_pretrained(models["model"])
    direct.scheduler = DDIMScheduler.from_config(direct.scheduler.config, clip_sample=False)
    direct.load_ip_adapter(models["adapter"], "models", "ip-adapter_sd15.safetensors")
    direct.set_ip_adapter_scale(0.7)
    for (render, _), [file] in zip(renders, files, strict=True):
        view = Image.open(view_path(store.workspace.folder(render), 4)).convert("RGB")
        generator = torch.Generator().manual_seed(seed_for(7, "variation", 0))
        [expected] = direct(settings.prompt, ip_adapter_image=view, num_inference_steps=2, generator=generator).images
        expected.save(tmp_path / "expected.jpg", quality=92, subsampling=0)
        assert difference(file, tmp_path / "expected.jpg") < 2
    assert difference(files[0][0], files[1][0]) > 4


def difference(first, second):
    return abs(np.asarray(Image.open(first), float) - np.asarray(Image.open(second))).mean()


def test_variations_replace_the_last_references_and_each_is_drawn_once(store, configure, models, monkeypatch):
    batches, compute = [], _Vary.compute_chunk
    monkeypatch.setattr(_Vary, "compute_chunk", lambda *call: batches.append(len(call[1])) or compute(*call))
    config = configure(variations=models | {"per_object": 2, "steps": 1})
    [plain] = simulate_retrievals(store, configure(), rendered(store, 1)).items
    [varied] = simulate_retrievals(store, config, rendered(store, 1)).items
    names = TARGETS + REFERENCES
    changed = [name for name in names if difference(store.folder(plain) / name, store.folder(varied) / name)]
    assert changed == REFERENCES[2:]
    assert difference(*(store.folder(varied) / name for name in changed)) > 4
    grown = simulate_retrievals(store, config, rendered(store, 3))
    assert [item.state for item in grown.items] == ["reused", "computed", "computed"]
    assert batches == [2, 4]


def test_switched_off_they_need_no_model_and_change_no_key(store, configure):
    subset, absent = rendered(store, 1), {"model": "./absent", "steps": 3}
    for augment, count in ((True, 0), (False, 2)):
        simulate_retrievals(store, configure(augment={"enabled": augment}), subset)
        config = configure(augment={"enabled": augment}, variations=absent | {"per_object": count})
        assert simulate_retrievals(store, config, subset).counts["reused"] == 1
