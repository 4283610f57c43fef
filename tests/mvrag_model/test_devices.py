import pytest
import torch

from mvrag_model import MVRAGPipeline, best_device, devices
from mvrag_model.checkup.hardware import _driver, agreement
from mvrag_model.errors import MVRAGError
from mvrag_model.placement import placed
from mvrag_model.steps import StaticStep
from tests.support.fake_gpu import fake_gpu


@pytest.fixture(autouse=True)
def no_warning_yet():
    devices._warn_once.cache_clear()


def test_a_card_that_pytorch_has_no_kernels_for_is_named_and_not_used(caplog):
    with fake_gpu(capability=(7, 0)):
        assert best_device()[0].type == "cpu"
        with pytest.raises(MVRAGError, match=r"sm_70.*starts at sm_75.*CUDA 12\.6"):
            best_device("cuda")
    assert "too old" in caplog.text and "Using the CPU" in caplog.text


def test_an_old_driver_is_named(tmp_path, monkeypatch, caplog):
    (tool := tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho 535.104.05\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", "13.2")
    best_device(), best_device()
    assert caplog.text.count("update the driver to 580") == 1
    assert (_driver().state, "535.104.05" in _driver().found) == ("fault", True)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert devices.cuda_problem() is None


@pytest.mark.parametrize(("has_bfloat16", "expected"), [(True, torch.bfloat16), (False, torch.float16)])
def test_only_the_commands_halve_on_a_cpu(monkeypatch, has_bfloat16, expected):
    monkeypatch.setattr(devices, "cpu_has_bfloat16", lambda: has_bfloat16)
    assert best_device("cpu", half_on_cpu=True)[1] == expected
    assert MVRAGPipeline.from_pretrained("starter").precision == torch.float32
    with placed(None, "float32"):
        assert best_device("cpu", half_on_cpu=True)[1] == torch.float32
    with pytest.raises(MVRAGError, match="float32, bfloat16, float16"):
        placed(None, "double")


def test_the_doctor_finds_a_fast_path_that_disagrees(monkeypatch):
    cpu = torch.device("cpu")
    assert [one.state for one in agreement(cpu, ["graph"])] == ["ok", "ok"]
    monkeypatch.setattr(StaticStep, "__call__", lambda self, latents, timestep: torch.zeros_like(latents))
    assert [one.state for one in agreement(cpu, ["graph"])] == ["ok", "fault"]
