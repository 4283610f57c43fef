"""Our own saved pipelines and adapter checkpoints."""

import json

import pytest
import torch
from numpy.testing import assert_array_equal
from safetensors.torch import load_file, save_file

from mvrag_model import MVRAGPipeline, model_revision, sources
from mvrag_model.errors import MVRAGError
from tests.support.pipelines import edit_json, views, writable_copy


def perturb_adapter(pipe):
    for parameter in pipe.adapter_parameters().values():
        parameter.data.add_(0.05)


def test_a_saved_pipeline_keeps_its_weights_and_settings(pipe, photos, tmp_path):
    perturb_adapter(pipe)
    pipe.register_to_config(guidance_scale=2.0, front_azimuth=0.0, toy=True)
    pipe.unet.to(memory_format=torch.channels_last)
    pipe.save_pretrained(tmp_path)
    pipe.unet.to(memory_format=torch.contiguous_format)
    loaded = MVRAGPipeline.from_pretrained(tmp_path)
    assert loaded.parameters == pipe.parameters and loaded.config.toy
    assert abs(views(loaded, images=photos[:2]) - views(pipe, images=photos[:2])).max() < 1e-4


def test_an_adapter_checkpoint_moves_with_its_base(pipe, saved, photos, tmp_path):
    perturb_adapter(pipe)
    pipe.save_adapter(tmp_path / "work/run", writable_copy(saved, tmp_path / "work/base"), steps=7)
    revision = model_revision(tmp_path / "work/run")
    run = (tmp_path / "work").rename(tmp_path / "moved") / "run"
    assert (
        json.loads((run / "adapter.json").read_text()).items() >= {"format": 1, "base": "../base", "steps": 7}.items()
    )
    assert all("resampler." in name or "_ip." in name for name in load_file(run / "adapter.safetensors"))
    expected = views(pipe, images=photos[:2])
    assert_array_equal(views(MVRAGPipeline.from_pretrained(run), images=photos[:2]), expected)
    assert_array_equal(views(MVRAGPipeline.from_pretrained(saved, adapter=run), images=photos[:2]), expected)
    assert model_revision(run) == revision


def test_an_adapter_checkpoint_moves_without_its_base(pipe, saved, tmp_path):
    pipe.save_adapter(tmp_path / "run", saved)
    revision = model_revision(tmp_path / "run")
    (tmp_path / "far/away").mkdir(parents=True)
    assert model_revision((tmp_path / "run").rename(tmp_path / "far/away/run")) == revision


def test_load_adapter_restores_in_place(pipe, saved, tmp_path):
    before = {name: value.clone() for name, value in pipe.adapter_parameters().items()}
    pipe.save_adapter(tmp_path, saved)
    perturb_adapter(pipe)
    pipe.load_adapter(tmp_path)
    torch.testing.assert_close(pipe.adapter_parameters(), before, rtol=0, atol=0)


def test_revision_follows_the_adapter_and_its_base(pipe, saved, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "LARGE_FILE_BYTES", 0)
    monkeypatch.setattr(sources.constants, "HF_ASSETS_CACHE", tmp_path / "memo")
    base, run = writable_copy(saved, tmp_path / "base"), tmp_path / "run"
    assert model_revision(base) == model_revision(base) == model_revision(saved)
    pipe.save_adapter(run, base)
    revisions = {model_revision(run)}
    perturb_adapter(pipe)
    pipe.save_adapter(run, base)
    revisions.add(model_revision(run))
    edit_json(base / "scheduler/scheduler_config.json", steps_offset=0)
    assert len(revisions | {model_revision(run)}) == 3


@pytest.mark.parametrize("component", ["unet", "vae", "resampler", "text_encoder", "image_encoder"])
def test_wrong_tensors_are_named(saved, tmp_path, component):
    [file] = (writable_copy(saved, tmp_path) / component).glob("*.safetensors")
    tensors = load_file(saved / component / file.name)
    name = max(tensors)
    rest = {key: value for key, value in tensors.items() if key != name}
    damaged = {
        f"lacks tensor .*{name}": rest,
        "left-over tensor stray.weight": tensors | {"stray.weight": torch.ones(1)},
        f"misshapen tensor .*{name}": rest | {name: torch.ones(3, 1)},
    }
    for message, content in damaged.items():
        save_file(content, file)
        with pytest.raises(MVRAGError, match=message):
            MVRAGPipeline.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "vae/diffusion_pytorch_model.safetensors").write_text("cut"), "read .*vae"),
        (lambda folder: (folder / "text_encoder/model.safetensors").write_text(""), "read .*text_encoder"),
        (lambda folder: (folder / "tokenizer/tokenizer.json").unlink(), "tokenizer"),
        (lambda folder: (folder / "vae").rename(folder / "other"), "vae is missing"),
        (lambda folder: (folder / "model_index.json").write_text("{"), "model_index.json"),
        (lambda folder: (folder / "model_index.json").unlink(), "holds no model_index.json"),
        (lambda folder: (folder / "unet/config.json").write_text("{}"), "not a multiview model"),
        (lambda folder: edit_json(folder / "model_index.json", vae=["my_vae", "VAE"]), "code my_vae.VAE"),
        (lambda folder: edit_json(folder / "model_index.json", image_encoder=None), "no image encoder"),
    ],
)
def test_a_damaged_folder_gives_one_line(saved, tmp_path, damage, message):
    damage(writable_copy(saved, tmp_path))
    with pytest.raises(MVRAGError, match=message) as error:
        MVRAGPipeline.from_pretrained(tmp_path)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": 2}, "format 2"),
        ({"base": "../gone", "absolute": {}}, "No model at .*gone"),
        ({"base": "."}, "itself"),
    ],
)
def test_a_bad_adapter_record_is_explained(pipe, saved, tmp_path, change, message):
    pipe.save_adapter(tmp_path, saved)
    edit_json(tmp_path / "adapter.json", **change)
    with pytest.raises(MVRAGError, match=message):
        MVRAGPipeline.from_pretrained(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"steps": 3}, "Unknown option steps"), ({"device": "gpu"}, "gpu"), ({"device": "cuda:99"}, "cuda:99")],
)
def test_a_bad_option_is_named(saved, options, message):
    with pytest.raises(MVRAGError, match=message):
        MVRAGPipeline.from_pretrained(saved, **options)
