import json

import numpy as np
import pytest
import torch
from PIL import Image

from mvrag.common.images import GREY, read_rgba
from mvrag.demo.concepts import concept, write_object
from mvrag.demo.export import export_model
from mvrag.demo.photos import take_photos
from mvrag.rendering.stage import sample_cameras
from mvrag.rendering.worker import BlenderWorker
from mvrag.views import view_path
from mvrag_model import MVRAGPipeline
from mvrag_model.backgrounds import on_background
from mvrag_model.sources import STARTER_FOLDER, model_revision

CONCEPTS = [concept("never trained on", index) for index in range(6)]


@pytest.fixture(scope="module")
def world(configure, tmp_path_factory):
    """Each concept's four photos, and its four true views."""
    settings = configure(**{"render.elevation": 15, "render.random_views": 0}).render
    photos, truth = [], []
    with BlenderWorker(threads=1) as blender:
        for one in CONCEPTS:
            folder = tmp_path_factory.mktemp("concept")
            photos.append([read_rgba(path) for path, _ in take_photos(one, blender, 4, 96, folder)])
            write_object(one, folder / "object.glb")
            blender.render(folder / "object.glb", sample_cameras(settings, 0), folder, settings)
            truth.append([on_background(read_rgba(view_path(folder, view)), GREY) for view in range(4)])
    return photos, np.array(truth) / 255


def test_the_starter_reads_an_unseen_concept_off_its_photos(world):
    photos, truth = world
    pipe = MVRAGPipeline.from_pretrained("starter")

    def generated(references):
        return pipe([one.name for one in CONCEPTS], references, alpha=0.5, generator=torch.manual_seed(0)).images

    def psnr(views):
        return -10 * np.log10(np.square(views - truth).mean((2, 3, 4))).mean()

    ours, text_only, wrong = (psnr(generated(each)) for each in (photos, None, photos[1:] + photos[:1]))
    assert ours > max(text_only, wrong) + 3
    assert ours > max(psnr(0.5), psnr(truth.mean(0))) + 2


def test_the_starter_base_differs_only_in_its_untrained_retrieval_keys_and_values():
    trained, base = (MVRAGPipeline.from_pretrained(name).unet for name in ("starter", "starter-base"))
    theirs, ours = trained.state_dict(), base.state_dict()
    assert {name for name in ours if not torch.equal(ours[name], theirs[name])} == base.retrieval_parameters().keys()
    assert all(torch.equal(ours[name], ours[name.replace("_ip.", ".")]) for name in ours)
    assert model_revision("starter-base") != model_revision("starter")


def test_the_starter_is_small_marked_as_a_toy_and_made_by_its_profile(configure):
    assert sum(file.stat().st_size for file in STARTER_FOLDER.rglob("*")) < 20e6
    shipped = json.loads((STARTER_FOLDER / "model_index.json").read_text())
    recipe = configure(profile="starter").base_model.scratch
    assert shipped["toy"]
    assert (shipped["reference_size"], shipped["num_inference_steps"], shipped["guidance_scale"]) == (
        recipe.image_size,
        recipe.sampling_steps,
        recipe.guidance_scale,
    )


def test_an_exported_model_gives_the_same_views_and_names_no_local_path(base, tmp_path):
    export_model(base.model, tmp_path)
    assert not any(str(tmp_path.parent) in file.read_text() for file in tmp_path.rglob("*.json"))
    before, after = (
        MVRAGPipeline.from_pretrained(source)(
            "ball", [Image.new("RGB", (9, 9))], alpha=0.5, generator=torch.manual_seed(0)
        ).images
        for source in (base.model, tmp_path)
    )
    np.testing.assert_allclose(after, before, atol=0.02)


def test_the_starter_never_changes():
    """Users' adapters name it as their base. Better weights need a new name."""
    assert model_revision("starter") == "dfdce494c8eadcfa52597ce3fcfa5d958f0eb9bdbdfc7c35f941c7d768c1a817"
