import numpy as np
from PIL import Image

from mvrag.config import GenerationSettings
from mvrag.generation.sampling import Generation
from mvrag.views import view_path


def picture(seed, size=(48, 40)):
    blocks = np.random.RandomState(seed).randint(0, 256, (3, 3, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize(size, Image.Resampling.BILINEAR)


def read_views(folder):
    return np.stack([Image.open(view_path(folder, index)) for index in range(4)]).astype(float)


def generation(prompt, images, seed=0, azimuth=0, **sampling):
    return Generation(prompt=prompt, seed=seed, sampling=GenerationSettings(**sampling), azimuth=azimuth).changed(
        images=images
    )
