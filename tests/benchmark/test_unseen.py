"""The benchmark stays put as files are added, and nothing of it is packed for training."""

import io
import json
import shutil

import numpy as np
import pytest
import trimesh
from PIL import ImageOps

from mvrag.benchmark import object_looks, photo_looks
from mvrag.benchmark.held_out import HeldOut
from mvrag.benchmark.memory import CONTENTS
from mvrag.common import MVRAGError
from mvrag.common.images import load_image
from mvrag.config import RenderSettings
from mvrag.config.loading import load_config
from mvrag.demo.concepts import concept, write_object
from mvrag.rendering.stage import sample_cameras
from mvrag.store import Item, Manifest
from mvrag.store.upkeep import collect_garbage, verify
from pipelines.launch import planned_assets
from tests.support.lab import photo

PHOTOS = ["corpus", "benchmark", "image_classes", "class_subset", "class_shards"]
OBJECTS = ["objects", "renders", "corpus", "benchmark", "aesthetic_subset", "retrieval_views", "multiview_shards"]


class Folder:
    """The assets' own functions, on photos in folders."""

    def __init__(self, root, workspace):
        self.root, self.photos, self.workspace = root, root / "photos", workspace
        self.settings = {"profile": "demo", "corpus.folders": str(self.photos), "compute.workers": 1}
        self.settings |= {"class_filter": {"judge": "none", "min_photos": 2}, "benchmark.known_cases": 2}

    def add(self, names, indices=range(4), within="photos"):
        for name in names:
            (self.root / within / name).mkdir(parents=True, exist_ok=True)
            for index in indices:
                photo(name, index).save(self.root / within / name / f"{index}.png", compress_level=1)

    def run(self, assets=PHOTOS, *, train=True, **benchmark):
        """The unseen cases, with the keys of their scored photos."""
        config = load_config(overrides=self.settings | {f"benchmark.{name}": one for name, one in benchmark.items()})
        for name in assets:
            self.workspace.write_manifest(name, planned_assets([name])[name].build(config, self.workspace))
        if train:
            (self.workspace.store / "training_run").mkdir(exist_ok=True)
        return self.cases("unseen")

    def cases(self, split):
        cases = [case for case in self.workspace.read_manifest("benchmark").items if case.facts["split"] == split]
        return {case.id: [one["key"] for one in case.facts["photos"]] for case in cases}

    def packed(self, asset="class_shards"):
        """The name of each sample, and why others were left out."""
        shards = self.workspace.read_manifest(asset)
        contents = (json.loads((self.workspace.folder(one.key) / CONTENTS).read_bytes()) for one in shards.items)
        return [name for pairs in contents for name, _ in pairs], {row.id: row.reason for row in shards.dropped}


@pytest.fixture
def folder(tmp_path, store):
    return Folder(tmp_path, store.workspace)


def things(start, stop):
    return [f"thing {index}" for index in range(start, stop)]


def saved(image, quality=80):
    image.save(buffer := io.BytesIO(), "JPEG", quality=quality)
    return load_image(buffer.getvalue())


def cropped(image, left, top, right, bottom):
    return image.crop(
        [round(share * side) for share, side in zip((left, top, right, bottom), 2 * image.size, strict=True)]
    )


def test_cases_and_scored_photos_stay_as_concepts_and_photos_are_added(folder):
    folder.add(things(0, 100))
    first, known = folder.run(PHOTOS[:2]), folder.cases("known")
    folder.add(things(100, 200))
    folder.add([*first, *known], range(4, 9))
    collect_garbage(folder.workspace, dry_run=False)
    assert verify(folder.workspace) == {}
    assert len(first) == 26 and folder.run(PHOTOS[:2]) == first and folder.cases("known") == known
    scored = {key for keys in first.values() for key in keys}
    cases = folder.workspace.read_manifest("benchmark").items
    assert not scored & {one["key"] for case in cases for one in case.facts["unrelated"]}

    more = folder.run(PHOTOS[:2], max_cases=30)
    assert len(more) == 30 and first.items() <= more.items()
    fewer = folder.run(PHOTOS[:2], max_cases=5)
    assert len(fewer) == 5 and fewer.items() <= more.items()
    assert len(folder.run(PHOTOS[:2], max_cases=5, held_out_share=1e-6)) == 1


@pytest.mark.parametrize("references", ["own", "corpus"])
def test_a_given_benchmark_stays_put_and_takes_no_trained_prompt(folder, references):
    folder.add(things(0, 3))
    folder.add(things(10, 13), within="given")
    settings = {"folder": str(folder.root / "given"), "max_cases": 3, "references": references}
    first = folder.run(**settings)
    folder.add(things(10, 20), range(12), within="given")
    assert folder.run(**settings) == first
    shutil.copytree(folder.photos / "thing 0", folder.root / "given" / "renamed")
    assert len(folder.run(**settings | {"max_cases": 50})) == 10
    [row] = folder.workspace.read_manifest("benchmark").dropped
    assert row.id == "renamed" and "was trained on it" in row.reason


