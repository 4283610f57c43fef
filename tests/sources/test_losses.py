"""A source that shrinks, or has dangling links, stops a run until that is confirmed."""

import re
import shutil

import dagster as dg
import pytest
import yaml

import mvrag
from mvrag.sources.source import Source
from mvrag.store import Item, Object, Size
from mvrag.store.upkeep import collect_garbage
from pipelines.definitions import defs
from tests.support.site import CONCEPTS

SOURCES = "objects", "image_classes", "corpus"


def run(site, *assets, **settings):
    workspace = mvrag.run(*assets, workdir=site.root / "work", config=site.root / "mvrag.yaml", settings=settings)
    return {asset: len(workspace.read_manifest(asset).items) for asset in assets}


def stopped(site, *assets, **settings):
    with pytest.raises(mvrag.MVRAGError, match="Mount the disk or restore the files") as error:
        run(site, *assets, **settings)
    return str(error.value)


def code_in(message):
    return re.search(r"--set confirm_loss=([a-z-]+)", message)[1]


def take_away(site, folder, count):
    """Gives a function that puts them back."""
    (away := site.root / "away" / folder).mkdir(parents=True, exist_ok=True)
    for path in sorted((site.root / folder).iterdir())[:count]:
        path.rename(away / path.name)
    return lambda: [path.rename(site.root / folder / path.name) for path in list(away.iterdir())]


def stored(site):
    files = (path for name in ("manifests", "store", "reports") for path in (site.root / "work" / name).rglob("*"))
    return {path: path.stat().st_mtime_ns for path in [*files, site.root / "work/promotions.json"] if path.is_file()}


def test_a_half_mounted_disk_replaces_nothing_and_gc_loses_nothing(site):
    run(site, *SOURCES)  # The copy's folders are other folders than those that its manifests name.
    collect_garbage(site.workspace, dry_run=False)
    before = stored(site)
    take_away(site, "objects", 4)
    message = stopped(site)
    first = min(f"{one.name}.glb" for one in CONCEPTS[:6])
    assert f"objects had 6 objects in the last run, and has 2 now: {first}, for one, is gone" in message
    collect_garbage(site.workspace, dry_run=False)
    assert stored(site) == before


def test_one_code_confirms_every_source_and_works_once_even_from_the_settings_file(new_site):
    run(new_site, *SOURCES)
    restore = take_away(new_site, "objects", 3), take_away(new_site, "photos", 3)
    message = stopped(new_site, *SOURCES)
    assert "had 6 objects" in message and message.count("had 24 photos in the last run, and has 12 now") == 1
    stopped(new_site, "corpus", confirm_loss="true")
    with (new_site.root / "mvrag.yaml").open("a") as file:
        file.write(f"confirm_loss: {code_in(message)}\n")
    assert run(new_site, *SOURCES) == {"objects": 3, "image_classes": 12, "corpus": 12}
    for put_back in restore:
        put_back()
    assert run(new_site, "objects") == {"objects": 6}
    take_away(new_site, "objects", 3)
    stopped(new_site, "objects")


def test_a_code_does_not_cover_a_further_loss_and_the_launchpad_takes_the_line_as_printed(new_site):
    run(new_site, "objects")
    take_away(new_site, "objects", 3)
    code = code_in(stopped(new_site, "objects"))
    take_away(new_site, "objects", 1)
    line = re.search(r"launchpad with `(.*)`", stopped(new_site, "objects", confirm_loss=code))[1]
    config = {"workdir": str(new_site.root / "work"), "config_file": str(new_site.root / "mvrag.yaml")}
    defs.resolve_implicit_global_asset_job_def().execute_in_process(
        {"resources": {"project": {"config": config | yaml.safe_load(line)}}}, asset_selection=[dg.AssetKey("objects")]
    )
    assert len(new_site.workspace.read_manifest("objects").items) == 2


def test_a_small_loss_new_names_and_another_folder_are_no_shrinkage(new_site):
    run(new_site, "objects")
    take_away(new_site, "objects", 2)
    assert run(new_site, "objects") == {"objects": 4}
    for path in list((new_site.root / "objects").iterdir()):
        path.rename(path.with_name(f"new {path.name}"))
    assert run(new_site, "objects") == {"objects": 4}
    assert run(new_site, "objects", objects={"folder": new_site.root / "away/objects"}) == {"objects": 2}


