import json
import shutil

import pytest
from torch_fidelity.feature_extractor_inceptionv3 import FeatureExtractorInceptionV3

from mvrag.evaluation.scoring import stage as scoring
from mvrag_model.sources import STARTER_FOLDER
from tests.support import tiny_models
from tests.support.lab import Lab


@pytest.fixture(scope="session")
def metric_models(tmp_path_factory, dinov2, clip_folder, siglip_folder):
    """Settings that name a small random model for every metric."""
    folder = tmp_path_factory.mktemp("metrics")
    with pytest.MonkeyPatch.context() as patch:
        # The least that its strides allow, at a sixteenth of the cost.
        patch.setattr(FeatureExtractorInceptionV3, "INPUT_IMAGE_SIZE", 75)
        patch.setattr(scoring, "JACKKNIFE_GROUPS", 3)
        paths = {
            "dinov2_model": dinov2,
            "clip_model": clip_folder,
            "siglip_model": siglip_folder,
            "ir_weights": tiny_models.save_instance_retrieval(folder / "ir.pth"),
            "inception_weights": tiny_models.save_inception(folder / "inception.pth"),
            "alexnet_weights": tiny_models.save_alexnet(folder / "alexnet.pth"),
        }
        yield {f"evaluation.{name}": str(path) for name, path in paths.items()}


@pytest.fixture(scope="session")
def finished(tmp_path_factory, dinov2):
    """A lab after a default run. Tests that change it take `lab`."""
    root = tmp_path_factory.mktemp("lab")
    starter = shutil.copytree(STARTER_FOLDER, root / "starter")
    index = json.loads((starter / "model_index.json").read_bytes())
    (starter / "model_index.json").write_text(json.dumps(index | {"probe_model": str(dinov2)}))
    made = Lab.create(root / "lab", starter, dinov2)
    made.run()
    return made


@pytest.fixture
def lab(finished, tmp_path):
    return finished.copy(tmp_path / "lab")
