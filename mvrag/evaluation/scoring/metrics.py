"""What each score means, and the calls to torchmetrics that give those which are not cosines."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

import mvrag_model
from mvrag.common.images import GREY, on_background
from mvrag.models.encoders import read_state


class Metric(NamedTuple):
    label: str
    meaning: str
    model: str | None = None
    digits: int = 2
    higher_is_better: bool = True


RERENDERED = "_rerendered"
PHOTO_SCALE, TEXT_SCALE = 100, 250
_TO_PHOTOS = "100 × cosine to the held-out photos, over all pairs"
_ON_ANY_VIEWS = {
    "clip": Metric("CLIP", _TO_PHOTOS, "clip"),
    "dinov2": Metric("DINOv2", _TO_PHOTOS, "dinov2"),
    "ir": Metric("IR", _TO_PHOTOS, "ir"),
    "fid": Metric("FID", "distance of all views from all held-out photos", "inception", higher_is_better=False),
    "is": Metric("IS", "Inception Score of all views, in 10 splits", "inception"),
}
METRICS = {
    **_ON_ANY_VIEWS,
    **{
        name + RERENDERED: one._replace(label=f"{one.label} re-rendered", meaning="the same for the 18 novel views")
        for name, one in _ON_ANY_VIEWS.items()
    },
    "psnr": Metric("PSNR", "against the true views, in dB"),
    "ssim": Metric("SSIM", "against the true views", digits=3),
    "lpips": Metric("LPIPS", "against the true views, with AlexNet", "lpips", 3, higher_is_better=False),
    "dinov2_views": Metric("DINOv2 to true views", "100 × cosine, view by view", "dinov2"),
    "clip_text": Metric("CLIP text", "250 × cosine to the prompt, at least 0", "clip"),
    "siglip_text": Metric("SigLIP text", "250 × cosine to the prompt, at least 0", "siglip"),
}
# Identical pictures would score infinity, which no mean survives.
MAX_PSNR = 100.0


def load_lpips(alexnet: Path) -> Any:
    """torchmetrics' LPIPS with its own linear heads. Its public class can only download the backbone itself."""
    import torch
    from torchmetrics.functional.image.lpips import _LPIPS

    from mvrag_model.weights import Weights

    lpips = _LPIPS(net="alex", pnet_rand=True)
    layers = torch.nn.ModuleDict({name: one for part in lpips.net.children() for name, one in part.named_children()})
    Weights(read_state(alexnet, "AlexNet"), alexnet).take("features.").fill(layers, torch.float32)
    return lpips.requires_grad_(False).to(mvrag_model.best_device()[0])


def pixel_scores(views: Sequence[Image.Image], true_views: Sequence[Image.Image], lpips: Any) -> dict[str, float]:
    """At the truth's size, and on the views' own background grey, which is random in training and so no error."""
    import torch
    from torchmetrics.functional.image import peak_signal_noise_ratio, structural_similarity_index_measure

    size = true_views[0].size
    made = np.array([on_background(view, GREY).resize(size, Image.Resampling.BICUBIC) for view in views])
    level = round(float(np.median(np.concatenate([made[:, [0, -1]].ravel(), made[:, :, [0, -1]].ravel()]))))
    truth = np.array([on_background(view, (level, level, level)) for view in true_views])
    ours, theirs = (torch.from_numpy(pixels).permute(0, 3, 1, 2) / 255 for pixels in (made, truth))
    scores = {
        "psnr": min(MAX_PSNR, float(peak_signal_noise_ratio(ours, theirs, data_range=1.0))),
        "ssim": float(structural_similarity_index_measure(ours, theirs, data_range=1.0)),  # type: ignore[arg-type]
    }
    if lpips is not None:
        device = next(lpips.parameters()).device
        scores["lpips"] = float(lpips(ours.to(device), theirs.to(device), normalize=True).mean())
    return scores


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
