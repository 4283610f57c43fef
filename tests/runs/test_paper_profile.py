"""`mvrag run --profile paper` with small counts, against a loopback copy of each real layout."""

import csv
import io
import json
import re
import tarfile

import pytest
from typer.testing import CliRunner

from mvrag.cli import app
from mvrag.common import MVRAGError
from mvrag.common.seeds import rank
from mvrag.curation.shards import SHARD
from mvrag.demo.concepts import concept, write_object
from mvrag.sources.photos.imagenet_names import synsets
from mvrag.store import Workspace
from mvrag.training.credits import record_credits
from tests.support import layouts, tiny_models
from tests.support.servers import CHAT

SHARDS = ["multiview_shards", "class_shards"]


@pytest.fixture
def run(addresses, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, **settings):
        settings |= {f"download.{name}": value for name, value in addresses.items()}
        options = [part for name, value in settings.items() for part in ("--set", f"{name}={value}")]
        return CliRunner().invoke(app, ["run", "--profile", "paper", *arguments, *options], catch_exceptions=False)

    return run


def due(output):
    rows = [line.split() for line in output.partition("\ntotal")[0].splitlines()[1:]]
    return {row[1]: int(row[2].replace(",", "")) for row in rows if row[2][0].isdigit()}


def shards(workspace, asset):
    return [workspace.folder(item.key) / SHARD for item in workspace.read_manifest(asset).items]


def records(paths):
    for path in paths:
        with tarfile.open(path) as archive:
            yield from (json.load(archive.extractfile(member)) for member in archive if member.name.endswith(".json"))


def test_from_the_servers_to_the_shards_and_their_credits(run, llm, tmp_path, monkeypatch, caplog):
    def glb(index):
        write_object(concept("tests", index), tmp_path / "one.glb")
        return (tmp_path / "one.glb").read_bytes()

    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    caplog.set_level("INFO")
    first = sorted(synsets(), key=lambda wnid: rank(0, wnid))[:3]
    llm.unwanted = [synsets()[first[0]].lemmas]
    llm.files |= layouts.objaverse(8, glb) | layouts.coco_zips([["A red bus."], ["A cat."]], "train2017")
    llm.files |= {f"/imagenet/{wnid}.tar": layouts.tar(layouts.imagenet_class(wnid, 6)) for wnid in first}
    kiwis = {f"kiwi/{index}.jpg": layouts.picture(index + 99) for index in range(2)}
    llm.files |= layouts.hub_dataset("yosepyossi/OOD-Eval", kiwis)
    small = {
        "objects.count": 4,
        "classes.max_classes": 2,
        "render.size": 32,
        "variations.steps": 1,
        "variations.model": tiny_models.save_stable_diffusion(tmp_path / "diffusion"),
        "variations.adapter": tiny_models.save_ip_adapter(tmp_path / "adapter"),
        "download.check_disk": False,
    }
    printed = run(*SHARDS, **small).output

    workspace = Workspace(tmp_path / "work")
    objects, photos = (shards(workspace, asset) for asset in SHARDS)
    assert len(llm.asked("glbs/")) == 4 and len(llm.asked("/imagenet/")) == 2 and len(llm.asked(CHAT)) == 1 + 3
    assert len(list(records(objects))) == 3, "the aesthetic filter keeps 72%"
    assert {record["caption"] for record in records(photos)} == {synsets()[wnid].name for wnid in first[1:]}
    assert len(list(workspace.store.glob("image_variations/*/*/*.jpg"))) == 3
    assert workspace.headers()["class_subset"]["facts"]["judge"] == "llm"

    sent = {request.headers["Authorization"] for request in llm.requests}
    assert sent == {None, "Bearer hf_secret", "Bearer sk-secret"}
    written = [path.read_bytes() for path in workspace.root.rglob("*") if path.is_file()]
    assert any(b"imagenet_url" in content for content in written), "Dagster's run config is among these files"
    for key in (b"hf_secret", b"sk-secret"):
        assert not any(key in content for content in [*written, printed.encode(), caplog.text.encode()])

    llm.requests.clear()
    assert due(run(*SHARDS, "--dry-run", **small).output) == {}
    grown = due(run(*SHARDS, "--dry-run", **small | {"objects.count": 5}).output)
    assert (grown["renders"], grown["retrieval_views"]) == (1, 1) and "imagenet_tars" not in grown
    resized = due(run("renders", "--dry-run", **small | {"render.size": 48}).output)
    assert resized == {"renders": 4}
    run(*SHARDS, **small)
    assert not llm.requests and not any(header["counts"]["computed"] for header in workspace.headers().values())

    record_credits(workspace, objects, photos, tmp_path / "model")
    rows = list(csv.DictReader(io.StringIO(CliRunner().invoke(app, ["credits", "model"]).stdout)))
    assert {row["id"] for row in rows if row["kind"] == "object"} == {record["id"] for record in records(objects)}
    assert len(rows) == 3 + 12 and all(row["licence"] for row in rows)


def test_a_dry_run_of_the_whole_recipe_asks_no_server_and_writes_nothing(run, server, tmp_path):
    output = run("--dry-run", **{"class_filter.judge": "llm"}).output
    assert {"object_files": 90_000, "renders": 90_000, "imagenet_tars": 516}.items() <= due(output).items()
    assert "h94/IP-Adapter" in output and "ashawkey/mvdream-sd2.1-diffusers" in output
    assert "OPENAI_BASE_URL, for the LLM filter: MISSING" in output
    assert not server.requests and not list(tmp_path.iterdir())
    download, disk = re.search(r"with the models +([\d,.]+) GB +([\d,.]+) GB", output).groups()
    assert float(download.replace(",", "")) > 990 and float(disk) < 250


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"objects.count": 10**9}, "GB free"),
        ({"class_filter.judge": "llm"}, "OPENAI_API_KEY"),
        ({"variations.model": "./absent", "class_filter.judge": "none"}, "variations.model: No model at"),
        ({"corpus.folders": "absent"}, "absent does not exist"),
    ],
)
def test_a_run_that_cannot_finish_does_not_start(run, server, tmp_path, settings, cause):
    small = {"objects.count": 1, "classes.max_classes": 1, "corpus.coco": "val2017"}
    with pytest.raises(MVRAGError, match=cause):
        run(*SHARDS, **small | settings)
    assert not server.requests and not (tmp_path / "work" / "store").exists()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"README.md": b"Soon"}, "fits no benchmark layout"),
        ({"kiwi.jpg": layouts.picture(1), "yak.jpg": layouts.picture(2)}, "only one photo"),
    ],
)
def test_a_benchmark_that_cannot_be_read_stops_the_run_before_any_object(run, server, files, cause):
    server.files |= layouts.objaverse(4) | layouts.hub_dataset("yosepyossi/OOD-Eval", files)
    with pytest.raises(MVRAGError, match=f"The benchmark: .*{cause}"):
        run("benchmark", **{"objects.count": 4, "corpus.coco": "val2017"})
    assert server.asked() == server.asked("OOD-Eval")
