"""The aesthetic filter (A.6.1). The paper names its three criteria; their definitions are ours."""

import itertools
import math
from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
from PIL import Image

from mvrag.config import Config
from mvrag.store import Cost, Job, Manifest, Needs, Render, Size, Store, Survey, Task, Work
from mvrag.store.records import RatedRender
from mvrag.views import four_views

STAGE = "aesthetic_scores"
# Larger renders are scored at this size, so that one threshold serves every profile.
SCORED_SIZE = 64
# Light and shade alone make one part of a surface up to about this many times as bright as another, in sRGB.
SHADING_RATIO = 1.5
# A rod one pixel thick, across a picture of 256, covers this much.
MIN_COVERAGE = 0.003
# Featureless: this share of the foreground is within a few levels of one colour. Not even shading shows a shape.
MAX_FLAT_SHARE, FLAT_LEVELS = 0.98, 8
# Near black, hue is mostly noise.
_DARK = 32
_CHROMA_EDGES = np.linspace(-128, 128, 18)
_LUMA_EDGES = np.linspace(0, 255, 4)


def aesthetic_scores(views: Sequence[Image.Image]) -> RatedRender:
    """Each score lies in 0..1 and looks at the foreground only."""
    colours, edges, rgb = [], [], []
    for view in views:
        small = view.resize((SCORED_SIZE, SCORED_SIZE), Image.Resampling.BOX)
        alpha = np.asarray(small.getchannel("A"))
        solid = alpha >= max(1, 0.8 * alpha.max())
        pixels = _luma_and_chroma(small.convert("RGB"))
        colours.append(pixels[solid])
        rgb.append(np.asarray(small)[solid, :3])
        edges += [_steps(pixels, solid), _steps(pixels.swapaxes(0, 1), solid.T)]
    colour = _colour_diversity(np.concatenate(colours))
    steps = np.concatenate(edges)
    texture = 1 - float(np.exp(-steps.mean() / 8)) if steps.size else 0.0
    consistency = _consistency(colours)
    score = (colour * texture) ** 0.5 * (0.5 + 0.5 * consistency)
    parts = {"score": score, "colour_diversity": colour, "texture_complexity": texture, "consistency": consistency}
    parts["coverage"] = max(float(np.asarray(view)[..., 3].mean()) for view in views) / 255
    parts["flat_share"] = _flat_share(np.concatenate(rgb))
    return cast(RatedRender, {name: round(value, 5) for name, value in parts.items()})


def _flat_share(pixels: np.ndarray) -> float:
    if not len(pixels):
        return 1.0
    return float(np.mean(np.abs(pixels - np.median(pixels, axis=0)).max(axis=1) <= FLAT_LEVELS))


def _nothing_to_learn(scores: RatedRender, fill: float) -> str | None:
    if scores["coverage"] < MIN_COVERAGE * min(1, fill) ** 2:
        remedy = "Remove whatever lies far from the object."
        return f"The render is nearly empty: the object covers {scores['coverage']:.2%} of its fullest view. {remedy}"
    if scores["flat_share"] >= MAX_FLAT_SHARE:
        remedy = "Remove any floor or shell that hides the object, or give it its materials."
        return f"The render is featureless: {scores['flat_share']:.0%} of it is one flat colour. {remedy}"
    return None


def _luma_and_chroma(image: Image.Image) -> np.ndarray:
    """YCbCr, with the chroma that each colour would have at middle brightness: shade does not change it."""
    pixels = np.asarray(image.convert("YCbCr"), dtype=np.float32) - [0, 128, 128]
    pixels[..., 1:] *= 128 / np.asarray(image).max(axis=-1, keepdims=True).clip(min=_DARK)
    return pixels


def _steps(pixels: np.ndarray, solid: np.ndarray) -> np.ndarray:
    """Colour changes between neighbours. Brightness counts less, since shading alone changes it."""
    return np.linalg.norm(np.diff(pixels, axis=0) * [0.5, 2, 2], axis=-1)[solid[1:] & solid[:-1]]


def _colour_diversity(pixels: np.ndarray) -> float:
    """Hasler and Süsstrunk's colourfulness (the spread of chroma, plus a part of its distance from grey).

    To that we add the contrast that shading cannot explain, so that a zebra does not pass for bare plaster.
    """
    if not len(pixels):
        return 0.0
    chroma = pixels[:, 1:]
    colourfulness = np.linalg.norm(chroma.std(axis=0)) + 0.3 * np.linalg.norm(chroma.mean(axis=0))
    dark, light = np.percentile(pixels[:, 0], [5, 95])
    contrast = max(0, light / SHADING_RATIO - dark)
    return 1 - float(np.exp(-(colourfulness + contrast / 4) / 25))


def _consistency(colours: list[np.ndarray]) -> float:
    """Mean overlap of the views' colour histograms. A view that shows nothing overlaps with none."""
    bins = (_LUMA_EDGES, _CHROMA_EDGES, _CHROMA_EDGES)
    histograms = [np.histogramdd(pixels, bins)[0] / max(1, len(pixels)) for pixels in colours]
    return float(np.mean([np.sqrt(a * b).sum() for a, b in itertools.combinations(histograms, 2)]))


def _rate(source: str, out: Path) -> RatedRender:
    return aesthetic_scores(four_views(Path(source)))


def aesthetic_needs(config: Config, survey: Survey) -> Needs:
    count = survey.size("objects").rows
    kept = math.ceil(count * (config.aesthetic.keep_share or 1))
    return Size(kept), Work(STAGE, count, Cost(disk=0.012, cpu=0.02), "object")


def rate_renders(store: Store, config: Config, renders: Manifest[Render]) -> Manifest[RatedRender]:
    settings, rendered = config.aesthetic, renders.items
    task = Task(STAGE, _rate, version=3, per_process=300)
    scored = store.map(task, (Job(item.id, item.key, f"{store.workspace.store}/{item.key}") for item in rendered))
    threshold = settings.min_score
    if settings.keep_share:
        scores = [item.facts["score"] for item in scored]
        threshold = float(np.quantile(scores, 1 - settings.keep_share, method="higher"))
    drop = config.objects.folder is None if settings.drop is None else settings.drop
    rows = []
    for render, item in zip(rendered, scored, strict=True):
        useless = _nothing_to_learn(item.facts, config.render.fill[0])
        flagged = bool(useless) or item.facts["score"] < threshold
        row = item.with_facts({**render.facts, "render": render.key, "flagged": flagged})
        reason = useless or f"Aesthetic score {item.facts['score']:.3f} is below {threshold:.3f}."
        rows.append(row.rejected(reason) if useless or (flagged and drop) else row)
    return Manifest(rows, {"threshold": threshold, "flagged": sum(row.facts["flagged"] for row in rows)})
