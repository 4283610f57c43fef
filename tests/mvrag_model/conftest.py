import numpy as np
import pytest
from PIL import Image

from mvrag_model import MVRAGPipeline


@pytest.fixture
def pipe(saved):
    return MVRAGPipeline.from_pretrained(saved)


@pytest.fixture(scope="session")
def photos():
    """Six smooth pictures of different shapes and colours."""
    random = np.random.default_rng(0)
    blocks = random.integers(0, 256, (6, 3, 3, 3), dtype=np.uint8)
    return [Image.fromarray(block).resize(random.integers(20, 90, 2).tolist()) for block in blocks]
