import itertools
import math

import numpy as np
import pytest
import trimesh
from PIL import Image

from mvrag.common import MVRAGError
from mvrag.config import RenderSettings
from mvrag.demo.concepts import SHUFFLE, WORD_COUNT, WORLD_SIZE, concept, invented_word, write_object
from mvrag.demo.families import FAMILIES
from mvrag.demo.photos import take_photos
from mvrag.rendering.stage import sample_cameras
from mvrag.rendering.worker import BlenderWorker
from mvrag.views import view_path
from mvrag_model.backgrounds import clutter


@pytest.fixture(scope="module")
def blender():
    with BlenderWorker(threads=1) as worker:
        yield worker


def test_names_are_unique_across_worlds():
    assert math.gcd(SHUFFLE, WORD_COUNT) == 1
    words = [invented_word(world, index) for world in ("starter", "demo") for index in range(5000)]
    assert len(set(words)) == len(words)
    assert concept("demo", 12).name == f"{invented_word('demo', 12)} mug"
    with pytest.raises(MVRAGError, match="100,000"):
        concept("demo", WORLD_SIZE)


def test_families_cycle_and_colours_stand_out_from_grey():
    concepts = [concept("demo", index) for index in range(240)]
    assert len(FAMILIES) >= 12
    assert [each.family for each in concepts] == list(FAMILIES) * 20
    colours = np.array([each.colours for each in concepts])
    assert np.linalg.norm(colours - 0.5, axis=-1).min() > 0.25
    assert len(np.unique(colours[:, 0], axis=0)) == len(concepts)


def test_objects_are_reproducible_and_instances_differ_slightly(tmp_path):
    first, again, other = (tmp_path / f"{name}.glb" for name in ("first", "again", "other"))
    for index in range(24):
        write_object(concept("demo", index), first)
        write_object(concept("demo", index), again)
        write_object(concept("demo", index), other, instance=1)
        assert first.read_bytes() == again.read_bytes() != other.read_bytes()
        mesh, variant = (trimesh.load_mesh(path, process=False) for path in (first, other))
        assert mesh.volume > 0
        assert variant.extents == pytest.approx(mesh.extents, rel=0.06)


def test_families_have_large_and_distinct_silhouettes(blender, tmp_path):
    settings = RenderSettings(size=32, denoise=False, azimuth_start=0, elevation=15, fov=35, fill=1)
    silhouettes = []
    for index in range(len(FAMILIES)):
        write_object(concept("demo", index), tmp_path / "object.glb")
        blender.render(tmp_path / "object.glb", sample_cameras(settings, 0)[:2], tmp_path, settings)
        silhouettes.append(np.array([Image.open(view_path(tmp_path, view)) for view in (0, 1)])[..., 3] > 127)
    assert min(silhouette.mean() for silhouette in silhouettes) > 0.18
    assert max((a & b).sum() / (a | b).sum() for a, b in itertools.combinations(silhouettes, 2)) < 0.85


def test_photos_show_the_concept_and_more_photos_change_none(blender, tmp_path):
    teapot = concept("demo", 7)
    photos = take_photos(teapot, blender, 4, 64, tmp_path / "four")
    assert len({path.read_bytes() for path, _ in photos}) == 4
    for path, caption in photos:
        assert teapot.name in caption
        middle = np.array(Image.open(path))[24:40, 24:40].reshape(-1, 1, 3) / 255
        assert np.median(np.linalg.norm(middle - teapot.colours, axis=-1).min(axis=1)) < 0.3
    ((path, caption),) = take_photos(teapot, blender, 1, 64, tmp_path / "one")
    assert (path.read_bytes(), caption) == (photos[0][0].read_bytes(), photos[0][1])


def test_clutter_is_seeded_and_busy():
    first, again, other = (np.array(clutter(64, np.random.default_rng(seed))) for seed in (0, 0, 1))
    assert first.shape == (64, 64, 3)
    assert (first == again).all()
    assert (first != other).any()
    assert first.std(axis=(0, 1)).min() > 10
