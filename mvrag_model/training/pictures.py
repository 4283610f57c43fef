"""What a person looks at to judge a run: generated samples and loss curves."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from PIL import Image, ImageDraw
from torchvision.transforms.v2 import functional as transforms
from torchvision.utils import make_grid

from mvrag_model.cameras import VIEW_COUNT
from mvrag_model.pipeline import MVRAGPipeline
from mvrag_model.training.batches import REFERENCE_COUNT, Example, Pixels

PANEL, MARGIN = (440, 240), 48
CURVE_POINTS = 100


def sample_grid(pipe: MVRAGPipeline, samples: Sequence[Example], alpha: float) -> Image.Image:
    """A row for each sample: its references, the generated views, and its targets."""
    pixels = Pixels(pipe.image_size, pipe.image_size)
    blank = torch.full((3, pipe.image_size, pipe.image_size), 255, dtype=torch.uint8)
    cells = []
    for seed, sample in enumerate(samples):
        x, y, z = (0, -1, 0.25) if sample.cameras is None else sample.cameras[0, :3, 3].tolist()
        views = pipe(
            sample.caption,
            [member.open() for member in sample.references],
            alpha=min(alpha, 1.0),
            elevation=float(np.degrees(np.arctan2(z, np.hypot(x, y)))),
            azimuth_start=float(np.degrees(np.arctan2(x, -y))),
            generator=torch.Generator().manual_seed(seed),
            output_type="pt",
        ).images
        cells += ([pixels.reference(each) for each in sample.references] + [blank] * 4)[:REFERENCE_COUNT]
        cells += list((views.cpu() * 255).round().byte())
        cells += ([pixels.target(each) for each in sample.targets] + [blank] * 4)[:VIEW_COUNT]
    return transforms.to_pil_image(make_grid(cells, nrow=REFERENCE_COUNT + 2 * VIEW_COUNT, pad_value=255))


def loss_curves(losses: Mapping[str, Sequence[tuple[int, float]]]) -> Image.Image:
    """A panel for each loss. Each point is the mean of a stretch of steps. A bare host has no matplotlib."""
    width, height = PANEL
    picture = Image.new("RGB", (width * len(losses), height), "white")
    draw = ImageDraw.Draw(picture)
    for panel, (name, history) in enumerate(losses.items()):
        stretches = np.array_split(np.array(history), min(CURVE_POINTS, len(history)))
        points = np.stack([stretch.mean(0) for stretch in stretches])
        left, right = panel * width + MARGIN, (panel + 1) * width - MARGIN // 2
        top, bottom = MARGIN // 2, height - MARGIN // 2
        last_step, highest = history[-1][0], points[:, 1].max() or 1.0
        scaled = points / [last_step, highest] * [right - left, top - bottom] + [left, bottom]
        draw.line([(left, top), (left, bottom), (right, bottom)], "grey")
        draw.line(scaled.flatten().tolist(), "royalblue", width=2)
        draw.text((left, top - 6), f"{name} loss, last {points[-1, 1]:.3g}", "black", anchor="lb")
        draw.text((left - 4, top), f"{highest:.3g}", "black", anchor="rt")
        draw.text((left - 4, bottom), "0", "black", anchor="rb")
        draw.text((right, bottom + 4), f"step {last_step}", "black", anchor="rt")
    return picture
