"""FID and IS from Inception's outputs, by torchmetrics."""

import warnings
from typing import Any

import numpy as np


def frechet_distance(made: np.ndarray, real: np.ndarray) -> float:
    """FID from [pictures, width] Inception features."""
    import torch
    from torchmetrics.image.fid import FrechetInceptionDistance

    both = np.concatenate([made, real]).astype(np.float64)
    if len(both) < both.shape[1]:
        # A rotation into the space that the samples span keeps the distance, and spares a 2048² eigenproblem.
        both = np.asarray(np.linalg.qr(both.T, mode="r")).T
    given: Any = torch.nn.Identity()
    given.num_features = both.shape[1]
    metric = FrechetInceptionDistance(feature=given)
    metric.update(torch.from_numpy(both[: len(made)]), real=False)
    metric.update(torch.from_numpy(both[len(made) :]), real=True)
    return max(0.0, float(metric.compute()))


def inception_score(logits: np.ndarray) -> float:
    import torch
    from torchmetrics.image.inception import InceptionScore

    with warnings.catch_warnings(action="ignore"), torch.random.fork_rng(devices=[]):
        # It shuffles the pictures into splits.
        torch.default_generator.manual_seed(0)
        metric = InceptionScore(feature=torch.nn.Identity())
        metric.update(torch.from_numpy(logits).double())
        return float(metric.compute()[0])
