"""The manual's own examples, in a file outside the package."""

import json
import re
import shutil

import numpy as np
import pytest
import trimesh

from mvrag.common import MVRAGError
from mvrag.common.layout import PROJECT_ROOT
from tests.support.site import CONCEPTS, Site

PAGE = (PROJECT_ROOT / "docs/own-parts.md").read_text()
CODE = "\n".join(re.findall(r"(?s)```python\n(.*?)```", PAGE))
NAMED = ["retrieval.method=my_parts:SharedWords", "reconstruction.method=my_parts:Hull"]
NAMED += ["evaluation.metrics=my_parts:Sharpness", "promotion.metric=my_parts:Sharpness"]
OWN = [f"--set={setting}" for setting in NAMED]
DECLARING = """
from mvrag.store import Cost, Credential, Model

class Paid(Sharpness):
    cost = Cost(download=1000)

    def models(self):
        return [Model("the judge", "someone/judge")]

    def credentials(self):
        return [Credential("JUDGE_KEY", "the judge")]
"""


@pytest.fixture(scope="module")
def extended(finished, tmp_path_factory):
    site = finished.copy(tmp_path_factory.mktemp("own") / "site")
    (site.root / "my_parts.py").write_text(CODE + DECLARING)
    site.forecast = site.call("run", "--dry-run", *OWN).stdout
    site.computed = site.run(*OWN)
    return site


def test_they_show_in_the_dry_run_and_run(extended):
    assert all(setting.replace("=", ": ") in extended.forecast for setting in NAMED[:3])
    assert re.search(r"bm25_index +own_index +1 ", extended.forecast) and "own_scores" in extended.forecast
    assert {"bm25_index", "reconstructions", "eval_scores"} <= extended.computed.keys()
    assert not {"renders", "training_run"} & extended.computed.keys()
    workspace = extended.workspace
    [built] = workspace.read_manifest("reconstructions").items
    mesh = trimesh.load_mesh(workspace.folder(built.key) / "model.glb")
    mesh.merge_vertices(merge_tex=True, merge_norm=True)
    assert mesh.volume == pytest.approx(mesh.convex_hull.volume, rel=0.02)
    assert np.ptp(np.asarray(mesh.visual.material.baseColorTexture)) > 20
    ours = [row.facts for row in workspace.read_manifest("generations").items if row.facts["method"] == "mvrag"]
    assert {photo["score"] for row in ours for photo in row["references"]} == {1}


def test_they_show_in_the_report_which_is_rebuilt_without_their_code(extended, tmp_path):
    shutil.copytree(extended.root / "work/reports/latest", tmp_path / "report")
    Site(tmp_path).call("report", "report", "--out", "again")
    page = (tmp_path / "again/index.html").read_text()
    assert page == (tmp_path / "report/index.html").read_text()
    assert "retrieved by my_parts:SharedWords" in page and "Reconstructed by my_parts:Hull" in page
    assert 'data-metric="my_parts:Sharpness"' in page and "mean step in brightness" in page
    scores = json.loads((tmp_path / "again/scores.json").read_bytes())
    assert scores["mvrag"]["my_parts:Sharpness"] > scores["flat_grey"]["my_parts:Sharpness"] == 0


def test_they_are_cached_until_their_code_changes(extended, tmp_path):
    site = extended.copy(tmp_path / "site")
    site.run(*OWN)  # The photos have moved with the copy.
    site.call("gc")
    assert site.run(*OWN) == {}
    (site.root / "my_parts.py").write_text(CODE.replace("return np.abs(", "return 2 * np.abs("))
    assert {"bm25_index", "reconstructions", "eval_scores"} <= site.run(*OWN).keys()
    before, after = (one.workspace.summary("eval_report")["scores"]["mvrag"] for one in (extended, site))
    assert after["my_parts:Sharpness"] == pytest.approx(2 * before["my_parts:Sharpness"])


def test_a_work_folder_alone_runs_no_code(extended, tmp_path):
    (tmp_path / "my_parts.py").write_text("open('imported', 'w').close()\n" + CODE)
    search = ["search", CONCEPTS[0].name, "--workdir", extended.root / "work", "--json"]
    assert "name it as retrieval.method" in Site(tmp_path).call(*search, check=False).stderr
    assert not (tmp_path / "imported").exists()
    assert [hit["score"] for hit in json.loads(extended.call(*search, OWN[0]).stdout)] == [1] * 4


def test_the_dry_run_adds_up_what_a_part_declares_and_a_run_checks_it(extended):
    forecast = extended.call("run", "--dry-run", "--set=evaluation.metrics=my_parts:Paid").stdout
    assert "someone/judge: about" in forecast and "JUDGE_KEY, for the judge: MISSING" in forecast
    assert re.search(r"own_scores +18 +18\.0 GB", forecast)
    assert "needs JUDGE_KEY" in extended.call("run", "--set=evaluation.metrics=my_parts:Paid", check=False).stderr


@pytest.mark.parametrize(
    ("setting", "name", "said"),
    [
        ("retrieval.method", "bm52", "clip_image, clip_text, siglip, bm25, or name your own"),
        ("reconstruction.method", "nowhere.mesher:Mesher", "does not import.*lgm, fit"),
        ("evaluation.metrics", "json:JSONDecoder", "no such subclass of .*Metric.*psnr, ssim"),
        ("evaluation.metrics", "json:Absent", "no such subclass"),
        ("objects.dataset", "json:JSONDecoder", r"demo, objaverse, objaverse_xl, gobjaverse\.$"),
        ("classes.dataset", "imagenet", "corpus, imagenet21k, imagenet21k_hub"),
    ],
)
def test_a_wrong_name_is_refused_with_the_valid_ones_before_any_work(mvrag, tmp_path, setting, name, said):
    with pytest.raises(MVRAGError, match=f"^{setting}.*{said}"):
        mvrag("run", **{setting: name})
    assert not (tmp_path / "work/store").exists()
