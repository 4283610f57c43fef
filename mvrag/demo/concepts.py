"""A concept is one variety of a family under an invented name, so its text does not tell how it looks."""

import colorsys
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mvrag.common import MVRAGError, seed_for
from mvrag.demo.families import FAMILIES
from mvrag.demo.shapes import SECTORS, Paint

Colour = tuple[float, float, float]

# Where the body takes the pattern's colour, given the band (0 to 4, upwards) and the sector.
PATTERNS: dict[str, Callable[[np.ndarray, np.ndarray], np.ndarray]] = {
    "plain": lambda band, sector: band < 0,
    "belt": lambda band, sector: band == 2,
    "stripes": lambda band, sector: band % 2 == 1,
    "panels": lambda band, sector: (sector + 1) % 6 < 2,
}
BLACK = (0.1, 0.1, 0.12)

SYLLABLES = [onset + vowel for onset in [*"bdfgjklmnprstvz", "br", "dr", "gl", "sk", "tr"] for vowel in "aeiou"]
# None is an English suffix, which a search engine would strip.
ENDINGS = ["b", "k", "p", "x", "z", "nk", "mp", "sh"]
WORD_SYLLABLES = 4
WORD_COUNT = len(SYLLABLES) ** WORD_SYLLABLES * len(ENDINGS)
WORLD_SIZE = 100_000
# Shares no factor with WORD_COUNT, so multiplying by it shuffles the words without repeating one.
SHUFFLE = 494_427_191


@dataclass(frozen=True)
class Concept:
    name: str
    family: str
    proportions: tuple[float, float]
    has_extra_part: bool
    pattern: str
    colours: tuple[Colour, Colour, Colour]
    """sRGB of the body, the trim and the pattern."""


def concept(world: str, index: int) -> Concept:
    """Families cycle with the index."""
    if not 0 <= index < WORLD_SIZE:
        raise MVRAGError(f"A demo world has no concept {index}. Ask for at most {WORLD_SIZE:,}.")
    rng = random.Random(seed_for("concept", world, index))
    family = list(FAMILIES)[index % len(FAMILIES)]
    body = bold_colour(rng)
    trim = bold_colour(rng, unlike=body)
    return Concept(
        name=f"{invented_word(world, index)} {family}",
        family=family,
        proportions=(rng.uniform(0.8, 1.2), rng.uniform(0.8, 1.2)),
        has_extra_part=rng.random() < 0.5,
        pattern=rng.choice(list(PATTERNS)),
        colours=(body, trim, trim if rng.random() < 0.7 else bold_colour(rng, unlike=body)),
    )


def invented_word(world: str, index: int) -> str:
    """Each world draws on one of 8,000 separate stocks of words, chosen by its name."""
    stock = seed_for("words", world) % (WORD_COUNT // WORLD_SIZE)
    number, ending = divmod((stock * WORLD_SIZE + index) * SHUFFLE % WORD_COUNT, len(ENDINGS))
    digits = np.unravel_index(number, [len(SYLLABLES)] * WORD_SYLLABLES)
    return ("".join(SYLLABLES[digit] for digit in digits) + ENDINGS[ending]).capitalize()


def bold_colour(rng: random.Random, unlike: Colour | None = None) -> Colour:
    """Vivid, dark or pale, so that it stands out on the grey behind training views."""
    vivid, dark, pale = ((0.7, 1.0), (0.75, 1.0)), ((0.4, 1.0), (0.18, 0.35)), ((0.0, 0.25), (0.93, 1.0))
    while True:
        ((saturation, value),) = rng.choices([vivid, dark, pale], [6, 1, 1])
        colour = colorsys.hsv_to_rgb(rng.random(), rng.uniform(*saturation), rng.uniform(*value))
        if unlike is None or math.dist(colour, unlike) > 0.6:
            return colour


def write_object(concept: Concept, path: Path, instance: int = 0) -> None:
    """Write a GLB. Instance 0 is the concept itself; the others differ slightly in proportions and colours."""
    import trimesh  # Slow, and a run that only lists concepts does not need it.

    rng = np.random.default_rng(seed_for("instance", concept.name, instance))
    spread = 0.04 if instance else 0.0
    first, second = concept.proportions + rng.uniform(-spread, spread, 2)
    body, trim, pattern = np.clip(concept.colours + rng.uniform(-spread, spread, 3), 0, 1)
    palette = np.array([body, trim, pattern, BLACK, body])

    quads, paints = [], []
    for solid in FAMILIES[concept.family](first, second, concept.has_extra_part):
        patterned = PATTERNS[concept.pattern](*np.meshgrid(solid.bands, np.arange(SECTORS), indexing="ij"))
        paints.append(np.where(patterned & (solid.paint == Paint.BODY), Paint.PATTERN, solid.paint).ravel())
        quads.append(solid.quads.reshape(-1, 3))
    vertices = np.concatenate(quads)
    faces = (np.arange(0, len(vertices), 4)[:, None, None] + [[0, 1, 2], [0, 2, 3]]).reshape(-1, 3)
    # glTF's vertex colours are linear.
    linear = trimesh.visual.color.srgb_to_linear(palette)
    colours = np.round(255 * linear).astype(np.uint8)[np.concatenate(paints).repeat(4)]
    mesh = trimesh.Trimesh(vertices, faces, vertex_colors=colours, process=False)
    path.write_bytes(trimesh.exchange.gltf.export_glb(mesh, include_normals=False))
