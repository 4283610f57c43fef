"""Which of the photos that pass become references: sharp and varied ones, or the paper's plain best few."""

import warnings
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby, islice
from pathlib import Path

import numpy as np
from PIL import Image

from mvrag.benchmark.photo_looks import crops_of, thumbnail
from mvrag.config import RetrievalSettings
from mvrag.sources.photos.files import open_photo
from mvrag.store import Photo

POOL = 12
# The pools that are looked through before a blurred photo or a like view will do.
PATIENCE = 3
# What the encoders see. A blur that is finer does no harm.
SIDE = 224
# Above the pool's lower quartile. A Gaussian blur of 2 pixels in 256 adds about 0.24, and one of 1 pixel 0.08.
BLUR_MARGIN = 0.15
# Among 725 pairs of separate photos of one kind of thing, 99% correlate less.
ALIKE = 0.85


@cache
def _blur_measure() -> Callable[[np.ndarray], float]:
    # SciPy's import would add to the process's warning filters.
    with warnings.catch_warnings():
        from skimage.measure import blur_effect

    return blur_effect


@dataclass(eq=False)
class _Look:
    photo: Photo
    whole: np.ndarray
    middle: np.ndarray
    """The frames of a burst are shifted, so the middle of one is a crop of the next."""
    layout: np.ndarray
    """A unit vector of its coarse colours."""
    blur: float

    @classmethod
    def of(cls, root: Path, photo: Photo) -> _Look:
        image = open_photo(root, photo, SIDE)
        image.thumbnail((8 * SIDE, 8 * SIDE))
        # Enlarged if need be, so that a small picture counts as the blurred one that it is to the model.
        scale = min(SIDE / min(image.size), 4 * SIDE / max(image.size))
        width, height = (max(8, round(side * scale)) for side in image.size)
        image = image.resize((width, height), Image.Resampling.BICUBIC)
        middle = image.crop((width // 10, height // 10, width - width // 10, height - height // 10))
        layout = np.asarray(image.resize((8, 8), Image.Resampling.BOX), float).ravel()
        layout -= layout.mean()
        blur = float(np.nan_to_num(_blur_measure()(np.asarray(image.convert("L"))), nan=1))
        return cls(photo, thumbnail(image), thumbnail(middle), layout / (np.linalg.norm(layout) + 1e-6), blur)


def choose(
    root: Path, photos: Iterable[Photo], settings: RetrievalSettings, beside: Sequence[Photo] = ()
) -> list[Photo]:
    """Of `photos`, which are readable and best first, those that fill the places left `beside` the given ones.

    They keep their order, and no more of them are taken than are needed.
    """
    count, waiting = max(0, settings.references - len(beside)), iter(photos)
    if settings.choice == "top" or not count:
        return list(islice(waiting, count))
    fixed = [_Look.of(root, photo) for photo in beside]
    pool: list[_Look] = []
    chosen: list[_Look] = []
    pools = 0
    while more := [_Look.of(root, photo) for photo in islice(waiting, max(POOL, count))]:
        pool, pools = _without_copies(pool + more, fixed), pools + 1
        chosen, flawless = _best(pool, fixed, count)
        if len(chosen) == count and (flawless or pools >= PATIENCE):
            break
    return [look.photo for look in pool if look in chosen]


def _without_copies(pool: list[_Look], fixed: list[_Look]) -> list[_Look]:
    """The sharpest of each set of near-duplicates stays."""
    looks = fixed + sorted(pool, key=lambda look: look.blur)
    wholes, middles = np.stack([look.whole for look in looks]), np.stack([look.middle for look in looks])
    # The left side of a car is the mirror image of its right, and still another view.
    crops = crops_of(wholes, np.vstack([wholes, middles]), mirrored=False)
    copies = {frozenset((part % len(looks), whole)) for part, whole in crops}
    kept = list(range(len(fixed)))
    for row in range(len(fixed), len(looks)):
        if not any({row, other} in copies for other in kept):
            kept.append(row)
    return [look for look in pool if looks.index(look) in kept]


def _best(pool: list[_Look], fixed: list[_Look], count: int) -> tuple[list[_Look], bool]:
    """Also whether all are sharp and unlike each other.

    Variety only breaks ties of the score, since the oddest photo of all is often of something else.
    """
    if not pool:
        return [], False
    sharp_enough = np.quantile([look.blur for look in pool], 0.25) + BLUR_MARGIN
    ties = groupby(pool, key=lambda look: look.photo.get("score"))
    place = {look: rank for rank, (_, tied) in enumerate(ties) for look in tied}
    chosen: list[_Look] = []
    flawless = True

    def flaws(look: _Look) -> tuple[bool, bool, int, float]:
        likeness = max((float(look.layout @ other.layout) for other in fixed + chosen), default=0)
        return look.blur > sharp_enough, likeness > ALIKE, place[look], round(likeness, 2)

    for _ in range(min(count, len(pool))):
        best = min((look for look in pool if look not in chosen), key=flaws)
        flawless &= not any(flaws(best)[:2])
        chosen.append(best)
    return chosen, flawless


def spread_out(photos: Sequence[Photo]) -> list[Photo]:
    """An order in which each pool reaches across the whole list, since neighbours by name show the same side."""
    step = -(-len(photos) // POOL)
    return [photo for start in range(step) for photo in photos[start::step]]