def test_a_case_follows_its_new_name_and_returns_with_its_files(folder):
    folder.add(things(0, 12))
    first = folder.run()
    renamed, away = list(first)[:2]
    (folder.photos / renamed).rename(folder.photos / "new name")
    (folder.photos / away).rename(folder.root / away)
    first["new name"] = first.pop(renamed)
    assert folder.run() == {name: keys for name, keys in first.items() if name != away}
    (folder.root / away).rename(folder.photos / away)
    folder.add([away], range(4, 12))
    assert folder.run() == first


def test_every_part_of_a_case_that_is_split_stays_held_out(folder):
    folder.add(things(0, 4), range(6))
    [case] = folder.run(max_cases=1)
    for index, part in enumerate(["Vespa/front", "माला"]):
        (folder.photos / part).mkdir(parents=True)
        for name in f"{2 * index}.png", f"{2 * index + 1}.png":
            (folder.photos / case / name).rename(folder.photos / part / name)
    assert folder.run(max_cases=1).keys() == {case, "vespa", "माला"}
    assert set(folder.packed()[0]) == set(things(0, 4)) - {case}


def test_a_case_that_joins_a_trained_concept_is_not_unseen_and_says_so(folder, caplog):
    folder.add(things(0, 4))
    [case] = folder.run(max_cases=1)
    (folder.photos / "Vespa").mkdir()
    (folder.photos / case).rename(folder.photos / "Vespa/front")
    (folder.photos / min(set(things(0, 4)) - {case})).rename(folder.photos / "Vespa/back")
    folder.add(["really new"])
    assert list(folder.run(max_cases=1)) == ["really new"]
    assert f"held-out {case!r} now belong to 'vespa', which is trained on" in caplog.text


def test_what_was_trained_on_never_becomes_unseen(folder):
    folder.add(things(0, 12))
    first = folder.run()
    renamed, edited, retaken, *_ = sorted(set(things(0, 12)) - first.keys())
    (folder.photos / renamed).rename(folder.photos / "renamed")
    (folder.photos / "edited").mkdir()
    for path in (folder.photos / edited).iterdir():
        saved(ImageOps.mirror(load_image(path))).save(folder.photos / "edited" / path.name)
    shutil.rmtree(folder.photos / retaken)
    folder.add(["really new"])
    shutil.copytree(folder.photos / min(first), folder.photos / "twin")
    assert folder.run(held_out_share=0.999).keys() - first.keys() == {"really new"}
    # The shards that held it are gone now.
    collect_garbage(folder.workspace, dry_run=False)
    folder.add([retaken], range(20, 24))
    assert retaken not in folder.run(held_out_share=0.999)


def test_a_folder_that_has_trained_on_everything_says_so(folder):
    folder.add(things(0, 3))
    folder.add(["other"], within="given")
    folder.run(folder=str(folder.root / "given"), train=False)
    assert folder.run(PHOTOS[:2], train=False)
    folder.run(folder=str(folder.root / "given"))
    with pytest.raises(MVRAGError, match="trained on every concept"):
        folder.run()


def test_copies_of_photos_are_left_out_with_their_reasons_and_compared_once(folder):
    folder.add(things(0, 6), range(6))
    [case] = folder.run(max_cases=1, train=False)
    known, other = folder.cases("known")
    before, _ = folder.packed()
    scored = {row.id: row.facts["photos"][0] for row in folder.workspace.read_manifest("benchmark").items}
    shutil.copytree(folder.photos / case, folder.photos / "backup")
    folder.add(["backup"], [9])
    folder.add([f"sliced {case}"])
    original = load_image(scored[case]["file"])
    saved(ImageOps.mirror(cropped(original, 0.1, 0.05, 0.95, 0.8))).save(folder.photos / other / "crop.jpg")
    saved(load_image(scored[known]["file"]).resize((96, 96))).save(folder.photos / known / "resized.jpg")
    folder.run(max_cases=1)
    after, reasons = folder.packed()
    assert after == before and len(reasons) == 7 + 4 + 2
    assert reasons[f"{other}/crop.jpg"] == f"It is a copy of the benchmark photo {scored[case]['id']}."
    assert reasons[f"{known}/resized.jpg"] == f"It is a copy of the benchmark photo {scored[known]['id']}."
    assert "among copies" in reasons["backup/9.png"] and "its name" in reasons[f"sliced {case}/0.png"]

    def members(stage):
        return sum(len(path.read_text().split()) for path in (folder.workspace.store / stage).glob("*/*/members.txt"))

    folder.run(max_cases=1)
    collect_garbage(folder.workspace, dry_run=False)
    counts = members("photo_looks"), members("photo_copies")
    folder.add([min(set(things(0, 6)) - {case, known, other})], [30])
    folder.run(max_cases=1)
    assert (members("photo_looks"), members("photo_copies")) == (counts[0] + 1, counts[1] + 1)


