from unittest.mock import Mock

import pytest

from mvrag.config import GenerationSettings
from mvrag.generation.results import RecordedGeneration, ResultMaker
from mvrag.generation.sampling import load_pipeline


def test_the_model_is_loaded_once_and_a_cancelled_result_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr("mvrag.generation.results.load_pipeline", loading := Mock(wraps=load_pipeline))
    sampling = GenerationSettings(steps=2)
    wanted = RecordedGeneration(prompt="a mug", seed=1, sampling=sampling, model="starter", fast=False)
    maker, steps = ResultMaker(), []
    [first] = maker.views([wanted], tmp_path, lambda *step: steps.append(step))
    with pytest.raises(InterruptedError):
        maker.views([wanted], tmp_path, Mock(side_effect=InterruptedError))
    [second] = maker.views([wanted], tmp_path)

    assert steps == [(1, 2), (2, 2)] and loading.call_count == 1
    assert set(tmp_path.iterdir()) == {first, second}
    assert (first / "view_0.png").read_bytes() == (second / "view_0.png").read_bytes()
