"""The choice of four among nine phone photos: three frames of a burst, a blurred one and five others, shuffled.

python -m benchmarks.photo_choice --photos DIR, with a folder of at least seven photos for each concept
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from PIL import Image, ImageEnhance, ImageFilter

from mvrag.common.images import load_image
from mvrag.config import RetrievalSettings
from mvrag.retrieval.choice import choose

BURST, BLURRED = range(3), 3


def frame(image: Image.Image, rng: random.Random) -> Image.Image:
    """As a hand moves: by up to 3% of the picture and 1.5 degrees each way."""
    (width, height), (x, y) = image.size, (rng.uniform(0.04, 0.1) for _ in "xy")
    turned = image.rotate(rng.uniform(-1.5, 1.5), Image.Resampling.BICUBIC)
    moved = turned.crop((x * width, y * height, (x + 0.86) * width, (y + 0.86) * height))
    return ImageEnhance.Brightness(moved).enhance(rng.uniform(0.97, 1.03))


def nine_photos(files: list[Path], rng: random.Random) -> list[Image.Image]:
    first, second, *others = map(load_image, files[:7])
    blurred = second.filter(ImageFilter.GaussianBlur(max(second.size) / 100))
    return [*(frame(first, rng) for _ in BURST), blurred, *others]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--photos", type=Path, required=True)
    concepts = [sorted(folder.glob("*.jpg")) for folder in sorted(parser.parse_args().photos.iterdir())]
    rng, totals = random.Random(0), {"top": Counter[str](), "varied": Counter[str]()}
    with tempfile.TemporaryDirectory() as scratch:
        for files in (files for files in concepts if len(files) >= 7):
            for number, photo in enumerate(nine_photos(rng.sample(files, 7), rng)):
                photo.save(Path(scratch, f"{number}.jpg"), quality=90)
            order = rng.sample(range(9), 9)
            for choice, total in totals.items():
                started = time.process_time()
                chosen = choose(Path(scratch), [{"file": f"{n}.jpg"} for n in order], RetrievalSettings(choice=choice))
                total["CPU ms"] += round(1000 * (time.process_time() - started))
                numbers = [int(photo["file"][0]) for photo in chosen]
                total["sets"] += 1
                total["with two frames of the burst"] += sum(number in BURST for number in numbers) > 1
                total["with the blurred photo"] += BLURRED in numbers
                total["with fewer than four"] += len(numbers) < 4
    for choice, total in totals.items():
        print(choice, dict(total))


if __name__ == "__main__":
    main()