def test_an_object_that_was_exported_again_or_is_named_like_a_case_is_left_out(folder):
    objects = folder.root / "objects"
    objects.mkdir()
    # All are cars, in other colours and proportions.
    for index in range(4):
        write_object(concept("demo", 4 + 12 * index), objects / f"car{index}.glb")
    folder.add(["mango"], within="given")
    folder.add(["spare"])
    mesh = trimesh.load_mesh(objects / "car0.glb", process=False).apply_scale(100)
    for name in ("big.glb", "scan.ply", "print.stl"):
        mesh.export(objects / name)
    write_object(concept("demo", 0), objects / "A ripe mango.glb")
    folder.settings |= {"objects.folder": str(objects), "render": {"azimuth_start": [0, 360], "fov": [15, 60]}}
    folder.run(OBJECTS, folder=str(folder.root / "given"), train=False)
    assert folder.packed("multiview_shards")[1] == {
        "A ripe mango.glb": "It shares its name with the benchmark's case 'mango'."
    }

    render = next(row for row in folder.workspace.read_manifest("renders").items if row.id == "car0.glb")
    case = {"caption": "car0", "split": "unseen", "photos": [], "pool": None, "true_views": render.key}
    case = Item("car0", "", "reused", case | {"object_content": render.facts["content"]})
    folder.workspace.write_manifest("benchmark", Manifest([case]))
    folder.run(OBJECTS[-1:], train=False)
    packed, reasons = folder.packed("multiview_shards")
    assert sorted(packed) == ["A ripe mango", "car1", "car2", "car3"]
    assert reasons == dict.fromkeys(
        ["big.glb", "print.stl", "scan.ply"], "It is a copy of the benchmark's object 'car0'."
    )


@pytest.mark.parametrize(
    ("case", "name", "is_class", "same"),
    [
        ("mango", "A ripe Mango.", False, True),
        ("mango", "two mangoes on a plate", False, True),
        ("cherries", "cherry", False, True),
        ("chair lod2", "chair_LOD0", False, True),
        ("ripe mango", "Mango", True, True),
        ("ripe mango", "mango", False, False),
        ("mango", "mangosteen", False, False),
        ("cap", "red cape", False, False),
        ("2", "chair 2", False, False),
        ("thing 1", "thing 10", False, False),
    ],
)
def test_names(case, name, is_class, same):
    facts = {"caption": case, "split": "unseen", "photos": [], "pool": None, "true_views": None, "object_content": "x"}
    assert bool(HeldOut([Item(case, "", "reused", facts)]).named(name, is_class=is_class)) == same


def test_real_photos_are_told_from_their_edited_copies(shared):
    images = list(map(load_image, sorted(shared.glob("data/photos*/*/*.jpg"))))
    originals, others = (np.stack(list(map(photo_looks.thumbnail, images[start::2]))) for start in (0, 1))
    assert (photo_looks.match(others, originals) == -1).all()
    edits = [
        lambda image: image.resize((image.width * 2 // 3, image.height * 2 // 3)),
        ImageOps.mirror,
        lambda image: cropped(image, 0.3, 0, 1, 0.75),
        lambda image: ImageOps.mirror(ImageOps.fit(image, (150, 150))),
    ]
    copies = np.stack([photo_looks.thumbnail(saved(edits[row % 4](one))) for row, one in enumerate(images[::2])])
    for these, those in (copies, originals), (originals, copies):
        assert (photo_looks.match(these, those) == np.arange(len(copies))).mean() > 0.97


def test_real_objects_are_told_apart_from_any_cameras(shared, blender, tmp_path):
    settings, looks = RenderSettings(size=64, samples=4, denoise=False), []
    paths = sorted(shared.glob("data/objects/*.glb"))[1::12]
    for seed, path in enumerate(2 * paths):
        blender.render(path, sample_cameras(settings, seed), tmp_path / str(seed), settings)
        looks.append(object_looks.describe(tmp_path, str(seed)))
    first, second = np.split(np.stack(looks), 2)
    assert object_looks.match(second, first[:6]).tolist() == [*range(6), *[-1] * (len(paths) - 6)]
