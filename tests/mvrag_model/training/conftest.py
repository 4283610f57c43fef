import io
import json
import tarfile
from dataclasses import asdict

import numpy as np
import pytest
from PIL import Image, ImageDraw

from mvrag_model.cameras import orthogonal_cameras
from mvrag_model.training import train_base
from mvrag_model.training.settings import AugmentSettings, ScratchSettings

SIDE = 16


def disc(random, colour, size=(SIDE, SIDE)):
    y, x = np.mgrid[: size[1], : size[0]]
    inside = np.hypot(x - size[0] / 2, y - size[1] / 2) < random.uniform(4, 7)
    return Image.fromarray(np.where(inside[..., None], colour, 128).astype(np.uint8))


def write_shard(path, samples):
    with tarfile.open(path, "w") as tar:
        for key, members in enumerate(samples):
            for suffix, value in members.items():
                content = io.BytesIO()
                if suffix == "json":
                    content.write(json.dumps(value).encode())
                else:
                    value.save(content, "PNG" if suffix.endswith("png") else "JPEG")
                entry = tarfile.TarInfo(f"{key:04}.{suffix}")
                entry.size = content.tell()
                tar.addfile(entry, io.BytesIO(content.getvalue()))
    return path


@pytest.fixture(scope="session")
def shards(tmp_path_factory):
    """One shard of ten objects, and two shards that share three classes of photos."""
    folder, random = tmp_path_factory.mktemp("shards"), np.random.default_rng(0)
    objects = []
    for index, colour in enumerate(random.integers(0, 256, (10, 3))):
        cameras = orthogonal_cameras(15, 0).tolist()
        objects.append(
            {
                "json": {"id": str(index), "caption": f"ball{index} toy", "cameras": cameras},
                **{f"target_{view}.png": disc(random, colour) for view in range(4)},
                **{f"reference_{view}.jpg": disc(random, colour) for view in range(4)},
            }
        )
    photos = [
        {
            "json": {"id": str(index), "caption": f"a {name} ball", "class": name},
            "jpg": disc(random, random.integers(0, 256, 3), (24, 18 + index)),
        }
        for index, name in enumerate(["red"] * 6 + ["blue"] * 2 + ["lonely"])
    ]
    classes = [write_shard(folder / f"class-{part}.tar", photos[part::2]) for part in range(2)]
    return [write_shard(folder / "multiview.tar", objects)], classes


@pytest.fixture(scope="session")
def rendered(tmp_path_factory):
    """A shard of ten objects with their transparent renders. The last reference of each is a variation."""
    random, objects = np.random.default_rng(1), []
    recipe = {"views": 6, "variations": 1, "augment": asdict(AugmentSettings(grey=(0.4, 0.6)))}
    for index, colour in enumerate(random.integers(0, 256, (10, 3))):
        label = {"id": str(index), "caption": f"ball{index} toy", "cameras": orthogonal_cameras(15, 0).tolist()}
        sample = {"json": label | recipe}
        for view in range(6):
            picture = sample[f"view_{view}.png"] = Image.new("RGBA", (SIDE, SIDE))
            ImageDraw.Draw(picture).circle((8, 8), random.uniform(3, 6), tuple(colour))
        for view in range(4):
            sample |= {f"target_{view}.png": disc(random, colour), f"reference_{view}.jpg": disc(random, colour)}
        objects.append(sample)
    return [write_shard(tmp_path_factory.mktemp("rendered") / "multiview.tar", objects)]


@pytest.fixture(scope="session")
def tiny():
    return ScratchSettings(
        steps=10,
        batch_size=4,
        warmup_steps=1,
        photo_step_every=3,
        reference_share=0.7,
        image_size=SIDE,
        patch_size=4,
        latent_channels=8,
        widths=(32,),
        encoder_width=32,
        encoder_layers=1,
        sampling_steps=1,
        checkpoint_every=5,
    )


@pytest.fixture(scope="session")
def base(shards, tiny, tmp_path_factory):
    return train_base(*shards, tiny, tmp_path_factory.mktemp("base"))