def test_one_of_two_photo_folders_shrinks(new_site):
    take_away(new_site, "photos", 2)
    both = {"folders": [new_site.root / "photos", small := new_site.root / "away/photos"]}
    run(new_site, "corpus", corpus=both)
    shutil.rmtree(min(small.iterdir()))
    assert f"{small} had 8 photos in the last run, and has 4 now" in stopped(new_site, "corpus", corpus=both)
    assert run(new_site, "corpus") == {"corpus": 16}


def test_files_that_are_there_but_empty_count_as_lost(new_site):
    run(new_site, "corpus", "image_classes")
    for photo in sorted(new_site.root.glob("photos/*/*"))[:12]:
        photo.write_bytes(b"")
    code = code_in(stopped(new_site, "corpus", "image_classes"))
    assert len(new_site.workspace.read_manifest("corpus").items) == 24
    assert run(new_site, "corpus", "image_classes", confirm_loss=code) == {"corpus": 12, "image_classes": 12}


def test_a_tar_counts_for_its_photos(new_site):
    take_away(new_site, "photos", 3)
    shutil.make_archive(new_site.root / "photos/packed", "tar", new_site.root / "away/photos")
    assert run(new_site, "corpus") == {"corpus": 24}
    (new_site.root / "photos/packed.tar").rename(tar := new_site.root / "photos/renamed.tar")
    assert run(new_site, "corpus") == {"corpus": 24}
    tar.unlink()
    assert "had 24 photos in the last run, and has 12 now: renamed.tar" in stopped(new_site, "corpus")


@pytest.mark.parametrize("target", ["disk", "disk/one.glb"])
def test_a_dangling_link_stops_each_time_that_it_breaks(new_site, target):
    (disk := new_site.root / "disk").mkdir()
    shutil.copy(min((new_site.root / "objects").iterdir()), disk / "one.glb")
    (link := new_site.root / "objects" / target.replace("/", " ")).symlink_to(new_site.root / target)
    disk.rename(unmounted := new_site.root / "unmounted")
    message = stopped(new_site, "objects")
    assert f"1 link to nothing, such as {link} → {new_site.root / target}." in message
    assert run(new_site, "objects", confirm_loss=code_in(message)) == run(new_site, "objects") == {"objects": 6}
    unmounted.rename(disk)
    assert run(new_site, "objects") == {"objects": 7}
    disk.rename(unmounted)
    stopped(new_site, "objects", confirm_loss=code_in(message))


def test_imagenet_may_be_given_fewer_classes_but_may_not_lose_them(new_site):
    folder = new_site.root / "imagenet"
    for wnid, photos in zip(
        ("n01440764", "n01443537", "n01484850"), (new_site.root / "photos").iterdir(), strict=False
    ):
        shutil.copytree(photos, folder / wnid)
    for count in (3, 1, 3):
        chosen = {"folder": folder, "max_classes": count}
        assert run(new_site, "image_classes", classes=chosen) == {"image_classes": 4 * count}
    take_away(new_site, "imagenet", 2)
    assert "had 12 photos in the last run, and has 4 now" in stopped(new_site, "image_classes", classes=chosen)


def test_a_source_without_a_folder_may_shrink_only_with_its_settings(new_site, monkeypatch):
    class Catalogue(Source[Object]):
        size = 9

        def needs(self, survey):
            return [Size(self.size)]

        def load(self, store):
            count = min(self.size, self.config.objects.count)
            return [Item(f"row {index}", str(index), "reused", {"caption": "a mug"}) for index in range(count)]

    monkeypatch.setattr("mvrag.sources.objects.stage.object_source", Catalogue)
    for count in (9, 3, 9):
        assert run(new_site, "objects", objects={"folder": None, "count": count}) == {"objects": count}
    Catalogue.size = 2
    message = stopped(new_site, "objects", objects={"folder": None, "count": 9})
    assert "had 9 objects in the last run, and has 2 now: row 2" in message
